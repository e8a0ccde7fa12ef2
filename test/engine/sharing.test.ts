import { setImmediate as tick } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { sharingRequests } from "../../lib/engine/queue/sharing.js";
import { named, planeWith, Source, seenBy, Widget } from "./kinds.js";

const KEY = { pk: "p", sk: "s" };

/** A runtime whose requests wait until the test answers them. */
function manual() {
  const asked = [];
  const ask =
    (what) =>
    (...args) =>
      new Promise((answer, fail) => asked.push({ what, args, answer, fail }));
  const runtime = sharingRequests({
    table: { get: ask("get"), query: ask("query") },
    queues: { send: ask("send") },
    bus: { publish: ask("publish") },
    clock: { sleep: async () => {} },
  });
  return { ...runtime, asked };
}

describe("the passes of a batch", () => {
  it("share a read that they ask for together, and each gets a copy", async () => {
    const { table, asked } = manual();
    const reads = [table.get(KEY), table.get({ ...KEY }), table.get({ pk: "p", sk: "other" })];
    await tick();
    expect(asked.map(({ args }) => args[0].sk)).toEqual(["s", "other"]);
    asked[0].answer({ ...KEY, n: 1 });
    (await reads[0]).n = 2;
    expect(await reads[1]).toEqual({ ...KEY, n: 1 });
  });

  it("never get the reply to a read that was sent before they asked", async () => {
    const { table, asked } = manual();
    const early = table.get(KEY);
    await tick();
    const late = [table.get(KEY), table.get(KEY)];
    asked[0].answer(undefined);
    await tick();
    asked[1].answer({ ...KEY, n: 1 });
    expect([await early, (await late[0]).n, (await late[1]).n, asked.length]).toEqual([undefined, 1, 1, 2]);
  });

  it("do not share queries of different ranges", async () => {
    const { table, asked } = manual();
    for (const from of ["0", "1", "0"]) void table.query("p", { from });
    await tick();
    expect(asked.map(({ args }) => args[1].from)).toEqual(["0", "1"]);
  });

  it("all hear that their request failed, and the next is sent all the same", async () => {
    const { bus, asked } = manual();
    const first = Promise.allSettled([bus.publish(["a"]), bus.publish(["b"])]);
    await tick();
    const next = bus.publish(["c"]);
    asked[0].fail(new Error("throttled"));
    await tick();
    asked[1].answer();
    await next;
    expect((await first).map(({ status }) => status)).toEqual(["rejected", "rejected"]);
    expect(asked.map(({ args }) => args[0])).toEqual([["a", "b"], ["c"]]);
  });

  it("send each queue its own hints", async () => {
    const { queues, asked } = manual();
    void Promise.all([queues.send("reconcile", [1]), queues.send("targets", [2]), queues.send("reconcile", [3])]);
    await tick();
    expect(asked.map(({ args }) => args)).toEqual([
      ["reconcile", [1, 3]],
      ["targets", [2]],
    ]);
  });

  it("read what they all follow far less than once each", async () => {
    const plane = planeWith();
    const names = Array.from({ length: 100 }, (_, nth) => `w${nth}`);
    await plane.apply(Source, named("s", { value: "x" }));
    for (const name of names) await plane.apply(Widget, named(name, { source: "s" }));
    await plane.settle();
    const start = plane.requests.length;
    await plane.apply(Source, named("s", { value: "y" }));
    await plane.settle();
    const reads = plane.requests
      .slice(start)
      .filter(({ type, key }) => type === "get" && key.pk.startsWith("r#Source"));
    expect(reads.length).toBeLessThan(60);
    expect(new Set(await Promise.all(names.map((name) => seenBy(plane, name))))).toEqual(new Set(["y"]));
  });
});
