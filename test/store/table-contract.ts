import { randomUUID } from "node:crypto";
import { beforeEach, describe, expect, it } from "vitest";
import { type Check, is, scan, type Table } from "../../lib/store/table.js";

/** What the store may assume of any table. Each test works in a partition of its own. */
export function tableContract(name: string, getTable: () => Table, { racers = 20 } = {}) {
  describe(`${name} keeps the table contract`, () => {
    let table: Table;
    let pk: string;
    const key = (sk = "a") => ({ pk, sk });
    const put = (...sks: string[]) => Promise.all(sks.map((sk) => table.update(key(sk), { set: { text: sk } })));
    const keysOf = (items: { sk: string }[]) => items.map((item) => item.sk);
    const all = async (range = {}) => {
      const items = [];
      for await (const item of scan(table, pk, range)) items.push(item);
      return items;
    };

    beforeEach(() => {
      table = getTable();
      pk = randomUUID();
    });

    it("creates an item on its first update, and returns all of it from each", async () => {
      expect(await table.get(key())).toBeUndefined();
      expect(await table.update(key(), { set: { a: "x", b: 1 } })).toEqual({ ...key(), a: "x", b: 1 });
      expect(await table.update(key(), { set: { b: 2 } })).toEqual({ ...key(), a: "x", b: 2 });
      expect(await table.get(key())).toEqual({ ...key(), a: "x", b: 2 });
    });

    it("creates an item that is only a key", async () => {
      expect(await table.update(key(), {})).toEqual(key());
      expect(await table.get(key())).toEqual(key());
    });

    it("sets, removes and adds in one update", async () => {
      await table.update(key(), { set: { gone: "x", count: 5 } });
      const update = { set: { gone: undefined, never: undefined, kept: "y" }, add: { count: -2, fresh: 1 } };
      expect(await table.update(key(), update)).toStrictEqual({ ...key(), kept: "y", count: 3, fresh: 1 });
    });

    it("keeps values exactly, under reserved words too", async () => {
      const set = { name: "", status: '日本語 "\n🙂', "a.b": "12", size: Number.MAX_SAFE_INTEGER, ttl: 0, at: -1.5 };
      await table.update(key(), { set });
      expect(await table.get(key())).toEqual({ ...key(), ...set });
    });

    it("hands out copies", async () => {
      Object.assign((await table.update(key(), { set: { a: 1 } })) ?? {}, { a: 2 });
      Object.assign((await table.get(key())) ?? {}, { a: 3 });
      expect((await table.get(key()))?.a).toBe(1);
    });

    it("holds a resource of the largest size, and refuses an item over 400 KB", async () => {
      await table.update(key(), { set: { doc: "x".repeat(300_000) } });
      await expect(table.update(key(), { set: { more: "x".repeat(110_000) } })).rejects.toThrow(/size/i);
      expect(Object.keys((await table.get(key())) ?? {}).sort()).toEqual(["doc", "pk", "sk"]);
    });

    const [yes, no] = [is.equal("n", 10), is.equal("n", 11)];
    it.each<[string, Check, boolean]>([
      ["equal", yes, true],
      ["not equal", no, false],
      ["equal to another type", is.equal("n", "10"), false],
      ["below itself", is.below("n", 10), false],
      ["at most itself", is.atMost("n", 10), true],
      ["above, as numbers", is.above("n", 9), true],
      ["above, as text", is.above("s", "a"), true],
      ["below, when absent", is.below("none", 1), false],
      ["above, when absent", is.above("none", -1), false],
      ["present", is.present("s"), true],
      ["absent", is.absent("s"), false],
      ["still absent", is.still("none", undefined), true],
      ["or inside and", is.all(is.any(yes, no), no), false],
      ["and inside or", is.any(is.all(no, yes), yes), true],
      ["groups of one", is.all(is.any(is.all(is.any(yes, no))), yes), true],
      ["and inside and", is.all(yes, is.all(yes, no)), false],
      ["or inside or inside and", is.all(no, is.any(no, is.any(no, yes))), false],
      ["all of nothing inside or", is.all(yes, is.any(no, is.all())), true],
      ["any of nothing inside and", is.any(no, is.all(yes, is.any())), false],
      [
        "a group with only one part that counts",
        is.all(yes, is.any(is.any(), is.all(is.any(no, yes), is.all()))),
        true,
      ],
      ["all of nothing", is.all(), true],
      ["any of nothing", is.any(), false],
    ])("writes only if the condition holds: %s", async (_, when, holds) => {
      await table.update(key(), { set: { n: 10, s: "b" } });
      expect((await table.update(key(), { set: { wrote: 1 }, when })) !== undefined).toBe(holds);
      expect((await table.get(key()))?.wrote).toBe(holds ? 1 : undefined);
      expect(await table.delete(key(), when)).toBe(holds);
      expect((await table.get(key())) === undefined).toBe(holds);
    });

    it("tests conditions on a missing item as on one with no attributes, not even a key", async () => {
      expect(await table.update(key(), { add: { n: 1 }, when: is.present("pk") })).toBeUndefined();
      expect(await table.get(key())).toBeUndefined();
      expect(await table.delete(key(), is.present("pk"))).toBe(false);
      expect(await table.delete(key())).toBe(true);
      expect(await table.update(key(), { add: { n: 1 }, when: is.absent("pk") })).toEqual({ ...key(), n: 1 });
    });

    it("lets one of many racing writers win, and loses no addition", async () => {
      const race = <T>(write: (i: number) => T) => Promise.all(Array.from({ length: racers }, (_, i) => write(i)));
      const results = await race((i) => table.update(key(), { set: { holder: i }, when: is.absent("holder") }));
      const winners = results.filter((item) => item !== undefined);
      expect(winners).toEqual([await table.get(key())]);
      await race(() => table.update(key(), { add: { n: 1 } }));
      expect((await table.get(key()))?.n).toBe(racers);
    });

    it("queries one partition in the order of its sort keys' bytes", async () => {
      await put("b", "a/b", "a", "a-b", "B", "é", "a#", "10", "9");
      await table.update({ pk: `${pk}x`, sk: "a" }, { set: { n: 1 } });
      expect(keysOf(await all())).toEqual(["10", "9", "B", "a", "a#", "a-b", "a/b", "b", "é"]);
    });

    it("narrows a query by prefix or by least key", async () => {
      await put("a", "a/", "a/1", "a/2", "ab", "b");
      expect(keysOf(await all({ prefix: "a/" }))).toEqual(["a/", "a/1", "a/2"]);
      expect(keysOf(await all({ from: "a/2" }))).toEqual(["a/2", "ab", "b"]);
      expect(await all({ prefix: "" })).toHaveLength(6);
      expect(await all({ from: "" })).toHaveLength(6);
      expect(await all({ prefix: "c" })).toEqual([]);
    });

    it("continues a query after a key that has since gone", async () => {
      await put("k1", "k2", "k3", "z");
      const first = await table.query(pk, { prefix: "k", limit: 2 });
      expect(keysOf(first.items)).toEqual(["k1", "k2"]);
      await table.delete(key("k2"));
      expect(keysOf(await all({ prefix: "k", after: first.next }))).toEqual(["k3"]);
    });

    it("counts the limit before the filter", async () => {
      await put("1", "2", "3");
      const filter = is.equal("text", "3");
      expect(await table.query(pk, { limit: 2, filter })).toEqual({ items: [], next: "2" });
      expect(keysOf(await all({ limit: 2, filter }))).toEqual(["3"]);
    });

    it("reads past a megabyte, page by page", async () => {
      const sks = ["1", "2", "3", "4", "5", "6"];
      for (const sk of sks) await table.update(key(sk), { set: { doc: "x".repeat(250_000) } });
      expect(keysOf(await all())).toEqual(sks);
    });

    it("lists what is due in a shard, earliest first, as keys only", async () => {
      for (const [sk, dueAt] of Object.entries({ a: 100, b: 9, c: 101, d: 0 })) {
        await table.update(key(sk), { set: { dueShard: pk, dueAt, doc: "{}" } });
      }
      await table.update(key("other shard"), { set: { dueShard: `${pk}x`, dueAt: 1 } });
      await table.update(key("no time"), { set: { dueShard: pk } });
      expect(await table.due(pk, 100, 10)).toStrictEqual([
        { ...key("d"), dueAt: 0 },
        { ...key("b"), dueAt: 9 },
        { ...key("a"), dueAt: 100 },
      ]);
      expect(keysOf(await table.due(pk, 100, 2))).toEqual(["d", "b"]);
    });

    it("lists a partition's changes after a time, each item at its latest, as keys only", async () => {
      const time = 1_800_000_000_000_000;
      for (const [sk, after] of Object.entries({ a: 3, b: 2, old: 0, moved: 1, gone: 4 })) {
        await table.update(key(sk), { set: { changedAt: time + after, doc: "{}" } });
      }
      await table.update({ pk: `${pk}x`, sk: "other" }, { set: { changedAt: time + 1 } });
      await table.update(key("a claim"), { set: { version: "text" } });
      await table.update(key("moved"), { set: { changedAt: time + 5 } });
      await table.delete(key("gone"));
      expect(await table.changed(pk, time)).toStrictEqual([
        { ...key("b"), changedAt: time + 2 },
        { ...key("a"), changedAt: time + 3 },
        { ...key("moved"), changedAt: time + 5 },
      ]);
    });

    it("drops an item from what is due when it is put off, cleared or deleted", async () => {
      for (const sk of ["a", "b", "c", "d"]) await table.update(key(sk), { set: { dueShard: pk, dueAt: 1 } });
      await table.update(key("a"), { set: { dueAt: 1000 } });
      await table.update(key("b"), { set: { dueAt: undefined } });
      await table.delete(key("c"));
      expect(keysOf(await table.due(pk, 999, 10))).toEqual(["d"]);
    });
  });
}
