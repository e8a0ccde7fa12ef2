// Run as a process: Lambda's runtime, given a batch in which two controllers leave errors that nothing handles.
import { setTimeout as sleep } from "node:timers/promises";
import { flushing } from "../../lib/aws/runtime.js";
import { handleBatch } from "../../lib/engine/queue/batch.js";
import { ConfigMap, defineController } from "../../lib/index.js";
import { manualHost } from "../engine/manual-host.js";

const names = ["rejects", "throws", "healthy"];
const controller = defineController(ConfigMap, {
  secrets: ["TOKEN"],
  async reconcile({ metadata: { name } }, ctx) {
    const token = (await ctx.secret("TOKEN")).value;
    if (name === "rejects") void Promise.reject(new Error(`nobody awaited ${token}`));
    if (name === "throws") setTimeout(() => JSON.parse(token));
    await sleep(50);
  },
});
const host = await manualHost({ controllers: [controller], secrets: { TOKEN: "madeup-token" } }, [
  { kind: ConfigMap, names, body: {} },
]);
const { runtime } = host.plane;
const handler = flushing({ ...runtime, telemetry: { ...runtime.telemetry, flush() {}, prepare() {} } }, (event) =>
  handleBatch(host.plane, "reconcile", event),
);

for (const event of ["unhandledRejection", "uncaughtException"]) process.on(event, () => process.exit(128));
const hintFor = (name: string) => JSON.stringify({ kind: "ConfigMap", namespace: "default", name });
await handler({ Records: names.map((name) => ({ messageId: name, body: hintFor(name) })) });
console.log(JSON.stringify(host.logs));
