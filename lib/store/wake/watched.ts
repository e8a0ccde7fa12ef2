import type { EngineState } from "../engine-state.js";
import { addressAt, isResourceKey } from "../keys.js";
import { topic } from "../outbox/outbox.js";
import { FORMAT } from "../stored.js";
import { type Item, is, type Table } from "../table.js";
import { markAwaited } from "./awaited.js";
import type { Subscriptions } from "./subscriptions.js";

/*
 * Most resources have no subscriber, so an item is created `unwatched`, and an edit of it looks for none. Its creation,
 * its deletion and its joining or leaving an index always do. So whoever follows its content gets to read it, and takes
 * the mark off in that read. A write that goes by the mark is conditional on it.
 */

/** How many marks are taken off at once. */
const AT_ONCE = 25;

/**
 * A table whose reads take the mark off each item that these subscriptions follow, and give the item as it is then.
 * If what they follow is missing, its kind is marked as awaited.
 *
 * @param awaited The kinds that are known to have that mark.
 */
export function watching(
  table: Table,
  subscriptions: Subscriptions,
  awaited = new Set<string>(),
): Pick<Table, "get" | "query"> {
  const isFollowed = (item: Item): boolean => {
    if (item.unwatched === undefined || !isResourceKey(item) || item.format !== FORMAT) return false;
    const address = addressAt(item);
    const { entries = {} } = JSON.parse(String(item.engine)) as Partial<EngineState>;
    return subscriptions.followsContent([topic.resource(address), topic.kind(address.kind), ...Object.keys(entries)]);
  };
  const watch = async (item: Item): Promise<Item> => {
    if (!isFollowed(item)) return item;
    const update = { set: { unwatched: undefined }, when: is.equal("format", FORMAT) };
    return (await table.update({ pk: item.pk, sk: item.sk }, update)) ?? item;
  };
  return {
    async get(key) {
      const address = isResourceKey(key) ? addressAt(key) : undefined;
      const unmarked = address && !awaited.has(address.kind) && subscriptions.awaits(topic.resource(address));
      let item = await table.get(key);
      if (unmarked && (item === undefined || item.removedAt !== undefined)) {
        await markAwaited(table, address.kind);
        awaited.add(address.kind);
        item = await table.get(key);
      }
      return item && watch(item);
    },
    async query(pk, range) {
      const page = await table.query(pk, range);
      if (page.items.every(({ unwatched }) => unwatched === undefined)) return page;
      const items: Item[] = [];
      for (let start = 0; start < page.items.length; start += AT_ONCE)
        items.push(...(await Promise.all(page.items.slice(start, start + AT_ONCE).map(watch))));
      return { ...page, items };
    },
  };
}
