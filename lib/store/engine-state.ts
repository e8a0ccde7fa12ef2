import type { OutgoingType } from "../../events/outgoing.js";
import type { HistoryAction, HistoryChange } from "../resource/history.js";
import type { JsonObject } from "../resource/json.js";
import type { Metadata, ObjectRef } from "../resource/types.js";
import type { Actor } from "./admission/actor.js";
import type { Mark } from "./history/rows.js";
import type { Address } from "./keys.js";

/** How much of a resource a change touched. A subscriber at one level is woken by that and the lower ones. */
export const LEVEL = { deletion: -1, existence: 0, spec: 1, all: 2 } as const;

/** One of {@link LEVEL}. */
export type Level = (typeof LEVEL)[keyof typeof LEVEL];

/** Wakes the subscribers of some topics. With `after`, those up to that sort key have been woken. */
export interface Wake {
  do: "wake";
  topics: string[];
  level: Level;
  seniority: string;
  after?: string | undefined;
  /** The resource was created, and these are its kind's subscribers. Those of its name follow, if the kind is awaited. */
  created?: true | undefined;
}

/** The rows that an outbox spills into: those of bus events, or of all else. */
export type SpillGroup = "events" | "work";

/** The record of an approval or an action, on its way to the history of the resource that it is about. */
export interface Deed {
  /** Sorts by time. */
  id: string;
  on: Address;
  uid: string;
  actor: Actor;
  action: HistoryAction;
  details: HistoryChange[];
}

/** A deletion that could be taken back when it was made. */
export interface Deletion {
  /** Tells it from a later deletion of the same resource. */
  id: string;
  /** What `status.phase` was before it. */
  phase?: string | undefined;
  /** Its owner deleted it only because it no longer applied it. */
  pruned?: true | undefined;
  /** A teardown has begun, so it is too late. */
  begun?: true | undefined;
}

/** Something that must still be done for a write that has landed. */
export type OutboxEntry =
  | Wake
  /** Wake one subscriber that a fan-out failed to. */
  | { do: "rouse"; subscriber: Address }
  /** Wake the first who stand in each of these lines for a claim. */
  | { do: "next"; lines: string[] }
  | { do: "publish"; detailType: OutgoingType; detail: JsonObject }
  /** Delete the entry with this id under each index key, and wake the key's subscribers. */
  | { do: "unindex"; ids: Record<string, string>; seniority: string }
  /** Free the claims whose names have these hashes. */
  | { do: "release"; claims: string[] }
  /** Deliver the entries that have moved to rows beside the item. */
  | { do: "spilled"; group: SpillGroup }
  | { do: "withdraw"; view: string; sequence: number }
  /** Of a TargetRun: copy its status to its target's row. */
  | { do: "report" }
  /** Of a TargetRun: see that its parent's history has the action that changed it. */
  | { do: "record"; deed: Deed }
  /** Of a removed resource: delete its targets' rows. */
  | { do: "forget"; parent: ObjectRef & { uid: string } };

/** Entries by what they are about. `by` is the revision of the write that last touched one. */
export type Outbox = Record<string, OutboxEntry & { by: string }>;

/** An Event, kept in the item of the resource that it is about, where it costs no write of its own. */
export interface EventRecord {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
  count: number;
  firstAt: number;
  lastAt: number;
}

/** The hot-loop guard's count of recent wake-ups, at one generation. */
export interface Heat {
  level: number;
  at: number;
  generation: number;
  deleting?: true | undefined;
  /** The most things that it has followed in a pass, each of which may wake it in good faith. */
  breadth?: number | undefined;
  /** Passes in a row that were woken and changed no other resource. */
  idle?: number | undefined;
}

/** Names the rows beside an item that list the subscriptions for which it has no room. */
export interface SubscriptionList {
  id: string;
  pages: number;
}

