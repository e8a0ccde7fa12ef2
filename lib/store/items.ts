import { type Backoff, backoffMs } from "../resource/backoff.js";
import { ApiError } from "../resource/errors.js";
import { ORPHAN_FINALIZER } from "../resource/finalizers.js";
import { bytesOf, equal, valueAt } from "../resource/json.js";
import type { Kind } from "../resource/kind.js";
import type { Resource } from "../resource/types.js";
import { isDeleting } from "../resource/types.js";
import { checkReferences, planEntries } from "./admission/entries.js";
import { type Deletion, type EngineState, emptyEngineState, LEVEL, type OutboxEntry } from "./engine-state.js";
import { FORMAT_1_LEFTOVERS } from "./format-1.js";
import { type Author, recordFor } from "./history/record.js";
import type { Home } from "./home.js";
import { entryKey } from "./index/index-keys.js";
import { type Address, isAddressable, itemKey, queueOf, shardOf, textOf } from "./keys.js";
import { outboxFor, outboxForRemoval } from "./outbox/outbox.js";
import { outboxAfter } from "./outbox/spill.js";
import type { Clock, Queues, Timing } from "./ports.js";
import { decode, FORMAT, leaseOf, liveDoc, type Stored } from "./stored.js";
import { type Check, type Item, is, type Table, type Update } from "./table.js";
import { stepsOf } from "./upgrade.js";

const ATTEMPTS = 40;
const CONFLICT: Backoff = { firstMs: 20, longestMs: 500, jitter: 1 };

/** The room for earlier holders of a name. The newest are kept. */
const FORMER_BYTES = 2560;

/** How many holders of a name are remembered to have orphaned their dependents. */
const ORPHANING = 3;

/** What the config says of its kinds. */
export interface KindFacts {
  /** Whether a controller runs on this resource. */
  isControlled(kind: Kind, doc: Resource): boolean;
  /** The finalizer of the controller that runs on this resource, if one does. */
  finalizerOf(kind: Kind, doc: Resource): string | undefined;
  /** The annotations that switch something on for this kind: its own, and its controller's. */
  flagsOf(kind: Kind): readonly string[];
  /** The `deletionGraceSeconds` of the kind's controller; undefined if it has none. */
  graceOf(kind: Kind): number | undefined;
  /** Whether other resources can hold back the teardown of this kind's. */
  isReferenced(kind: Kind): boolean;
}

/** What the store runs on. */
export interface Backend {
  table: Table;
  home?: Home | undefined;
  queues: Queues;
  clock: Clock;
  timing: Timing;
  /** The kind with this id, if the plane serves it. */
  kindOf(id: string): Kind | undefined;
  kinds: KindFacts;
  /** Hears of a failure that loses nothing, such as a hint that could not be sent. */
  warn(message: string, error: unknown): void;
}

/** One conditional write to a resource's item. */
export interface Change {
  /** The new document, if it changes. */
  doc?: Resource | undefined;
  /** Turns the item into a tombstone. */
  remove?: boolean | undefined;
  /** Whom history names for it. Without one it has no record, so it must leave the content alone. */
  author?: Author | undefined;
  /** If it is a deletion: it is made only because the resource's owner no longer applies it. */
  pruned?: true | undefined;
  engine?: Partial<EngineState> | undefined;
  outgoing?: readonly OutboxEntry[] | undefined;
  /** Other attributes to set, and a condition beyond the item being as it was read. */
  update?: Update | undefined;
}

/** The item after a write, or as someone else left it. */
export type Written = { landed: true; stored: Stored } | { landed: false; stored: Stored | undefined };

/** Reads a resource's item, tombstone or not. */
export async function readItem(backend: Backend, address: Address): Promise<Stored | undefined> {
  const item = isAddressable(address) ? await backend.table.get(itemKey(address)) : undefined;
  return item && decode(item, backend.kindOf(address.kind));
}

/** Pauses, for a growing random time, before another try at a contended write. Throws once the tries are spent. */
export async function backOffOnConflict({ clock }: Backend, subject: string, attempt: number): Promise<void> {
  if (attempt >= ATTEMPTS) {
    throw new ApiError(429, "TooManyRequests", `"${subject}" is being written by too many clients at once; try again`);
  }
  if (attempt > 1) await clock.sleep(backoffMs(CONFLICT, attempt, 1 - clock.random()));
}

/** Refuses what {@link writeItem} would refuse of a document's labels, references and index values. */
export async function checkEntries(
  backend: Backend,
  kind: Kind,
  before: Stored | undefined,
  doc: Resource,
): Promise<void> {
  const read = readerOf(backend);
  await checkReferences(kind, doc.metadata.name, await planEntries(backend, kind, before, doc, read), read);
}

/**
 * Writes an item on condition that it is still as `before`. New index entries go first, and what must be
 * told to others goes into the outbox in the same write.
 */
