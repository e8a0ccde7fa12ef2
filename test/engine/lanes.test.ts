import { describe, expect, it } from "vitest";
import * as z from "zod";
import { SHORT_LANE } from "../../lib/engine/sweep/overdue.js";
import { sweep } from "../../lib/engine/sweep/sweep.js";
import { defineController, defineKind, isReady } from "../../lib/index.js";
import { laneOf } from "../../lib/store/lanes.js";
import { createTestPlane } from "../../lib/testing/index.js";
import { manualHost, namesOf } from "./manual-host.js";

const kindOf = (kind: string) => defineKind({ group: "test.dev", version: "v1", kind, spec: z.object({}) });
const [Slow, Slower, Fast] = [kindOf("Slow"), kindOf("Slower"), kindOf("Fast")];
const hintsFor = (kind: string, names: string[]) =>
  names.map((name) => ({ kind: `${kind}.test.dev`, namespace: "default", name }));

/** The passes of Slow and Slower hang until `finish` is called. */
async function world(count: number) {
  const ran: string[] = [];
  const hanging: (() => void)[] = [];
  const controllers = [Slow, Slower, Fast].map((kind) =>
    defineController(kind, {
      resyncSeconds: 86_400,
      async reconcile({ metadata }) {
        ran.push(metadata.name);
        if (kind !== Fast) await new Promise<void>((resolve) => hanging.push(resolve));
      },
    }),
  );
  const slow = namesOf("s", count);
  const host = await manualHost({ controllers }, [
    { kind: Slow, names: slow },
    { kind: Slower, names: ["r0", "r1", "r2"] },
    { kind: Fast, names: ["f0", "f1"] },
  ]);
  const finish = () => hanging.splice(0).map((resolve) => resolve()).length;
  const aside = () => host.table.items().filter(({ pk }) => pk.startsWith("lane#"));
  return { host, slow, ran, finish, aside };
}

it("a lane is a kind, and for runs a provider", () => {
  const run = (name: string) => laneOf({ kind: "TargetRun.levelset.dev", name });
  expect(laneOf({ kind: "Slow.test.dev", name: "a.b" })).toBe("Slow.test.dev");
  expect(run("db-1-abc.aap")).toBe(run("web-2-def.aap"));
  expect(new Set([run("db-1-abc.aap"), run("db-1-abc.codebuild"), run("db-1-abc")]).size).toBe(3);
  expect(laneOf({ kind: `K.${"x".repeat(200)}`, name: "a" })).toHaveLength(128);
});

describe("slots", () => {
  it.each([
    [2, 10],
    [5, 1],
    [5, 10],
    [10, 7],
  ])(
    "of %i, in batches of %i, are not all given to a hung kind, which later catches up in order",
    async (slots, size) => {
      const { host, slow, ran, finish, aside } = await world(90);
      host.queue.push(...hintsFor("Slow", slow), ...hintsFor("Fast", ["f0"]));
      await host.deliver(slots, size);
      expect(ran).toContain("f0");
      expect([host.queue.length, host.sent.length]).toEqual([0, 0]);

      while (finish() > 0) await host.deliver(slots, size);
      expect(ran.filter((name) => name !== "f0").sort()).toEqual(slow);
      expect(aside()).toEqual([]);
      expect(host.sent.length).toBeLessThan(slow.length / 2);
      expect(host.table.peek({ pk: "plane", sk: "slots#reconcile" })).toEqual({ pk: "plane", sk: "slots#reconcile" });
    },
  );

  it("leave one free when two kinds hang, and do not count a quick pass that shared a batch with them", async () => {
    const { host, slow, ran } = await world(9);
    host.queue.push(...hintsFor("Fast", ["f0"]), ...hintsFor("Slow", slow));
    await host.deliver(5, 2);
    host.queue.push(...hintsFor("Slower", ["r0", "r1", "r2"]), ...hintsFor("Fast", ["f1"]));
    await host.deliver(5, 1);
    expect([host.running, ran.at(-1)]).toEqual([4, "f1"]);
  });

  it("are waited for in a burst of quick passes, which sets nothing aside and stays within its share", async () => {
    let [running, most] = [0, 0];
    const controller = defineController(Fast, {
      async reconcile(_, ctx) {
        most = Math.max(most, ++running);
        await ctx.sleep(0.02);
        running--;
      },
    });
    const plane = createTestPlane({ controllers: [controller] });
    for (const name of namesOf("f", 50)) await plane.apply(Fast, { metadata: { name }, spec: {} });
    await plane.settle();
    expect((await plane.list(Fast)).filter(isReady)).toHaveLength(50);
    expect(plane.requests.filter(({ key }) => key?.pk.startsWith("lane#"))).toEqual([]);
    expect(most).toBeLessThanOrEqual(30);
  });

  it("that dead batches held come free at the timeout, and the sweep starts their lane again", async () => {
    const { host, slow, ran } = await world(60);
    host.queue.push(...hintsFor("Slow", slow));
    await host.deliver(5);
    expect(ran).toHaveLength(30);
    host.running = 0;
    host.now += host.plane.runtime.timing.timeoutMs;
    await sweep(host.plane);
    await host.deliver(5);
    expect(ran).toEqual(expect.arrayContaining(slow));
  });

  it("are no reason to hold a pass back when their item cannot be written", async () => {
    const { host, ran } = await world(0);
    const update = host.table.update.bind(host.table);
    host.table.update = (key, change) => (key.pk === "plane" ? Promise.reject(new Error("busy")) : update(key, change));
    host.queue.push(...hintsFor("Fast", ["f0"]));
    await host.deliver(5);
    expect(ran).toEqual(["f0"]);
  });
});

describe("the sweep", () => {
  const sweepLater = (host) => {
    host.now += 60_000;
    host.sent.length = 0;
    return sweep(host.plane).then(
      () => host.sent.filter(({ kind, probe }) => kind.startsWith("Slow.") && !probe).length,
    );
  };

  it("sends a backlog once while it waits, but still what falls due in it, and every short lane", async () => {
    const { host, slow } = await world(3 * SHORT_LANE);
    const timer = { pk: "r#Slow.test.dev", sk: `default#${slow[0]}` };
    await host.table.update(timer, { set: { dueAt: host.now + 200_000 } });
    const each = [];
    for (let minute = 0; minute < 5; minute++) each.push(await sweepLater(host));
    expect(each).toEqual([slow.length - 1, 0, 1, 0, 0]);
    expect(host.sent.filter(({ kind }) => kind.startsWith("Fast"))).toHaveLength(2);
  });

  it("sends it again once the lane has run dry, however many hints and probes were lost", async () => {
    const { host, slow } = await world(3 * SHORT_LANE);
    for (let minute = 0; minute < 3; minute++) await sweepLater(host);
    host.queue.length = 0;
    expect(await sweepLater(host)).toBe(0);
    await host.deliver(5);
    expect(await sweepLater(host)).toBe(slow.length);
  });

  it("takes hints that are set aside for waiting, not for lost", async () => {
    const { host } = await world(100);
    await sweepLater(host);
    await host.deliver(5);
    expect(await sweepLater(host)).toBe(0);
  });
});
