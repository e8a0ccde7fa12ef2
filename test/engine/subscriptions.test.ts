import { describe, expect, it } from "vitest";
import { asClient, itemsUnder, named, once, passesOf, planeWith, Source, seenBy, Widget } from "./kinds.js";

const listing = (query) => ({
  async reconcile(_, ctx) {
    ctx.status.seen = (await ctx.list(Source, query)).map(({ metadata, spec }) => metadata.name + spec.value).join();
  },
});
const setSource = (plane, value) => plane.apply(Source, named("s", { value }));

describe("a read wakes its reader", () => {
  it("when what it got comes, changes and goes", async () => {
    const plane = planeWith();
    await plane.apply(Widget, named("a", { source: "s" }));
    const seen = [];
    for (const change of [
      () => {},
      () => setSource(plane, "x"),
      () => setSource(plane, "y"),
      () => plane.delete(Source, "s"),
    ]) {
      await change();
      await plane.advance(1);
      seen.push(await seenBy(plane, "a"));
    }
    expect(seen).toEqual(["1", "x", "y", "1"]);
  });

  it("whichever request of the reader's the write and its look-up come before", async () => {
    for (const step of [/update s#/, /get r#Source/, /\(save\)/, /\(release\)/]) {
      const plane = planeWith();
      await plane.apply(Widget, named("a", { source: "s" }));
      const write = once(plane, new RegExp(`Widget/a .*${step.source}`), async () => {
        await setSource(plane, "x");
        return { stallSeconds: 2 };
      });
      await plane.advance(5);
      expect([write.fired, await seenBy(plane, "a")]).toEqual([true, "x"]);
    }
  });

  it("though the writer's pass dies before it has woken anyone", async () => {
    const plane = planeWith();
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.settle();
    const crash = once(plane, /\(wake\)/, () => "crash-before");
    await setSource(plane, "x");
    await plane.settle();
    expect([crash.fired, await seenBy(plane, "a")]).toEqual([true, "x"]);
  });

  it.each([
    ["a label", { labels: { team: "red" } }],
    ["an index", { index: ["team", "red"] }],
    ["a label in every namespace", { labels: { team: "red" }, namespace: "*" }],
  ])("when a match by %s joins, changes or leaves", async (_, query) => {
    const plane = planeWith(listing(query));
    const put = async (name, team, value = "") => {
      await plane.apply(Source, named(name, { team, value }, { labels: { team } }));
      await plane.advance(1);
      return seenBy(plane, "a");
    };
    await plane.apply(Widget, named("a"));
    const seen = [
      await put("t", "red"),
      await put("s", "red"),
      await put("u", "blue"),
      await put("s", "red", "!"),
      await put("t", "blue"),
    ];
    expect(seen).toEqual(["t", "s,t", "s,t", "s!,t", "s!"]);
  });

  it("when a match starts to be deleted, which takes it out of a live list", async () => {
    const plane = planeWith(listing({ on: "existence" }));
    await plane.apply(Source, named("s", {}, { finalizers: ["test.dev/keep"] }));
    await plane.apply(Widget, named("a"));
    await plane.settle();
    expect(await seenBy(plane, "a")).toBe("s");
    await plane.delete(Source, "s");
    await plane.settle();
    expect(await seenBy(plane, "a")).toBe("");
  });
});

describe("a read does not wake its reader", () => {
  it.each([
    ["all", 3],
    ["spec", 2],
    ["existence", 1],
  ])("for more than it names: %s", async (on, passes) => {
    const plane = planeWith({ reconcile: async (_, ctx) => void (await ctx.get(Source, "s", { on })) });
    await setSource(plane, "x");
    await plane.settle();
    await plane.apply(Widget, named("a"));
    await plane.settle();
    await plane.patch(Source, "s", { status: { note: "n" } }, "status");
    await plane.settle();
    await setSource(plane, "y");
    await plane.settle();
    expect(passesOf(plane, "a")).toHaveLength(passes);
  });

  it("for another namespace, or once it no longer reads it", async () => {
    const plane = planeWith({ reconcile: async ({ spec }, ctx) => void (spec.size === 1 && (await ctx.list(Source))) });
    await plane.apply(Widget, named("a", { size: 1 }));
    await plane.settle();
    await plane.apply(Source, named("s", {}, { namespace: "other" }));
    await plane.settle();
    await plane.apply(Widget, named("a", { size: 2 }));
    await plane.settle();
    expect(itemsUnder(plane, "s#")).toEqual([]);
    await setSource(plane, "x");
    await plane.settle();
    expect(passesOf(plane, "a")).toHaveLength(2);
  });

  it("for a match younger than the oldest", async () => {
    const plane = planeWith({
      reconcile: async (_, ctx) => {
        ctx.status.seen = (await ctx.oldest(Source, { index: ["team", "red"] }))?.metadata.name;
      },
    });
    const join = async (name) => {
      await plane.apply(Source, named(name, { team: "red" }));
      await plane.advance(2);
    };
    await join("z");
    await plane.apply(Widget, named("a"));
    await plane.advance(2);
    await join("y");
    await join("x");
    expect([await seenBy(plane, "a"), passesOf(plane, "a").length]).toEqual(["z", 1]);
    await plane.delete(Source, "z");
    await plane.settle();
    expect(await seenBy(plane, "a")).toBe("y");
  });
});

describe("races", () => {
  it("a write that lands while the outbox drains is told too", async () => {
    const plane = planeWith();
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.settle();
    await setSource(plane, "x");
    once(plane, /Source\/s .*\(release\)/, () => ({ stallSeconds: 5 }));
    await plane.advance(2);
    expect(await seenBy(plane, "a")).toBe("x");
    await setSource(plane, "y");
    await plane.advance(10);
    expect(await seenBy(plane, "a")).toBe("y");
  });

  it("a name created again over its tombstone still tells of the removal", async () => {
    const plane = planeWith(listing({ index: ["team", "red"] }));
    await plane.apply(Source, named("s", { team: "red" }));
    await plane.apply(Widget, named("a"));
    await plane.settle();
    await plane.delete(Source, "s");
    await plane.apply(Source, named("s", { team: "blue" }));
    await plane.settle();
    expect([await seenBy(plane, "a"), itemsUnder(plane, "i#").length]).toEqual(["", 1]);
    expect(plane.events.filter(({ detailType }) => detailType === "Resource Removed")).toHaveLength(1);
  });

  it("a late unsubscribe does not remove the next pass's subscription", async () => {
    const plane = planeWith();
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.settle();
    const late = once(plane, /delete s#/, () => ({ stallSeconds: 10 }));
    await plane.apply(Widget, named("a"));
    await plane.advance(2);
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.advance(20);
    await setSource(plane, "x");
    await plane.advance(1);
    expect([late.fired, await seenBy(plane, "a")]).toEqual([true, "x"]);
  });

  it("a subscription that a crash left behind wakes once, and is deleted", async () => {
    const plane = planeWith();
    once(plane, /update s#name/, () => "crash-after");
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.advance(1);
    await plane.apply(Widget, named("a"));
    await plane.settle();
    expect(itemsUnder(plane, "s#")).toHaveLength(1);
    for (const value of ["x", "y", "z"]) {
      await setSource(plane, value);
      await plane.settle();
      await plane.delete(Source, "s");
      await plane.settle();
    }
    expect([itemsUnder(plane, "s#"), passesOf(plane, "a").length]).toEqual([[], 2]);
  });

  it("an index entry whose writer died is never a match, and is cleared once it cannot land", async () => {
    const plane = planeWith({ ...listing({ index: ["team", "red"] }), resyncSeconds: 300 });
    await plane.apply(Source, named("s", { team: "blue" }));
    once(plane, /^client update i#/, () => "crash-after");
    asClient(plane, ({ store }) => store.apply(Source, named("s", { team: "red" }), { manager: "test" }));
    await plane.advance(1);
    await plane.apply(Widget, named("a"));
    await plane.advance(1);
    expect([await seenBy(plane, "a"), itemsUnder(plane, "i#").length]).toEqual(["", 2]);
    await plane.advance(1200);
    expect(itemsUnder(plane, "i#")).toHaveLength(1);
  });
});

describe("a resource that nobody has read", () => {
  const lookUps = (plane) => plane.requests.filter(({ type, key }) => type === "query" && key.pk.startsWith("s#"));

  it("is edited with no look for subscribers", async () => {
    const plane = planeWith();
    await setSource(plane, "x");
    await plane.advance(1);
    const before = lookUps(plane).length;
    await setSource(plane, "y");
    await plane.advance(1);
    expect([before, lookUps(plane).length]).toEqual([1, 1]);
  });

  it("wakes a reader that comes between an edit's read and its write", async () => {
    const plane = planeWith();
    await setSource(plane, "x");
    await plane.advance(1);
    const stalled = once(plane, /^client update r#Source/, () => ({ stallSeconds: 5 }));
    const manifest = { apiVersion: Source.apiVersion, kind: Source.kind, ...named("s", { value: "y" }) };
    asClient(plane, ({ store }) => store.apply(Source, manifest, { manager: "client", force: true }));
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.advance(1);
    expect([stalled.fired, await seenBy(plane, "a")]).toEqual([true, "x"]);
    await plane.advance(10);
    expect(await seenBy(plane, "a")).toBe("y");
  });
});

describe("a creation", () => {
  const byName = (plane) => plane.requests.filter(({ type, key }) => type === "query" && /^s#name:Source/.test(key.pk));

  it("looks for the subscribers of its name only once somebody has waited for one of its kind", async () => {
    const plane = planeWith();
    await setSource(plane, "x");
    await plane.advance(1);
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.apply(Source, named("t"));
    await plane.advance(1);
    expect(byName(plane)).toEqual([]);
    await plane.apply(Widget, named("b", { source: "u" }));
    await plane.advance(1);
    await plane.apply(Source, named("u", { value: "y" }));
    await plane.advance(1);
    expect([byName(plane).length, await seenBy(plane, "b")]).toEqual([1, "y"]);
  });

  it("is seen by the first to wait for its kind, if it comes just after that found it missing", async () => {
    const plane = planeWith();
    const stalled = once(plane, /update s#kind:Source/, () => ({ stallSeconds: 5 }));
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.advance(1);
    await setSource(plane, "x");
    await plane.advance(10);
    expect([stalled.fired, await seenBy(plane, "a")]).toEqual([true, "x"]);
  });

  it("wakes a reader that saw the name's earlier holder go", async () => {
    const plane = planeWith();
    await setSource(plane, "x");
    await plane.apply(Widget, named("a", { source: "s" }));
    await plane.advance(1);
    await plane.delete(Source, "s");
    await plane.advance(1);
    await setSource(plane, "y");
    await plane.advance(1);
    expect(await seenBy(plane, "a")).toBe("y");
  });

  it("does not wake the children that its first pass makes, though its deletion does", async () => {
    const plane = planeWith({
      async reconcile({ metadata }, ctx) {
        await ctx.get(Widget, "missing");
        await ctx.apply(Source, named(`${metadata.name}-child`));
        await ctx.sleep(1);
      },
    });
    await plane.apply(Widget, named("a"));
    await plane.settle();
    expect(passesOf(plane, "a-child")).toHaveLength(1);
    await plane.delete(Widget, "a");
    await plane.settle();
    expect(await plane.list(Source)).toEqual([]);
  });
});
