import { hasOwnHint } from "../../store/lease/lease.js";
import type { Timing } from "../../store/ports.js";

/*
 * The due index holds only keys and times, so a time's milliseconds tell the sweep how to treat it. A resync may run
 * a little early, so that several share a batch. A short wait has a delayed hint already, and needs another only if
 * that is lost.
 */

const LOOSE_MS = 999;
const HINTED_MS = 0.5;

/** The shortest wait that can spare the minute by which a sweep looks ahead. */
const SHORTEST_MS = 1_200_000;

/** How many hints one invocation takes. */
const BATCH_SIZE = 10;

/** The due time at the end of a wait. */
export function dueAfter(now: number, waitMs: number, isResync: boolean, timing: Timing): number {
  const at = Math.ceil(now + waitMs);
  if (isResync && waitMs >= SHORTEST_MS) return at - (at % 1000) + LOOSE_MS;
  if (waitMs > 0 && hasOwnHint(at + HINTED_MS, now, timing)) return at + HINTED_MS;
  return at % 1000 === LOOSE_MS ? at + 1 : at;
}

/** Whether the hint for this due time is still on its way. */
export function isHinted(dueAt: number, now: number): boolean {
  return dueAt % 1 === HINTED_MS && dueAt > now;
}

/** When to deliver the hint of each of these due times. Resyncs go in tens, each with the earliest of its ten. */
export function deliveryTimes<T extends { dueAt: number }>(entries: readonly T[]): [entry: T, at: number][] {
  const isLoose = ({ dueAt }: T): boolean => dueAt % 1000 === LOOSE_MS;
  const loose = entries.filter(isLoose).sort((a, b) => a.dueAt - b.dueAt);
  return [
    ...entries.filter((entry) => !isLoose(entry)).map((entry): [T, number] => [entry, entry.dueAt]),
    ...loose.map((entry, nth): [T, number] => [entry, (loose[nth - (nth % BATCH_SIZE)] ?? entry).dueAt]),
  ];
}
