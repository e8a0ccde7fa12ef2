import { compare } from "../../resource/json.js";
import type { Level, OutboxEntry, Wake } from "../engine-state.js";
import { canBeFollowed } from "../index/index-keys.js";
import { type Backend, backOffOnConflict, dueNow, hint, isLeased, wakeItems } from "../items.js";
import { type Address, itemKey, parseAddress, textOf } from "../keys.js";
import { topic as topics } from "../outbox/outbox.js";
import { FORMAT, type Stored, tryDecode, UnreadableError } from "../stored.js";
import { type Item, is, scan } from "../table.js";
import { isAwaitedMark } from "./awaited.js";
import { clearBell, readSideRows, ringBell } from "./side-rows.js";
import { topicPartition } from "./subscriptions.js";

/** How many topics are read at once, how many subscriptions of each, and how many subscribers are woken at once. */
const AT_ONCE = { topics: 10, page: 100, subscribers: 20 };

/** How many subscriptions are served before the place is stored. No failure repeats more than about this many. */
const STRETCH = 400;

/** How many subscribers may fail to wake before the table is taken to be failing. */
const MOST_MISSED = 10;

/** How many are woken when a claim falls free. One would do; the others cover for a slow one. */
const TURNS = 3;

/** A place among the subscriptions of one topic. */
type Cursor = Omit<Wake, "do" | "topics"> & { topic: string };

/** Wakes a stretch of those who subscribe to these changes of one resource, and returns what is still to do. */
export async function wakeSubscribers(
  backend: Backend,
  source: Address,
  wakes: readonly Wake[],
): Promise<OutboxEntry[]> {
  const cursors = cursorsOf(wakes).filter(({ topic }) => canBeFollowed(source.kind, topic));
  const woken = new Set<string>();
  const missed: Address[] = [];
  for (let served = 0; cursors.length > 0 && served < STRETCH; ) {
    const bySubscriber = new Map<string, Item[]>();
    const read = async ({ topic, level, seniority, after, created }: Cursor): Promise<Cursor[]> => {
      const range = { from: String(level), after, limit: AT_ONCE.page };
      const { items, next } = await backend.table.query(topicPartition(topic), range);
      served += items.length;
      for (const item of items.filter((one) => !isAwaitedMark(one))) {
        const [, , namespace, upTo] = String(item.id).split("|");
        const subscriber = String(item.subscriber);
        if ((namespace && namespace !== source.namespace) || (upTo && seniority > upTo)) continue;
        if (!woken.has(subscriber)) bySubscriber.set(subscriber, [...(bySubscriber.get(subscriber) ?? []), item]);
      }
      const named = created && items.some(isAwaitedMark) ? [{ topic: topics.resource(source), level, seniority }] : [];
      return next === undefined ? named : [...named, { topic, level, seniority, after: next }];
    };
    cursors.unshift(...(await Promise.all(cursors.splice(0, AT_ONCE.topics).map(read))).flat());
    const found = [...bySubscriber].sort(([a], [b]) => compare(a, b));
    for (const [subscriber] of found) woken.add(subscriber);
    while (found.length > 0) await wakeSome(backend, found.splice(0, AT_ONCE.subscribers), missed);
  }
  return [...entriesOf(cursors), ...missed.map((subscriber): OutboxEntry => ({ do: "rouse", subscriber }))];
}

/** Wakes the first few in a line. One whose pass is under way is told too, but may be leaving, and so does not count. */
export async function wakeNextInLine(backend: Backend, source: Address, line: string): Promise<void> {
  let turns = 0;
  for await (const subscription of scan(backend.table, topicPartition(line), { limit: 4 * TURNS })) {
    const waiter = parseAddress(String(subscription.subscriber));
    if (subscription.subscriber === textOf(source)) continue;
    if ((await giveTurn(backend, waiter, subscription)) && ++turns === TURNS) return;
  }
}

