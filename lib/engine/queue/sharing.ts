import type { Outgoing, QueueName } from "../../store/ports.js";
import type { Key, Range } from "../../store/table.js";
import type { BusEvent, Runtime } from "../runtime.js";

/** How long events wait for those of the batch's other passes. */
const GATHER_MS = 10;

/** Callers who share one request. */
interface Group<Part, Reply> {
  parts: [Part, ...Part[]];
  reply: Promise<Reply>;
  sent: boolean;
}

/**
 * A runtime for the passes of one batch, which often read the same things, and whose hints and events fit one request.
 * No caller is given the reply to a request that was sent before it asked, so reads stay consistent.
 */
export function sharingRequests(runtime: Runtime): Runtime {
  const { table, queues, bus, clock } = runtime;
  const get = shared(([key]: [Key, ...Key[]]) => table.get(key));
  const query = shared<[string, Range?], Awaited<ReturnType<typeof table.query>>>(([args]) => table.query(...args));
  const send = shared<[QueueName, readonly Outgoing[]], void>((parts) =>
    queues.send(
      parts[0][0],
      parts.flatMap(([, messages]) => messages),
    ),
  );
  const publish = shared<readonly BusEvent[], void>(
    (parts) => bus.publish(parts.flat()),
    () => clock.sleep(GATHER_MS),
  );
  return {
    ...runtime,
    table: {
      get: (key) => get(JSON.stringify([key.pk, key.sk]), key).then((item) => item && { ...item }),
      query: (...args) =>
        query(JSON.stringify(args), args).then((page) => ({ ...page, items: page.items.map((item) => ({ ...item })) })),
      update: (...args) => table.update(...args),
      delete: (...args) => table.delete(...args),
      due: (...args) => table.due(...args),
      changed: (...args) => table.changed(...args),
    },
    queues: {
      send: (queue, messages) => send(queue, [queue, messages]),
      deadLetter: (...args) => queues.deadLetter(...args),
    },
    bus: { publish: (events) => publish("", events) },
  };
}

/** Sends one request of each name at a time. Those who ask while one is on its way go together in the next. */
function shared<Part, Reply>(
  request: (parts: [Part, ...Part[]]) => Promise<Reply>,
  gather?: () => Promise<void>,
): (name: string, part: Part) => Promise<Reply> {
  const latest = new Map<string, Group<Part, Reply>>();
  return (name, part) => {
    const before = latest.get(name);
    if (before && !before.sent) {
      before.parts.push(part);
      return before.reply;
    }
    const send = (): Promise<Reply> => {
      group.sent = true;
      return request(group.parts).finally(() => latest.get(name) === group && latest.delete(name));
    };
    const reply = Promise.allSettled([before?.reply, gather?.()]).then(send);
    const group: Group<Part, Reply> = { parts: [part], reply, sent: false };
    latest.set(name, group);
    return reply;
  };
}
