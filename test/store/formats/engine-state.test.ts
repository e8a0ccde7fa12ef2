import { ConfigMap } from "levelset";
import { expect, it } from "vitest";
import { sweep } from "../../../lib/engine/sweep/sweep.js";
import { PLANE_ITEM } from "../../../lib/store/home.js";
import { itemsUnder, named, planeWith, Source, seenBy, Widget } from "../../engine/kinds.js";

/** Stores a Widget's item again as format 1 did, with these books in place of what it has. */
async function asFormat1(plane, name: string, books: object) {
  const { pk, sk, engine } = itemsUnder(plane, "r#Widget").find((item) => item.sk.endsWith(`#${name}`));
  const { instance: _, ...rest } = JSON.parse(engine);
  const set = { format: 1, engine: undefined, books: JSON.stringify({ ...rest, ...books }) };
  await plane.simulation.memory.update({ pk, sk }, { set });
  await plane.plane.store.wake(Widget, { name });
  await plane.settle();
}

async function holderAndWaiter() {
  const plane = planeWith({
    async reconcile({ metadata }, ctx) {
      if (metadata.name === "holder" && ctx.status.seen) return;
      ctx.status.seen = String((await ctx.claim("port")).held);
    },
  });
  for (const name of ["holder", "waiter"]) {
    await plane.apply(Widget, named(name));
    await plane.settle();
  }
  return plane;
}

it("a claim that format 1 lists is still held, and is freed with its holder", async () => {
  const plane = await holderAndWaiter();
  await asFormat1(plane, "holder", { life: { claims: [["port", ""]] } });
  await plane.advance(4000);
  expect(await seenBy(plane, "waiter")).toBe("false");
  await plane.delete(Widget, "holder");
  await plane.settle();
  expect(await seenBy(plane, "waiter")).toBe("true");
});

it("what a format 1 outbox had yet to release and delete is released and deleted", async () => {
  const plane = await holderAndWaiter();
  const key = { pk: "i#label:0123", sk: "2030-01-01T00:00:00Z#holder#default#abcd" };
  await plane.simulation.memory.update(key, { set: { at: 0 } });
  const outbox = { a: { do: "release", claim: "port", by: "r" }, b: { do: "delete", key, by: "r" } };
  await asFormat1(plane, "holder", { outbox, life: {} });
  expect([...itemsUnder(plane, "c#"), ...itemsUnder(plane, "i#")]).toEqual([]);
});

it("a child that was dropped under format 1 is reported", async () => {
  const plane = planeWith({
    reconcile: async ({ spec }, ctx) =>
      spec.source ? void (await ctx.apply(ConfigMap, { metadata: { name: "c" } })) : undefined,
  });
  await plane.apply(Widget, named("a", { source: "s" }));
  await plane.settle();
  await plane.apply(Widget, named("a"));
  await asFormat1(plane, "a", { life: { controlled: true } });
  expect((await plane.get(Widget, "a")).status.conditions.map(({ type }) => type)).toContain("DroppedChildren");
});

it("a deletion that a format 1 outbox had yet to tell reaches the children", async () => {
  const plane = planeWith({
    reconcile: async (_, ctx) => void (await ctx.apply(ConfigMap, { metadata: { name: "c" } })),
  });
  await plane.apply(Widget, named("a"));
  await plane.settle();
  const [{ pk, sk }] = itemsUnder(plane, "r#Widget");
  await plane.simulation.memory.update({ pk, sk }, { set: { removedAt: plane.now() } });
  const wake = { do: "wake", topic: "name:Widget.test.dev#default#a", level: 0, seniority: "", by: "r" };
  await asFormat1(plane, "a", { outbox: { wake }, life: {} });
  expect(await plane.list(ConfigMap)).toEqual([]);
});

it("one that waited for a name under format 1 is woken by its creation", async () => {
  const plane = planeWith();
  await plane.apply(Widget, named("a", { source: "s" }));
  await plane.settle();
  const { memory } = plane.simulation;
  for (const mark of itemsUnder(plane, "s#kind")) await memory.delete(mark);
  await memory.update(PLANE_ITEM, { set: { home: undefined } });
  await sweep(plane.plane);
  await plane.apply(Source, named("s", { value: "x" }));
  await plane.advance(1);
  expect(await seenBy(plane, "a")).toBe("x");
});