/** The wake-up is conditional on the item as it was read, so that it never reaches one who has since had its turn. */
async function giveTurn(backend: Backend, waiter: Address, subscription: Item): Promise<boolean> {
  const { table, clock } = backend;
  for (let attempt = 1; ; attempt++) {
    const stored = await dropLeaked(backend, waiter, await table.get(itemKey(waiter)), [subscription]);
    if (stored === undefined) return false;
    const { set, add } = dueNow(waiter, clock.now());
    const when = is.all(is.equal("rev", stored.rev), is.atMost("format", FORMAT));
    const item = await table.update(itemKey(waiter), { set, add: { ...add, turns: 1 }, when });
    if (item && !isLeased(backend, stored.lease)) await hint(backend, [waiter]);
    if (item) return item.leaseToken === undefined;
    await backOffOnConflict(backend, waiter.name, attempt);
  }
}

/** Wakes subscribers, and adds to `missed` those that could not be, so that one bad item does not stop the rest. */
async function wakeSome(backend: Backend, found: [string, Item[]][], missed: Address[]): Promise<void> {
  const idle: Address[] = [];
  const errors: unknown[] = [];
  await Promise.all(
    found.map(async ([text, subscriptions]) => {
      const subscriber = parseAddress(text);
      const beside = subscriptions.every((one) => one.beside !== undefined);
      const wake = async (): Promise<void> => {
        const [item] = await wakeItems(backend, [subscriber], idle);
        if (!(await dropLeaked(backend, subscriber, item, subscriptions)) && beside)
          await clearBell(backend, subscriber);
      };
      await (beside ? ringBell(backend, subscriber, wake) : wake()).catch((error: unknown) => {
        errors.push(error);
        missed.push(subscriber);
      });
    }),
  );
  await hint(backend, idle);
  if (missed.length > MOST_MISSED) throw errors[0];
}

/**
 * Deletes what a dead pass left behind: subscriptions that are neither listed nor the current lease's.
 * Returns the subscriber, if it can be read and one of the subscriptions stands.
 */
async function dropLeaked(
  backend: Backend,
  subscriber: Address,
  known: Item | undefined,
  found: readonly Item[],
): Promise<Stored | undefined> {
  const item = known ?? (await backend.table.get(itemKey(subscriber)));
  const stored = item && tryDecode(item, undefined);
  if (stored instanceof UnreadableError) return undefined;
  const { lease, engine } = stored ?? {};
  const unlisted = found.filter(
    ({ id, leaseToken }) =>
      !(lease && String(leaseToken).endsWith(lease.token)) && leaseToken !== engine?.subscriptions[String(id)],
  );
  const list = unlisted.some(({ beside }) => beside !== undefined) ? engine?.subscriptionList : undefined;
  const listed = list ? (await readSideRows(backend, subscriber, list)).listed : {};
  const leaked = listed ? unlisted.filter(({ id, leaseToken }) => leaseToken !== listed[String(id)]) : [];
  await Promise.all(leaked.map((subscription) => backend.table.delete(subscription)));
  return leaked.length < found.length ? stored : undefined;
}

/** One cursor for each topic and place, as wide as the widest wake-up. Those that are under way come first. */
function cursorsOf(wakes: readonly Wake[]): Cursor[] {
  const cursors = new Map<string, Cursor>();
  for (const { topics, level, seniority, after, created } of wakes) {
    for (const topic of topics) {
      // A place means nothing at another level, since a level is where a read begins.
      const key = after === undefined ? topic : `${topic}|${level}|${after}`;
      const other = cursors.get(key) ?? { level, seniority, created };
      cursors.set(key, {
        topic,
        after,
        created: created ?? other.created,
        level: Math.min(level, other.level) as Level,
        seniority: [seniority, other.seniority].sort()[0] ?? "",
      });
    }
  }
  return [...cursors.values()].sort((a, b) => Number(a.after === undefined) - Number(b.after === undefined));
}

function entriesOf(cursors: readonly Cursor[]): Wake[] {
  const entries = new Map<string, Wake>();
  for (const { topic, ...place } of cursors) {
    const key = `${place.level}|${place.seniority}|${place.after}|${place.created}`;
    if (!entries.get(key)?.topics.push(topic)) entries.set(key, { do: "wake", topics: [topic], ...place });
  }
  return [...entries.values()];
}
