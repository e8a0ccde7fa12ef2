import { ConfigMap, defineController, isReady } from "levelset";
import { createTestPlane, SimulatedJobs, simulatedJobProvider } from "levelset/testing";
import { describe, expect, it } from "vitest";
import { itemsUnder, metric, named, once, passesOf, planeWith, Source, seenBy, Widget } from "./kinds.js";

const range = (count: number) => Array.from({ length: count }, (_, i) => i);

describe("a pass that reads many resources", () => {
  const reading = {
    async reconcile({ spec }, ctx) {
      const sources = await Promise.all(range(spec.size).map((i) => ctx.get(Source, `s${i}`)));
      const members = await ctx.list(Source, { labels: { team: "red" }, on: "existence" });
      ctx.status.seen = [...sources, ...members].map((source) => source?.spec.value).join("");
    },
  };
  async function reader(size: number, metadata = {}) {
    const plane = planeWith(reading);
    await plane.apply(Widget, named("a", { size }, metadata));
    await plane.settle();
    return plane;
  }

  it("is woken by each of them, and by nothing else, with an item that stays small", async () => {
    const plane = await reader(1500);
    expect(itemsUnder(plane, "r#Widget")[0].engine.length).toBeLessThan(4096);
    await plane.apply(Source, named("other", { value: "o" }));
    await plane.settle();
    expect(passesOf(plane, "a")).toHaveLength(1);
    await plane.apply(Source, named("s1499", { value: "x" }));
    await plane.settle();
    await plane.patch(Source, "other", { metadata: { labels: { team: "red" } } });
    await plane.settle();
    expect(await seenBy(plane, "a")).toBe("xo");
  });

  it("writes no subscription again, and leaves none behind", async () => {
    const plane = await reader(200);
    const start = plane.requests.length;
    await plane.advance(4000);
    const writes = plane.requests.slice(start).filter(({ type, key }) => type === "update" && /^[sw]#/.test(key.pk));
    expect([passesOf(plane, "a").length, writes]).toEqual([2, []]);
    const subscriptions = () => itemsUnder(plane, "s#").filter(({ subscriber }) => subscriber);
    await plane.apply(Widget, named("a", { size: 60 }));
    await plane.settle();
    expect(subscriptions()).toHaveLength(61);
    await plane.delete(Widget, "a");
    await plane.settle();
    expect([...subscriptions(), ...itemsUnder(plane, "w#")]).toEqual([]);
  });

  it("takes few wake-ups on a large item when they all change at once", async () => {
    const plane = await reader(100, { annotations: { pad: "x".repeat(100_000) } });
    const start = plane.requests.length;
    for (const i of range(100)) await plane.apply(Source, named(`s${i}`, { value: "x" }));
    await plane.settle();
    expect(await seenBy(plane, "a")).toBe("x".repeat(100));
    expect(plane.requests.slice(start).filter(({ label }) => /Widget.*\(wake\)/.test(label)).length).toBeLessThan(8);
  });

  it.each([/update w#/, /\(wake\)/])(
    "hears of a change at once though another's waker died at its %s",
    async (step) => {
      const plane = await reader(100);
      const crash = once(plane, new RegExp(`Source/s98 .*${step.source}`), () => "crash-after");
      await plane.apply(Source, named("s98", { value: "x" }));
      await plane.advance(1);
      await plane.apply(Source, named("s99", { value: "y" }));
      await plane.advance(65);
      expect([crash.fired, await seenBy(plane, "a")]).toEqual([true, "xy"]);
    },
  );

  it("misses no change, whatever fails", async () => {
    for (let seed = 1; seed <= 8; seed++) {
      const plane = planeWith(reading, { seed });
      plane.inject({ throttle: 0.003, crash: 0.002 });
      for (const round of range(12)) {
        await plane.apply(Widget, named("a", { size: 40 + (round % 3) * 5 }));
        for (const i of [round, 39 - round]) await plane.apply(Source, named(`s${i}`, { value: "x" }));
        await plane.advance(round % 2 ? 0.05 : 70);
      }
      plane.inject({});
      await plane.advance(900);
      expect(await seenBy(plane, "a")).toBe("x".repeat(24));
    }
  });
});

describe("a fan-out", () => {
  async function shared(count: number) {
    const plane = planeWith();
    await plane.apply(Source, named("s", { value: "1" }));
    await plane.settle();
    for (const i of range(count)) await plane.apply(Widget, named(`w${i}`, { source: "s" }));
    await plane.settle();
    const start = plane.requests.length;
    const stale = async () => (await plane.list(Widget)).filter(({ status }) => status.seen !== "2").length;
    const wakes = () => plane.requests.slice(start).filter(({ label }) => label.endsWith("(wake)")).length;
    return { plane, stale, wakes };
  }

  it("goes on from near where its pass died", async () => {
    const { plane, stale, wakes } = await shared(900);
    let seen = 0;
    plane.intercept(({ label }) => (label.endsWith("(wake)") && ++seen === 850 ? "crash-before" : undefined));
    await plane.apply(Source, named("s", { value: "2" }));
    await plane.advance(300);
    expect(await stale()).toBe(0);
    expect(wakes()).toBeLessThan(1000);
  }, 60_000);

  it("goes past a subscriber that cannot be written, and comes back for it alone", async () => {
    const { plane, stale, wakes } = await shared(60);
    plane.intercept(({ label }) => (label.endsWith("#w1 (wake)") ? "throttle" : undefined));
    await plane.apply(Source, named("s", { value: "2" }));
    await plane.advance(40);
    expect(await stale()).toBe(1);
    plane.intercept(undefined);
    await plane.advance(20);
    expect(await stale()).toBe(0);
    expect(wakes()).toBeLessThan(70);
  });
});

describe("a claim that serves as a mutex", () => {
  it.each([1, 2, 3])("gives each one turn, in few passes, and none loses Ready (seed %i)", async (seed) => {
    const turns: string[] = [];
    const plane = planeWith(
      {
        async reconcile({ metadata }, ctx) {
          if (!(await ctx.claim("switch")).held) return ctx.wait("Busy", "waiting for the switch");
          turns.push(metadata.name);
          await ctx.release("switch");
        },
      },
      { seed },
    );
    for (const i of range(60)) await plane.apply(Widget, named(`w${i}`));
    await plane.advance(50);
    expect([turns.length, new Set(turns).size]).toEqual([60, 60]);
    expect(plane.events.filter(({ detail }) => detail.previousPhase === "Ready")).toEqual([]);
    expect(plane.logs.filter(({ message }) => message === "pass").length).toBeLessThan(60 * 6);
    expect(itemsUnder(plane, "s#")).toEqual([]);
  });

  it.each([
    ["edited", (plane, name) => plane.apply(Widget, named(name, { size: 0 }))],
    ["deleted", (plane, name) => plane.delete(Widget, name)],
  ])("is handed down the line when the first in it are %s as it falls free", async (_, leave) => {
    for (let seed = 1; seed <= 10; seed++) {
      const plane = planeWith(
        {
          async reconcile({ spec }, ctx) {
            if (spec.size === 0) await ctx.release("switch");
            ctx.status.seen = spec.size > 0 && (await ctx.claim("switch")).held ? "held" : "not";
          },
        },
        { seed },
      );
      for (const i of range(9)) {
        await plane.apply(Widget, named(`w${i}`));
        await plane.advance(1);
      }
      await plane.apply(Widget, named("w0", { size: 0 }));
      await plane.advance(seed * 0.002);
      for (const i of range(7)) await leave(plane, `w${i + 1}`);
      await plane.advance(10);
      expect(await seenBy(plane, "w8")).toBe("held");
    }
  });
});

describe("progress is no hot loop", () => {
  async function family(count: number) {
    const plane = createTestPlane({
      controllers: [
        defineController(Source, {
          uses: [Widget],
          async reconcile({ spec }, ctx) {
            const at = (i: number) => Number(spec.value) + 10_000 + Math.round((i * 70_000) / count);
            const all = await Promise.all(range(count).map((i) => ctx.apply(Widget, named(`w${i}`, { size: at(i) }))));
            return all.every(isReady) ? undefined : ctx.wait("Children", "some are not Ready");
          },
        }),
        defineController(Widget, {
          reconcile: async ({ spec: { size } }, ctx) =>
            size > ctx.now() ? ctx.wait("Building", "", { afterSeconds: (size - ctx.now()) / 1000 }) : undefined,
        }),
      ],
    });
    await plane.apply(Source, named("parent", { value: String(plane.now()) }));
    await plane.advance(90);
    expect([isReady(await plane.get(Source, "parent")), metric(plane, "HotLoops")]).toEqual([true, []]);
    return plane.requests.length / count;
  }

  it("for a parent of many children, whose requests for each do not grow with their number", async () => {
    expect(await family(120)).toBeLessThan(1.3 * (await family(10)));
  });

  it("for a chain of children that are made one after another, which is not slowed", async () => {
    const plane = planeWith({
      async reconcile(_, ctx) {
        for (const i of range(80)) {
          if (await ctx.get(ConfigMap, `c${i}`)) await ctx.apply(ConfigMap, { metadata: { name: `c${i}` } });
          else return ctx.apply(ConfigMap, { metadata: { name: `c${i}` } }).then(() => ctx.wait("Next", ""));
        }
      },
    });
    await plane.apply(Widget, named("a"));
    await plane.advance(70);
    expect([isReady(await plane.get(Widget, "a")), metric(plane, "HotLoops")]).toEqual([true, []]);
  });

  it("for a long chain of targets, going up or coming down", async () => {
    const provider = simulatedJobProvider("http://jobs.test");
    const chain = range(40).map((i) => [`t${i}`, { provider, after: i ? { [`t${i - 1}`]: [] } : {} }]);
    const plane = planeWith({ providers: [provider], reconcile: (_, ctx) => ctx.provision(Object.fromEntries(chain)) });
    plane.connect({ servers: { "http://jobs.test": new SimulatedJobs({ now: () => plane.now() }) } });
    await plane.apply(Widget, named("a"));
    await plane.advance(150);
    expect(isReady(await plane.get(Widget, "a"))).toBe(true);
    await plane.delete(Widget, "a");
    await plane.advance(150);
    expect([await plane.get(Widget, "a"), metric(plane, "HotLoops")]).toEqual([undefined, []]);
  });
});