export async function writeItem(
  backend: Backend,
  kind: Kind,
  address: Address,
  before: Stored | undefined,
  change: Change,
): Promise<Written> {
  const now = backend.clock.now();
  const rev = token(backend.clock);
  const old = { doc: liveDoc(before), entries: before?.engine.entries ?? {} };
  const doc = change.doc && withVersion(change.doc, before, now);
  const live = change.remove ? undefined : (doc ?? old.doc);
  const entries = live ? await writeEntries(backend, kind, address, before, live) : {};

  const engine: EngineState = { ...(before?.engine ?? emptyEngineState()), ...change.engine, entries };
  const last = doc ?? before?.doc;
  if (change.author && last)
    engine.history = await recordFor(backend, kind, address, before, { doc: last, removed: !live }, change.author);
  engine.deletion = live && deletionAfter(address, old.doc, live, engine.deletion, { id: rev, pruned: change.pruned });
  if (live) engine.orphaning = orphaningAfter(engine.orphaning, live);
  const all = outboxFor(kind, address, old, { doc: live, entries });
  const outgoing = all.filter((entry) => !before?.unwatched || entry.do !== "wake" || entry.level <= LEVEL.existence);
  const when: Check[] = [is.still("rev", before?.rev), ...(change.update?.when ? [change.update.when] : [])];
  if (outgoing.length < all.length) when.push(is.present("unwatched"));
  if (change.remove && old.doc && doc) {
    const [released, views] = outboxForRemoval(kind, address, doc, engine);
    outgoing.push(...released);
    Object.assign(engine, { views, instance: {} });
  }
  const write = { address, rev, version: before?.doc.metadata.resourceVersion ?? "0" };
  engine.outbox = await outboxAfter(backend.table, write, engine.outbox, outgoing, change.outgoing ?? []);
  if (live && live.metadata.generation !== old.doc?.metadata.generation) engine.generationAt = now;
  engine.former = formerHolders(before, doc, now - backend.timing.tombstoneMs);

  const set: Update["set"] = {
    ...change.update?.set,
    ...FORMAT_1_LEFTOVERS,
    format: FORMAT,
    rev,
    engine: JSON.stringify(engine),
  };
  // Only what a watch tells moves the item in the index of changes, so a pass that finds nothing new pays nothing for it.
  if (doc || before?.changedAt === undefined || !equal(before.engine.instance.events, engine.instance.events))
    set.changedAt = nextVersion(before, now);
  if (doc) {
    const steps = old.doc && before ? before.steps : stepsOf(kind);
    set.doc = JSON.stringify(doc);
    set.version = Number(doc.metadata.resourceVersion);
    set.steps = steps.length > 0 ? JSON.stringify(steps) : undefined;
    set.removedAt = live ? undefined : now;
  }
  // A controller follows what it creates.
  if (live && !old.doc) set.unwatched = change.author?.actor.type === "controller" ? undefined : 1;
  let failure: { error: unknown } | undefined;
  const item = await backend.table
    .update(itemKey(address), { set, add: change.update?.add, when: is.all(...when) })
    .catch((error: unknown) => {
      failure = { error };
    });
  const stored = item ? decode(item, kind) : await readItem(backend, address);
  // The revision tells whether a write whose reply was lost has landed.
  if (stored?.rev === rev) return { landed: true, stored };
  if (failure) throw failure.error;
  if (live) await dropEntries(backend, live, entries, old.entries, stored?.engine.entries);
  return { landed: false, stored };
}

/** The attributes that make an item due now. */
export function dueNow(address: Address, now: number): Required<Pick<Update, "set" | "add">> {
  return { set: { dueAt: now, dueShard: shardOf(address) }, add: { wake: 1 } };
}

/**
 * Makes items due, and returns each as it then is; undefined where it is absent or in a newer format.
 *
 * @param toHint Collects those that need a hint, for a caller that sends many at once.
 */
export async function wakeItems(
  backend: Backend,
  addresses: readonly Address[],
  toHint?: Address[],
): Promise<(Item | undefined)[]> {
  const items = await Promise.all(
    addresses.map((address) =>
      backend.table.update(itemKey(address), {
        ...dueNow(address, backend.clock.now()),
        when: is.atMost("format", FORMAT),
      }),
    ),
  );
  const idle = addresses.filter((_, i) => items[i] && !isLeased(backend, leaseOf(items[i])));
  if (toHint) toHint.push(...idle);
  else await hint(backend, idle);
  return items;
}

/** Whether a pass is under way. If so it sends the next hint itself, when it finds the wake counter moved. */
export function isLeased({ clock }: Backend, lease: Stored["lease"]): boolean {
  return lease !== undefined && lease.until > clock.now();
}

/** Tells the queues that items are due at `at`, or now. A failure only leaves them to the sweep. */
export async function hint(backend: Backend, addresses: readonly Address[], at?: number): Promise<void> {
  const delaySeconds = at === undefined ? 0 : Math.max(0, Math.ceil((at - backend.clock.now()) / 1000));
  for (const queue of new Set(addresses.map(({ kind }) => queueOf(kind)))) {
    const messages = addresses
      .filter(({ kind }) => queueOf(kind) === queue)
      .map((address) => ({ body: { ...address, at }, delaySeconds }));
    await backend.queues.send(queue, messages).catch((error) => backend.warn("a hint was left to the sweep", error));
  }
}

