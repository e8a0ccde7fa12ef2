// Writes the file for the current format, which must not exist yet: npx tsx test/store/formats/record.ts
import { readFileSync, writeFileSync } from "node:fs";
import { parseAllDocuments } from "yaml";
import { ConfigMap } from "../../../lib/index.js";
import { FORMAT } from "../../../lib/store/stored.js";
import { member, node, range } from "../../support/pods.js";
import { createWorld, Order } from "./world.js";

const { plane, cluster, jobs, saveOutside } = createWorld(FORMAT);
const order = (name, seat) => plane.apply(Order, { metadata: { name }, spec: { seat } });

// Settled: every built-in controller, a held claim and its waiter.
for (const rank of range(0, 15)) {
  cluster.objects.put(node(`node-${rank}`));
  cluster.objects.put(member(rank, `node-${rank}`));
}
for (const example of ["network", "edge", "fly", "training"]) {
  const text = readFileSync(new URL(`../../../docs/examples/${example}.yaml`, import.meta.url), "utf8");
  for (const document of parseAllDocuments(text)) await plane.apply(document.toJS());
}
await plane.apply({
  apiVersion: "operator.tigera.io/v1",
  kind: "Installation",
  metadata: { name: "default" },
  spec: {},
});
await order("holder", "1a");
await plane.advance(120);
await order("waiter", "1a");
await plane.apply(ConfigMap, { metadata: { name: "removed" }, data: {} });
await plane.delete(ConfigMap, "removed");

// Under way: a running job, a launch whose pass died before storing its id, and a run that waits for the cap.
jobs.running = true;
await order("running", "2a");
await plane.advance(5);
const launched = jobs.tokens.length;
plane.intercept(({ actor }) =>
  jobs.tokens.length > launched && /^target.*interrupted/.test(actor) ? "crash-before" : undefined,
);
await order("interrupted", "3a");
await plane.advance(5);
await order("queued", "4a");
await plane.advance(5);

// A write that no pass has seen.
await plane.patch(plane.plane.registry.kind("Service.levelset.dev"), "api", { spec: { urls: ["http://moved.test"] } });

const resources = (await Promise.all(plane.plane.registry.kinds.map((kind) => plane.list(kind)))).flat();
const lines = [
  { now: plane.now(), outside: saveOutside() },
  ...resources.map((resource) => ({ resource })),
  ...plane.simulation.memory.items().map((item) => ({ item })),
];
writeFileSync(new URL(`${FORMAT}.jsonl`, import.meta.url), lines.map((line) => `${JSON.stringify(line)}\n`).join(""), {
  flag: "wx",
});
