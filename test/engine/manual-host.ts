import { setImmediate as tick } from "node:timers/promises";
import type { QueueMessage } from "../../events/queue.js";
import type { Config } from "../../lib/contract/controller.js";
import { createPlane } from "../../lib/engine/plane.js";
import { handleBatch } from "../../lib/engine/queue/batch.js";
import type { Runtime } from "../../lib/engine/runtime.js";
import { MemoryTable } from "../../lib/store/memory-table.js";
import { DEFAULT_TIMING, systemClock } from "../../lib/store/ports.js";
import { createTestPlane } from "../../lib/testing/index.js";

/** A plane whose clock and queue a test works by hand. The queue is first in, first out, and drops delayed messages. */
export async function manualHost(config: Config, resources: { kind: object; names: string[]; body?: object }[]) {
  const seeded = createTestPlane(config);
  for (const { kind, names, body = { spec: {} } } of resources)
    for (const name of names) await seeded.apply(kind, { metadata: { name }, ...body });
  const table = new MemoryTable();
  for (const { pk, sk, ...set } of seeded.simulation.memory.items()) await table.update({ pk, sk }, { set });

  const host = {
    table,
    now: seeded.now(),
    queue: [] as QueueMessage[],
    /** Every message that was ever sent. */
    sent: [] as QueueMessage[],
    logs: [] as Record<string, unknown>[],
    metrics: [] as string[],
    running: 0,
    /** Delivers batches to at most `slots` invocations at once, until there is nothing to deliver or no slot. */
    async deliver(slots: number, batchSize = 10): Promise<void> {
      for (await tick(); host.queue.length > 0 && host.running < slots; await tick()) {
        const Records = host.queue.splice(0, batchSize).map((m, i) => ({ messageId: `${i}`, body: JSON.stringify(m) }));
        host.running++;
        void handleBatch(plane, "reconcile", { Records }, slots).finally(() => host.running--);
      }
    },
  };
  const runtime: Runtime = {
    ...seeded.plane.runtime,
    table,
    timing: DEFAULT_TIMING,
    clock: {
      ...systemClock,
      now: () => host.now,
      sleep: async (ms) => {
        host.now += ms;
      },
      timer: () => () => {},
    },
    bus: { publish: async () => {} },
    queues: {
      async send(_, messages) {
        host.sent.push(...messages.map(({ body }) => body));
        host.queue.push(...messages.filter(({ delaySeconds }) => !delaySeconds).map(({ body }) => body));
      },
      deadLetter: async () => {},
    },
    telemetry: {
      log: (_, message, fields) => void host.logs.push({ ...fields, message }),
      metric: (name) => void host.metrics.push(name),
    },
  };
  const plane = createPlane(config, runtime);
  return Object.assign(host, { plane });
}

export const namesOf = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, i) => `${prefix}${String(i).padStart(3, "0")}`);
