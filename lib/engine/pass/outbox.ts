import { LEVEL, type Outbox, type OutboxEntry, type Wake } from "../../store/engine-state.js";
import { ensureDeed } from "../../store/history/deeds.js";
import { entryKeyAt } from "../../store/index/index-keys.js";
import { wakeItems } from "../../store/items.js";
import { evict } from "../../store/lease/claims.js";
import type { LeasedItem } from "../../store/lease/lease.js";
import { writeEntry } from "../../store/lease/views.js";
import { withoutDelivered } from "../../store/outbox/outbox.js";
import { spilledRows } from "../../store/outbox/spill.js";
import { wakeNextInLine, wakeSubscribers } from "../../store/wake/fan-out.js";
import { deliverReport, forgetTargets } from "../../targets/index.js";
import type { Plane } from "../plane.js";

/** The share of a function's time after which a long outbox is left to the next pass. */
const TIME_SHARE = 0.5;

/** What came of delivering some entries: those that are dealt with, and what is left of a fan-out among them. */
interface Delivery {
  done: Set<OutboxEntry>;
  rest: OutboxEntry[];
}

/**
 * Does what an item's outbox lists, apart from what is `delivered` already, and returns all that has been done.
 * A failure is logged and leaves its entries for a later pass. Every step is safe to repeat.
 */
export async function drain(plane: Plane, leased: LeasedItem, delivered: Outbox = {}): Promise<Outbox> {
  const done = { ...delivered };
  const tried = { ...delivered };
  for (;;) {
    const pending = withoutDelivered(leased.stored.engine.outbox, tried);
    Object.assign(tried, pending);
    const delivery = await deliver(plane, leased, Object.values(pending));
    for (const [key, entry] of Object.entries(pending)) if (delivery.done.has(entry)) done[key] = entry;
    const { rest } = delivery;
    // The place is stored, so that neither a failure nor the end of the function starts a fan-out again.
    if (rest.length > 0) await leased.updateOutbox(done, rest);
    const added = Object.values(withoutDelivered(leased.stored.engine.outbox, tried));
    const goesOn = added.some((entry) => entry.do === "wake" || entry.do === "rouse" || entry.do === "spilled");
    if (!goesOn || !hasTime(leased)) return done;
  }
}

async function deliver(plane: Plane, leased: LeasedItem, entries: readonly OutboxEntry[]): Promise<Delivery> {
  const { runtime, store } = plane;
  const { backend, address } = leased;
  const delivery: Delivery = { done: new Set(), rest: [] };
  type Entry<Do> = Extract<OutboxEntry, { do: Do }>;
  /** Entries are done unless `run` fails, or gives false. */
  const attempt = async (chosen: readonly OutboxEntry[], run: () => Promise<unknown>): Promise<boolean> => {
    try {
      if (chosen.length > 0 && (await run()) === false) return false;
      for (const entry of chosen) delivery.done.add(entry);
      return true;
    } catch (error) {
      backend.warn(`part of an outbox (${chosen[0]?.do}) was left for a later pass`, error);
      runtime.telemetry.metric("PassErrors", 1);
      return false;
    }
  };
  const all = <Do extends OutboxEntry["do"]>(what: Do) => entries.filter((one): one is Entry<Do> => one.do === what);
  const each = <Do extends OutboxEntry["do"]>(what: Do, run: (entry: Entry<Do>) => Promise<unknown>) =>
    Promise.all(all(what).map((entry) => attempt([entry], () => run(entry))));

  // Cleaning up comes first, so that whoever is woken does not find what is left of the old state.
  await Promise.all([
    each("unindex", ({ ids, seniority }) =>
      Promise.all(Object.entries(ids).map(([key, id]) => backend.table.delete(entryKeyAt(key, seniority, id)))),
    ),
    each("release", ({ claims }) => Promise.all(claims.map((claim) => evict(backend, claim, address)))),
    each("forget", ({ parent }) => forgetTargets(store, parent)),
    each("withdraw", ({ view, sequence }) => writeEntry(backend, view, address, sequence, undefined)),
  ]);
  // An entry that has been unindexed is done only when the key's subscribers have been woken too.
  const unindexed = all("unindex").filter((entry) => delivery.done.delete(entry));
  const wakes = all("unindex").map(
    ({ ids, seniority }): Wake => ({ do: "wake", topics: Object.keys(ids), level: LEVEL.existence, seniority }),
  );
  const publish = () => runtime.bus.publish(all("publish").map(({ detailType, detail }) => ({ detailType, detail })));
  const unspill = async ({ group }: Entry<"spilled">): Promise<boolean> => {
    for await (const row of spilledRows(backend.table, address, group)) {
      const { done, rest } = await deliver(plane, leased, row.entries);
      const failed = row.entries.filter((entry) => !done.has(entry));
      if (rest.length > 0) await leased.updateOutbox({}, rest);
      if (failed.length === 0) await backend.table.delete(row.key);
      if (failed.length > 0 || !hasTime(leased)) return false;
    }
    return true;
  };
  await Promise.all([
    attempt([...all("wake"), ...unindexed], async () => {
      delivery.rest = await wakeSubscribers(backend, address, [...all("wake"), ...wakes]);
    }),
    each("rouse", ({ subscriber }) => wakeItems(backend, [subscriber])),
    each("next", ({ lines }) => Promise.all(lines.map((line) => wakeNextInLine(backend, address, line)))),
    each("record", ({ deed }) => ensureDeed(backend, deed)),
    each("report", () => deliverReport(backend, leased.stored, leased.isCurrent ? leased.found : undefined)),
    // The events that have waited longest go first.
    each("spilled", unspill).then(() => attempt(all("publish"), publish)),
  ]);
  return delivery;
}

function hasTime({ backend: { clock, timing }, lease }: LeasedItem): boolean {
  return clock.now() < lease.until - timing.leaseMs + timing.timeoutMs * TIME_SHARE;
}
