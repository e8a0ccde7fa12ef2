import { topic } from "../outbox/outbox.js";
import type { Key, Table } from "../table.js";
import { topicPartition } from "./subscriptions.js";

/*
 * Of most kinds, nobody waits for a name that does not exist yet. So a creation looks for the subscribers of its name
 * only if it finds a mark among those of its kind. A subscriber that finds a name missing makes sure of the mark, and
 * then reads again. The mark is never removed.
 */

/** It sorts before every subscription to a kind. */
const MARK = "0";

/** Whether a row among a kind's subscriptions is its mark. */
export function isAwaitedMark({ sk }: Key): boolean {
  return sk === MARK;
}

/** Makes sure of a kind's mark. */
export async function markAwaited(table: Table, kind: string): Promise<void> {
  const key = { pk: topicPartition(topic.kind(kind)), sk: MARK };
  if ((await table.get(key)) === undefined) await table.update(key, { set: { awaited: 1 } });
}
