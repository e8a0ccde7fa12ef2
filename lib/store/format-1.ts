import { hash } from "../resource/json.js";
import {
  type EngineState,
  type InstanceState,
  LEVEL,
  type Outbox,
  type OutboxEntry,
  type Wake,
} from "./engine-state.js";
import { entryPartition } from "./index/index-keys.js";
import type { Item, Key } from "./table.js";

/** The attributes of a format 1 item that its next write removes. */
export const FORMAT_1_LEFTOVERS = { books: undefined };

type Entry1 =
  | (Omit<Wake, "topics"> & { topic: string })
  | { do: "delete"; key: Key }
  | { do: "release"; claim: string }
  | Extract<OutboxEntry, { do: "publish" | "withdraw" }>;

type State1 = Omit<Partial<EngineState>, "outbox"> & {
  outbox?: Record<string, Entry1 & { by: string }>;
  life?: Omit<InstanceState, "claims"> & { claims?: [name: string, value: string | null][] };
};

/** The engine's state in an item of format 1, as the current format has it. */
export function engineStateOfFormat1(item: Item): Partial<EngineState> {
  const { life: { claims, ...life } = {}, outbox: entries = {}, ...rest } = JSON.parse(String(item.books)) as State1;
  const instance: InstanceState = { ...life, children: life.controlled };
  if (claims)
    instance.claims = Object.fromEntries(claims.map(([name, to]) => [hash(name), to === null ? to : hash(to)]));
  const outbox: Outbox = {};
  for (const [key, entry] of Object.entries(entries)) outbox[key] = { ...entryOf(entry), by: entry.by };
  return { ...rest, outbox, instance };
}

function entryOf(entry: Entry1): OutboxEntry {
  switch (entry.do) {
    case "wake": {
      // Format 1 does not tell a deletion from a creation.
      const level = entry.level === LEVEL.existence ? LEVEL.deletion : entry.level;
      return { do: "wake", topics: [entry.topic], level, seniority: entry.seniority };
    }
    case "release":
      return { do: "release", claims: [hash(entry.claim)] };
    case "delete": {
      const { pk, sk } = entry.key;
      const cut = sk.lastIndexOf("#");
      const ids = { [pk.slice(entryPartition("").length)]: sk.slice(cut + 1) };
      return { do: "unindex", ids, seniority: sk.slice(0, cut) };
    }
    default:
      return entry;
  }
}
