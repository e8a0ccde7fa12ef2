import { type BatchResponse, type QueueMessage, queueBatch, queueMessage } from "../../../events/queue.js";
import { messageOf, truncate } from "../../resource/text.js";
import { isAddressable, queueOf, textOf } from "../../store/keys.js";
import { byLane } from "../../store/lanes.js";
import type { QueueName } from "../../store/ports.js";
import { runPass } from "../pass.js";
import { type Plane, withRuntime } from "../plane.js";
import { probeArrived } from "../sweep/overdue.js";
import { sharingRequests } from "./sharing.js";
import { MAX_SHARED_SLOTS, Slot } from "./slots.js";

/**
 * Handles one batch from a queue: one pass for each resource that it names, all at once. A message that cannot
 * be parsed goes straight to the dead-letter queue. Only messages whose own work failed are delivered again.
 *
 * @param slots How many batches the host runs at once, if it keeps no lanes of its own. No lane is then given them all.
 */
export async function handleBatch(
  plane: Plane,
  queue: QueueName,
  event: unknown,
  slots?: number,
): Promise<BatchResponse> {
  const { queues, telemetry } = plane.runtime;
  const records = queueBatch.parse(event).Records.map((record) => ({ ...record, message: parse(record.body, queue) }));
  const ids = new Map(records.flatMap(({ message, messageId }) => (message ? [[message, messageId] as const] : [])));
  const failed = new Set<string | undefined>();
  const fail = (messageIds: (string | undefined)[]) => (error: unknown) => {
    telemetry.log("error", "message failed", { queue, messageId: messageIds[0], detail: messageOf(error) });
    telemetry.metric("PassErrors", 1);
    for (const id of messageIds) failed.add(id);
  };
  // A hint that was taken back from the table has no id. If its pass fails, the sweep sends another.
  const failAll = (messages: readonly QueueMessage[]) => fail(messages.map((message) => ids.get(message)));
  const run = async (hints: readonly QueueMessage[]): Promise<void> => {
    const work = sameWork(hints);
    const together = work.length > 1 ? withRuntime(plane, sharingRequests(plane.runtime)) : plane;
    await Promise.all(work.map((same) => handle(together, same).catch(failAll(same))));
  };

  const lanes = byLane(ids.keys(), (message) => message);
  // The runs of a plane's only provider have nobody to leave room for.
  const alone = queue === "targets" && plane.registry.providers.length <= 1;
  const shared = !alone && slots !== undefined && slots <= MAX_SHARED_SLOTS && lanes.size > 0;
  const slot = shared ? new Slot(plane.store.backend, queue, slots) : undefined;
  await slot?.enter([...lanes.keys()]);
  await Promise.all([
    ...[...lanes].map(([lane, messages]) => slot?.serve(lane, messages, run).catch(failAll(messages)) ?? run(messages)),
    ...records
      .filter(({ message }) => message === undefined)
      .map(({ messageId, body }) => {
        telemetry.log("error", "dead letter", { queue, messageId, detail: truncate(body, 256) });
        return queues.deadLetter(queue, body).catch(fail([messageId]));
      }),
  ]);
  const again = records.filter(({ messageId }) => failed.has(messageId));
  return { batchItemFailures: again.map(({ messageId }) => ({ itemIdentifier: messageId })) };
}

type SameWork = [QueueMessage, ...QueueMessage[]];

/** Groups the messages that ask for the same thing, each group with the one for the latest time first. */
function sameWork(messages: readonly QueueMessage[]): SameWork[] {
  const groups = new Map<string, SameWork>();
  for (const message of messages) {
    const work = `${message.probe ?? ""} ${textOf(message)}`;
    if (!groups.get(work)?.push(message)) groups.set(work, [message]);
  }
  return [...groups.values()].map((same) => same.sort((a, b) => (b.at ?? 0) - (a.at ?? 0)));
}

function handle(plane: Plane, [{ kind, namespace, name, at, probe }]: SameWork): Promise<unknown> {
  const address = { kind, namespace, name };
  return probe === undefined ? runPass(plane, { ...address, at }) : probeArrived(plane, address, probe);
}

function parse(body: string, queue: QueueName): QueueMessage | undefined {
  try {
    const message = queueMessage.parse(JSON.parse(body));
    return isAddressable(message) && queueOf(message.kind) === queue ? message : undefined;
  } catch {
    return undefined;
  }
}
