// The body of dynalite's thread.
import { EventEmitter } from "node:events";
import { createRequire } from "node:module";
import { parentPort, workerData } from "node:worker_threads";
import { inBatches } from "./batches.js";
import { patchDynalite } from "./patches.js";
import type { Reply, Sent, ThreadData } from "./thread.js";

const { from, path } = workerData as ThreadData;
const load = createRequire(createRequire(from).resolve("dynalite"));
patchDynalite(load);
const dynalite = load("./index.js") as (options: object) => import("node:http").Server;
const server = dynalite({ path, createTableMs: 0, deleteTableMs: 0 });

/** dynalite wants these, and does not check them. */
const SIGNATURE = { authorization: "AWS4-HMAC-SHA256 Credential=a, SignedHeaders=b, Signature=c", "x-amz-date": "d" };

const reply = inBatches<Reply>((replies) => parentPort?.postMessage(replies));

/**
 * How many requests dynalite is given at once. It answers those all together, so with no limit the two threads would
 * take turns with one great batch, and each would be idle while the other worked.
 */
const AT_ONCE = 12;
const waiting: Sent[] = [];
let serving = 0;

parentPort?.on("message", (batch: Sent[]) => {
  for (const sent of batch) waiting.push(sent);
  serveWaiting();
});

function serveWaiting(): void {
  for (const sent of waiting.splice(0, AT_ONCE - serving)) serve(sent);
}

function serve({ id, target, body }: Sent): void {
  const headers = { ...SIGNATURE, "content-type": "application/x-amz-json-1.0", "x-amz-target": target };
  const request = Object.assign(new EventEmitter(), { method: "POST", url: "/", headers });
  const response = {
    statusCode: 200,
    setHeader: () => undefined,
    end(text = "") {
      reply({ id, statusCode: response.statusCode, body: text });
      serving--;
      queueMicrotask(serveWaiting);
    },
  };
  serving++;
  server.emit("request", request, response);
  request.emit("data", body);
  request.emit("end");
}