/** How a resource stands toward one release, for its kind's rollout. Only lib/rollouts reads it. */
export interface Standing {
  release: string;
  generation: number;
  /** `stalled`: its controller waits, with no job under way. `failing` is tried again, and `failed` is not. */
  health: "ready" | "working" | "awaitingApproval" | "stalled" | "failing" | "failed" | "unmanaged";
  /** When that began, or when the release reached it if that is later. */
  since: number;
  /** Its failures since it was last Ready. */
  failures?: { count: number; firstAt: number; lastAt: number } | undefined;
  /** The release has been kept from it, and perhaps from an edit of it. */
  held?: "wave" | "edit" | "earlierEdit" | undefined;
  /** The release changes its targets. While none of those attempts has launched, it is `queued`. */
  moved?: true | undefined;
  queued?: true | undefined;
  /** When this or an earlier release last began to change them. */
  movedAt?: number | undefined;
  /** How often its controller has taken Ready away again before it had baked. */
  relapses?: number | undefined;
  /** It stayed Ready on the release for the bake time, so being busy afterwards holds up no wave. */
  proven?: true | undefined;
  /** It stopped being Ready while this or an earlier release was acting on it, and has not been Ready since. */
  blamed?: true | undefined;
  /** It began under this release, and so has it already. */
  isNew?: true | undefined;
  /** It was in trouble that no release had caused, so it takes this one last. */
  late?: true | undefined;
  /** The generation at which it was in trouble when the release came. */
  troubledAt?: number | undefined;
  /** The generation of an edit that was waiting when the release came, for an approval or behind a halt. */
  waitedAt?: number | undefined;
}

/** What passes remember of one uid. Only the lease holder changes it, and it goes with the resource. */
export interface InstanceState {
  /** The hashes of the claims that it holds and of their values. Null is the intent, stored before acquiring. */
  claims?: Record<string, string | null>;
  events?: EventRecord[];
  /** Failed passes in a row. */
  failures?: number;
  lastError?: { message: string; at: number; terminal: boolean; generation: number };
  waitingFor?: ObjectRef[];
  heat?: Heat;
  /** The last generation that became Ready. */
  readyGeneration?: number;
  /** A controller has run on it, so one that goes missing is reported. */
  controlled?: true;
  /** It may have children from `ctx.apply`, so a Ready pass looks for those that it no longer applies. */
  children?: true | undefined;
  /** With `children`: the latest `specHash` that has reached them. */
  appliedSpec?: string | undefined;
  /** The first few of the children that it no longer applies or, once it is deleted, that lack its last edit. */
  droppedChildren?: ObjectRef[] | undefined;
  /** The finalizer that the engine stored, which stays ours if the controller renames its own. */
  finalizer?: string;
  /** A pass did not end in good order, so a write of its own to a target's row may still be on the way. */
  interrupted?: true | undefined;
  /** It came from a backup or another table, and has not been Ready since. */
  restored?: true | undefined;
  /** How many targets it has. Each may wake it several times in good faith. */
  targetCount?: number | undefined;
  standing?: Standing | undefined;
  /** A run's progress, or the sign that a resource has rows of targets. Only lib/targets reads it. */
  targets?: JsonObject;
}

/** The engine's bookkeeping for one name, stored beside the document as one JSON string. */
export interface EngineState {
  /** The id of its index entry under each index key. An entry that is not listed here does not count. */
  entries: Record<string, string>;
  outbox: Outbox;
  /** The lease token that made each of its subscriptions. */
  subscriptions: Record<string, string>;
  subscriptionList?: SubscriptionList | undefined;
  /** Its entry in each view. `hash` is absent once withdrawn; `pending` is set until the view has it. */
  views: Record<string, { sequence: number; hash?: string; pending?: true }>;
  instance: InstanceState;
  /** The due time that the last pass asked for. Any other means that the item has been woken since. */
  timerAt?: number;
  /** When the current generation was written. */
  generationAt?: number;
  /** When the latest request to change it was made, and the events that share that time. */
  request?: { at: number; ids: string[] };
  /** The latest record of the name's history. */
  history?: Mark | undefined;
  /** The ids of the latest deeds that its history has. */
  deeds?: string[] | undefined;
  deletion?: Deletion | undefined;
  /** The uids of the latest holders of the name that were deleted with the wish that their dependents stay. */
  orphaning?: string[] | undefined;
  /** Earlier holders of the name, which a watch must still report as deleted. */
  former?: { metadata: Metadata; removedAt: number }[];
}

/** The state of a name that has never been used. */
export function emptyEngineState(): EngineState {
  return { entries: {}, outbox: {}, subscriptions: {}, views: {}, instance: {} };
}
