import { setImmediate as nextTurn } from "node:timers/promises";
import { CreateQueueCommand, GetQueueAttributesCommand, SQSClient } from "@aws-sdk/client-sqs";
import { buildApp } from "fauxqs";
import { MAX_RECEIVES, type QueueUrls, visibilitySeconds } from "../aws/queues.js";
import type { Outgoing, QueueName, Queues, Timing } from "../store/ports.js";
import { bodyOf, EMULATOR_OPTIONS, forEmulator, type SdkCall, type SdkRequest } from "./emulator.js";

/** The plane's queues in fauxqs. They are in memory: a message is only a hint. */
export interface LocalQueues {
  client: SQSClient;
  urls: QueueUrls;
  close(): Promise<void>;
}

/** Starts fauxqs, with queues like those that the construct deploys. */
export async function startQueues(timing: Timing, onCall?: (call: SdkCall) => void): Promise<LocalQueues> {
  const app = buildApp({ logger: false });
  const options = {
    ...EMULATOR_OPTIONS,
    endpoint: "http://fauxqs.invalid",
    useQueueUrlAsEndpoint: false,
    requestHandler: handlerOf(app),
  };
  const client = forEmulator(new SQSClient(options), "sqs", onCall);

  async function create(name: QueueName): Promise<QueueUrls[QueueName]> {
    const { QueueUrl: deadLetterUrl = "" } = await client.send(new CreateQueueCommand({ QueueName: `${name}-dead` }));
    const { Attributes: dead } = await client.send(
      new GetQueueAttributesCommand({ QueueUrl: deadLetterUrl, AttributeNames: ["QueueArn"] }),
    );
    const Attributes = {
      VisibilityTimeout: String(visibilitySeconds(timing)),
      RedrivePolicy: JSON.stringify({ deadLetterTargetArn: dead?.QueueArn, maxReceiveCount: MAX_RECEIVES }),
    };
    const { QueueUrl: url = "" } = await client.send(new CreateQueueCommand({ QueueName: name, Attributes }));
    return { url, deadLetterUrl };
  }

  return {
    client,
    urls: { reconcile: await create("reconcile"), targets: await create("targets") },
    close: async () => app.close(),
  };
}

/** Sends together what is sent to a queue in one turn of the event loop. One process does here what many functions do on AWS. */
export function mergingSends(queues: Queues): Queues {
  const open = new Map<QueueName, { parts: (readonly Outgoing[])[]; sent: Promise<void> }>();
  function begin(queue: QueueName) {
    const parts: (readonly Outgoing[])[] = [];
    const sent = nextTurn().then(() => {
      open.delete(queue);
      return queues.send(queue, parts.flat());
    });
    return { parts, sent };
  }
  return {
    ...queues,
    send(queue, messages) {
      const batch = open.get(queue) ?? begin(queue);
      open.set(queue, batch);
      batch.parts.push(messages);
      return batch.sent;
    },
  };
}

/** Hands an SDK client's requests to fauxqs within the process. It checks no signature, so it must have no port. */
function handlerOf(app: ReturnType<typeof buildApp>) {
  return {
    handle: (request: SdkRequest, { abortSignal }: { abortSignal?: AbortSignal } = {}) =>
      new Promise((resolve, reject) => {
        abortSignal?.throwIfAborted();
        const abort = (): void => reject(abortSignal?.reason);
        abortSignal?.addEventListener("abort", abort);
        app
          .inject({ method: "POST", url: "/", headers: request.headers, payload: bodyOf(request) })
          .then(({ statusCode, headers, rawPayload }) =>
            resolve({ response: { statusCode, headers, body: rawPayload } }),
          )
          .catch(reject)
          .finally(() => abortSignal?.removeEventListener("abort", abort));
      }),
  };
}
