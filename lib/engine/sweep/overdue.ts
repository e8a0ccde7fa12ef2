import { type Address, addressAt, DUE_SHARDS, queueOf } from "../../store/keys.js";
import { byLane, laneOf } from "../../store/lanes.js";
import type { Outgoing } from "../../store/ports.js";
import { is, type Key } from "../../store/table.js";
import type { Plane } from "../plane.js";
import { deliveryTimes, isHinted } from "./slack.js";

/** The most that one sweep sends from one shard. The earliest go first, so a backlog starves nothing. */
const SHARD_LIMIT = 5000;

/** A lane with no more than this overdue has no backlog to speak of, and every sweep sends it all. */
export const SHORT_LANE = 20;

interface Due {
  address: Address;
  dueAt: number;
}

/** The item that exists while a lane's probe is on its way. */
const probeKey = (lane: string): Key => ({ pk: "plane", sk: `probe#${lane}` });

/**
 * Sends a hint for what is overdue or falls due before the next sweep, and reports how late the earliest is.
 * This repairs lost messages and carries long waits, at a cost that follows what is due.
 */
export async function sendDue(plane: Plane): Promise<void> {
  const { due, until } = await readDue(plane, SHARD_LIMIT);
  const now = plane.runtime.clock.now();
  const short: Due[] = [];
  const backlogs: Promise<void>[] = [];
  const unhinted = due.filter(({ dueAt }) => !isHinted(dueAt, now));
  for (const entries of byLane(unhinted, ({ address }) => address).values()) {
    if (entries.filter(({ dueAt }) => dueAt <= now).length <= SHORT_LANE) short.push(...entries);
    else backlogs.push(sendBacklog(plane, entries, until));
  }
  for (const sent of await Promise.allSettled([sendHints(plane, short), ...backlogs]))
    if (sent.status === "rejected") throw sent.reason;
}

/** Reads up to `limit` of what each shard has due before the next sweep, and reports how late the earliest is. */
export async function readDue({ runtime }: Plane, limit: number): Promise<{ due: Due[]; until: number }> {
  const { table, clock, timing, telemetry } = runtime;
  const until = clock.now() + timing.sweepMs;
  const shards = await Promise.all(DUE_SHARDS.map((shard) => table.due(shard, until, limit)));
  const now = clock.now();
  telemetry.metric("OverdueSeconds", Math.max(0, ...shards.map(([earliest]) => now - (earliest?.dueAt ?? now))) / 1000);
  return { due: shards.flat().map(({ dueAt, ...key }) => ({ address: addressAt(key), dueAt })), until };
}

/** Records that a lane has delivered what was sent before this probe, so that the next sweep may send it all again. */
export async function probeArrived({ runtime }: Plane, address: Address, sentAt: number): Promise<void> {
  await runtime.table.delete(probeKey(laneOf(address)), is.equal("sentAt", sentAt));
}

/**
 * An overdue item's hint may be lost, or only far back in its lane. So the lane's items are sent once, with a probe
 * behind them, and not again until a probe has come through. Each sweep repeats the probe, which may be lost too.
 */
async function sendBacklog(plane: Plane, entries: readonly [Due, ...Due[]], until: number): Promise<void> {
  const { table, queues, clock } = plane.runtime;
  const [{ address }] = entries;
  const key = probeKey(laneOf(address));
  const onItsWay = await table.get(key);
  const sentUntil = Number(onItsWay?.sentUntil ?? -Infinity);
  await sendHints(
    plane,
    entries.filter(({ dueAt }) => dueAt > sentUntil),
  );
  const sentAt = Number(onItsWay?.sentAt ?? clock.now());
  if (await table.update(key, { set: { sentAt, sentUntil: until }, when: is.still("sentAt", onItsWay?.sentAt) }))
    await queues.send(queueOf(address.kind), [{ body: { ...address, probe: sentAt } }]);
}

async function sendHints({ runtime: { queues, clock } }: Plane, entries: readonly Due[]): Promise<void> {
  const now = clock.now();
  const messages = deliveryTimes(entries).map(
    ([{ address, dueAt }, sendAt]): Outgoing => ({
      body: { ...address, at: dueAt },
      delaySeconds: Math.max(0, Math.ceil((sendAt - now) / 1000)),
    }),
  );
  for (const queue of ["reconcile", "targets"] as const) {
    const own = messages.filter(({ body }) => queueOf(body.kind) === queue);
    if (own.length > 0) await queues.send(queue, own);
  }
}
