import { defineProvider, defineView } from "levelset";
import { describe, expect, it } from "vitest";
import { sizeOf } from "../../lib/store/memory-table.js";
import { itemsUnder, named, planeWith, readyOf, Source, seenBy, Widget } from "./kinds.js";

const range = (count: number) => Array.from({ length: count }, (_, i) => i);
const labels = (round: number) => Object.fromEntries(range(200).map((i) => [`k${i}`, `v${round}`]));

/** Records each write to a Widget's item, with the size of the item and of the engine's state in it. */
function watchItem(plane) {
  const writes: { at: number; units: number; engine: number }[] = [];
  plane.simulation.table.observers.push((before, after) => {
    if (!after?.pk.startsWith("r#Widget")) return;
    const units = Math.ceil(Math.max(sizeOf(after), before ? sizeOf(before) : 0) / 1024);
    writes.push({ at: plane.now(), units, engine: Buffer.byteLength(after.engine) });
  });
  return writes;
}

describe("the engine's state", () => {
  it("stays within 64 KiB with everything at its limit, and the largest resource is still reported on and deleted", async () => {
    const views = range(32).map((i) => defineView({ name: `${"v".repeat(60)}${i}`, render: (all) => all.length }));
    const wide = "\u0001".repeat(5000);
    const plane = planeWith({
      views,
      async reconcile({ spec }, ctx) {
        if (spec.size === 1) {
          await Promise.all(range(200).map((i) => ctx.claim(`${wide}${i}`, { value: "v".repeat(4096) })));
          for (const view of views) await ctx.publish(view, 1);
          return;
        }
        await Promise.all(range(300).map((i) => ctx.get(Source, `${"s".repeat(240)}${i}`)));
        for (const i of range(300)) ctx.drifted(`${i}${wide}`);
        for (const i of range(10)) ctx.event("Normal", `${i}${wide}`, wide);
        throw new Error(wide);
      },
      finalize: async () => {},
    });
    const name = "n".repeat(253);
    const writes = watchItem(plane);
    await plane.apply(Widget, named(name));
    await plane.settle();
    for (const round of range(6)) {
      await plane.patch(Widget, name, { metadata: { labels: labels(round) }, spec: { size: 2, region: undefined } });
    }
    await plane.patch(Widget, name, { spec: { source: "x".repeat(250_000) } });
    await plane.advance(20);
    expect((await readyOf(plane, name)).reason).toBe("ReconcileError");
    await plane.delete(Widget, name);
    await plane.advance(900);
    expect(Math.max(...writes.map(({ engine }) => engine))).toBeLessThan(64 * 1024);
    const left = plane.simulation.memory.items().filter(({ pk, awaited }) => /^[rcisowv]#/.test(pk) && !awaited);
    expect(left.map(({ pk }) => pk)).toEqual([]);
  }, 60_000);

  it("has room for any number of writes and re-creations before a pass, and loses none of their wake-ups or events", async () => {
    const plane = planeWith({
      async reconcile(_, ctx) {
        ctx.status.seen = String((await ctx.list(Source, { labels: { k0: "v0" } })).length);
      },
    });
    await plane.apply(Source, named("s", {}, { labels: labels(0) }));
    await plane.apply(Widget, named("a"));
    await plane.settle();
    expect(await seenBy(plane, "a")).toBe("1");
    for (const round of range(150)) {
      await plane.delete(Source, "s");
      await plane.apply(Source, named("s", {}, { labels: { round: `r${round}` } }));
    }
    expect(itemsUnder(plane, "r#Source")[0].engine.length).toBeLessThan(10 * 1024);
    await plane.settle();
    expect([await seenBy(plane, "a"), itemsUnder(plane, "i#").length, itemsUnder(plane, "o#")]).toEqual(["0", 1, []]);
    expect(plane.events.filter(({ detailType }) => detailType === "Resource Removed")).toHaveLength(150);
  });

  it.each([
    ["ClaimLimit", "200 that a resource may hold", (ctx) => Promise.all(range(201).map((i) => ctx.claim(`c${i}`)))],
    ["ClaimLimit", "over 4096 bytes", (ctx) => ctx.claim("c", { value: "v".repeat(4097) })],
    ["ViewLimit", "the limit is 380 KiB", (ctx, [view]) => ctx.publish(view, "v".repeat(400_000))],
    ["ViewLimit", "32 views", (ctx, views) => Promise.all(views.map((view) => ctx.publish(view, 1)))],
  ])("has limits that fail the pass as %s: %s", async (reason, message, act) => {
    const views = range(33).map((i) => defineView({ name: `v${i}`, render: () => 0 }));
    const plane = planeWith({ views, reconcile: async (_, ctx) => void (await act(ctx, views)) });
    await plane.apply(Widget, named("a"));
    await plane.settle();
    expect(await readyOf(plane, "a")).toMatchObject({ reason, message: expect.stringContaining(message) });
  });
});

describe("bus events", () => {
  it("all arrive when a hundred targets fail at once", async () => {
    const provider = defineProvider({ name: "dns", apply: () => Promise.reject(new Error("denied")) });
    const targets = Object.fromEntries(range(100).map((i) => [`t${i}`, { provider, maxAttempts: 1 }]));
    const plane = planeWith({ providers: [provider], reconcile: (_, ctx) => ctx.provision(targets) });
    await plane.apply(Widget, named("a"));
    await plane.advance(120);
    const failed = plane.events.filter(({ detailType, detail }) => detailType === "Resource Failed" && detail.target);
    expect(new Set(failed.map(({ detail }) => detail.target)).size).toBe(100);
  });

  it("wait out an outage of the bus, in order, while wake-ups go on", async () => {
    const plane = planeWith({
      async reconcile({ metadata, spec }, ctx) {
        if (metadata.name === "reader") ctx.status.seen = (await ctx.get(Widget, "a"))?.status?.seen;
        else if (ctx.status.seen !== String(spec.size)) {
          for (const i of range(200)) ctx.drifted(`${spec.size}-${i}`);
          ctx.status.seen = String(spec.size);
        }
      },
    });
    plane.intercept(({ type }) => (type === "publish" ? "throttle" : undefined));
    await plane.apply(Widget, named("reader"));
    for (const size of [1, 2, 3]) {
      await plane.apply(Widget, named("a", { size }));
      await plane.advance(5);
    }
    expect([await seenBy(plane, "reader"), plane.events]).toEqual(["3", []]);
    plane.intercept(undefined);
    await plane.settle();
    const drifts = plane.events.filter(({ detailType }) => detailType === "Resource Drifted");
    expect(drifts.map(({ detail }) => detail.message)).toEqual(
      [1, 2, 3].flatMap((n) => range(200).map((i) => `${n}-${i}`)),
    );
    expect(itemsUnder(plane, "o#")).toEqual([]);
  });
});

it.each([10_000, 60_000, 250_000])(
  "an item of %i bytes takes at most 1,000 write units in any second",
  async (bytes) => {
    const plane = planeWith({
      async reconcile(_, ctx) {
        for (const step of range(4)) {
          ctx.status.seen = `${ctx.now()}-${step}`;
          await ctx.save();
        }
        return ctx.ready("", { afterSeconds: 0 });
      },
    });
    const writes = watchItem(plane);
    await plane.apply(Widget, named("a", { source: "x".repeat(bytes) }));
    await plane.advance(30);
    const inSecondFrom = ({ at }) =>
      writes.filter((w) => w.at >= at && w.at < at + 1000).reduce((n, w) => n + w.units, 0);
    expect(writes.length).toBeGreaterThan(20);
    expect(Math.max(...writes.map(inSecondFrom))).toBeLessThanOrEqual(1000);
  },
);
