import { setTimeout as sleep } from "node:timers/promises";
import { DeleteMessageBatchCommand, ReceiveMessageCommand, type SQSClient } from "@aws-sdk/client-sqs";
import type { BatchResponse } from "../../events/queue.js";

const BATCH_SIZE = 10;
/** How many messages of one lane may be with the handler at once. */
export const LANE_WIDTH = 50;
/** After a short batch, messages gather until it ends or for this long, since a full batch costs less for each. */
const GATHER_MS = 50;

interface QueueRecord {
  messageId: string;
  body: string;
}

interface Lane {
  waiting: QueueRecord[];
  inHand: number;
}

/** What a pump needs. */
export interface PumpOptions {
  client: SQSClient;
  url: string;
  handle(event: { Records: QueueRecord[] }): Promise<BatchResponse>;
  /** The lane of a message. fauxqs keeps no message group on a standard queue. @default one lane */
  laneOf?(body: string): string;
  onError(error: unknown): void;
  signal: AbortSignal;
}

/**
 * Stands in for Lambda's SQS event source until `signal` aborts, and ends once the batches in hand have. It empties the
 * queue into lanes in memory, so that no lane waits for another. What fails is left to the sweep.
 */
export async function pump({ client, url: QueueUrl, handle, laneOf, onError, signal }: PumpOptions): Promise<void> {
  const running = new Set<Promise<unknown>>();
  const lanes = new Map<string, Lane>();

  /** Returns the batches that it has begun. */
  function deliver(lane: Lane): Promise<unknown>[] {
    const begun: Promise<unknown>[] = [];
    while (!signal.aborted && lane.waiting.length > 0 && lane.inHand + BATCH_SIZE <= LANE_WIDTH) {
      const Records = lane.waiting.splice(0, BATCH_SIZE);
      lane.inHand += Records.length;
      const delivery: Promise<unknown> = handle({ Records })
        .catch(onError)
        .finally(() => {
          running.delete(delivery);
          lane.inHand -= Records.length;
          deliver(lane);
        });
      running.add(delivery);
      begun.push(delivery);
    }
    return begun;
  }

  const receive = new ReceiveMessageCommand({
    QueueUrl,
    MaxNumberOfMessages: BATCH_SIZE,
    WaitTimeSeconds: 20,
  });
  // `send` with a signal would have the client build its middleware anew, for this call and for the next of every kind.
  const poll = receive.resolveMiddleware(client.middlewareStack, client.config, { abortSignal: signal });
  while (!signal.aborted) {
    try {
      const { Messages = [] } = (await poll(receive)).output;
      if (Messages.length === 0) continue;
      for (const { MessageId = "", Body = "" } of Messages) {
        const name = laneOf?.(Body) ?? "";
        const lane = lanes.get(name) ?? { waiting: [], inHand: 0 };
        lanes.set(name, lane);
        lane.waiting.push({ messageId: MessageId, body: Body });
      }
      const begun = [...lanes.values()].flatMap(deliver);
      const Entries = Messages.map(({ ReceiptHandle }, i) => ({ Id: String(i), ReceiptHandle }));
      await client.send(new DeleteMessageBatchCommand({ QueueUrl, Entries }));
      if (Messages.length < BATCH_SIZE) await Promise.race([Promise.all(begun), sleep(GATHER_MS)]);
    } catch (error) {
      if (signal.aborted) break;
      onError(error);
      await pause(1000, signal);
    }
  }
  await Promise.all(running);
}

/** Waits, but no longer than until `signal` aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => undefined);
}