/** A short random token. */
export function token(clock: Clock): string {
  const hex = clock.uuid().replaceAll("-", "");
  return hex.slice(0, 8) + hex.slice(-8);
}

function withVersion(doc: Resource, before: Stored | undefined, now: number): Resource {
  return { ...doc, metadata: { ...doc.metadata, resourceVersion: String(nextVersion(before, now)) } };
}

function nextVersion(before: Stored | undefined, now: number): number {
  const latest = Math.max(Number(before?.doc.metadata.resourceVersion ?? 0), before?.changedAt ?? 0);
  return Math.max(latest + 1, Math.floor(now * 1000));
}

/**
 * The state of a resource's deletion after a write. Whoever removes a finalizer has done its part of the teardown.
 * A TargetRun has none, since deleting one cancels its job at once.
 */
function deletionAfter(
  address: Address,
  before: Resource | undefined,
  after: Resource,
  deletion: EngineState["deletion"],
  fresh: Deletion,
): EngineState["deletion"] {
  if (!before || !isDeleting(after) || queueOf(address.kind) === "targets") return undefined;
  const phase = valueAt(before, ["status", "phase"]);
  if (!isDeleting(before))
    return { ...fresh, phase: typeof phase === "string" && phase.length <= 128 ? phase : undefined };
  const finished = before.metadata.finalizers?.some((one) => !after.metadata.finalizers?.includes(one));
  return deletion && finished ? { ...deletion, begun: true } : deletion;
}

/** The wish to orphan outlives its finalizer and the resource, for a dependent that is made at the last moment. */
function orphaningAfter(before: string[] = [], doc: Resource): string[] | undefined {
  const { uid, finalizers } = doc.metadata;
  const wished = isDeleting(doc) && (before.includes(uid) || finalizers?.includes(ORPHAN_FINALIZER));
  const uids = [...before.filter((one) => one !== uid), ...(wished ? [uid] : [])].slice(-ORPHANING);
  return uids.length > 0 ? uids : undefined;
}

/** The earlier holders of a name, each with no more than a watch needs in order to report its deletion. */
function formerHolders(before: Stored | undefined, doc: Resource | undefined, since: number): EngineState["former"] {
  const all = (before?.engine.former ?? []).filter(({ removedAt }) => removedAt > since);
  // A tombstone's document gives way to a new resource, or to the placeholder of a second request to delete it.
  if (doc && before?.removedAt !== undefined && before.doc.metadata.uid !== "") {
    all.push({ metadata: before.doc.metadata, removedAt: before.removedAt });
  }
  const former = all.map(({ metadata, removedAt }) => {
    const { name, namespace, uid, generation, resourceVersion, creationTimestamp, labels } = metadata;
    const identity = { name, namespace, uid, generation, resourceVersion, creationTimestamp };
    return { metadata: bytesOf(labels) <= FORMER_BYTES / 4 ? { ...identity, labels } : identity, removedAt };
  });
  while (bytesOf(former) > FORMER_BYTES) former.shift();
  return former.length > 0 ? former : undefined;
}

function readerOf(backend: Backend): (address: Address) => Promise<Resource | undefined> {
  return async (address) => liveDoc(await readItem(backend, address));
}

/** Writes the entries that a document lacks, and returns all that it should list. */
async function writeEntries(
  backend: Backend,
  kind: Kind,
  address: Address,
  before: Stored | undefined,
  doc: Resource,
): Promise<EngineState["entries"]> {
  const read = readerOf(backend);
  const listed = before?.engine.entries ?? {};
  const plan = await planEntries(backend, kind, before, doc, read);
  // An id only has to tell apart the writes of one resource under one key.
  const entries = Object.fromEntries(plan.keys.map((key) => [key, listed[key] ?? token(backend.clock).slice(0, 8)]));
  const set = { address: textOf(address), at: backend.clock.now() };
  const added = Object.entries(entries).filter(([key]) => listed[key] === undefined);
  await Promise.all(added.map(([key, id]) => backend.table.update(entryKey(key, doc, id), { set })));
  // The entry is written before this check: either the deletion gate sees the entry, or we see the deletion.
  await checkReferences(kind, address.name, plan, read).catch(async (error: unknown) => {
    if (error instanceof ApiError) await dropEntries(backend, doc, entries, listed);
    throw error;
  });
  return entries;
}

/** Deletes the entries of a write that will never land, except those that an item lists. */
async function dropEntries(
  { table }: Backend,
  doc: Resource,
  entries: EngineState["entries"],
  ...listed: (EngineState["entries"] | undefined)[]
): Promise<void> {
  const unused = Object.entries(entries).filter(([name, id]) => listed.every((list) => list?.[name] !== id));
  await Promise.all(unused.map(([name, id]) => table.delete(entryKey(name, doc, id))));
}
