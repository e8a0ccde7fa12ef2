import type { OutgoingDetail, OutgoingType, Subject } from "../../../events/outgoing.js";
import { getCondition } from "../../resource/conditions.js";
import { isInGrace } from "../../resource/grace.js";
import { equal, hash, valueAt } from "../../resource/json.js";
import { hasStatus, type Kind } from "../../resource/kind.js";
import { truncate } from "../../resource/text.js";
import { isDeleting, type Resource, refOf } from "../../resource/types.js";
import { type EngineState, LEVEL, type Level, type Outbox, type OutboxEntry } from "../engine-state.js";
import { followsContent } from "../index/index-keys.js";
import { type Address, queueOf, seniority, textOf } from "../keys.js";

/** What can be subscribed to, beside index keys. */
export const topic = {
  resource: (address: Address): string => `name:${textOf(address)}`,
  kind: (kind: string): string => `kind:${kind}`,
  /** A resource let go of a claim. */
  claims: (address: Address): string => `claims:${textOf(address)}`,
  /** The line of those who wait to have a claim to themselves, by the hash of its name. */
  line: (claim: string): string => `line:${claim}`,
};

/** Whether a topic, or the id of a subscription, is that of a line. */
export function isLine(name: string): boolean {
  return name.startsWith(topic.line(""));
}

/** One side of a write: the document, if it is live, and its index entries. */
export interface Side {
  doc: Resource | undefined;
  entries: EngineState["entries"];
}

/** What must be told and cleaned up after a document or its index entries changed. */
export function outboxFor(kind: Kind, address: Address, before: Side, after: Side): OutboxEntry[] {
  const subject = before.doc ?? after.doc;
  if (subject === undefined) return [];
  const level = levelOf(before.doc, after.doc);
  const changed = level === undefined ? [] : [topic.resource(address), topic.kind(address.kind)];
  const dropped = Object.entries(before.entries).filter(([key, id]) => after.entries[key] !== id);
  const joined: string[] = [];
  for (const [key, id] of Object.entries(after.entries)) {
    if (before.entries[key] !== id) joined.push(key);
    else if (level === LEVEL.deletion || (level !== undefined && followsContent(key))) changed.push(key);
  }
  const senior = seniority(subject);
  const outgoing: OutboxEntry[] = [];
  if (dropped.length > 0) outgoing.push({ do: "unindex", ids: Object.fromEntries(dropped), seniority: senior });
  if (joined.length > 0) outgoing.push({ do: "wake", topics: joined, level: LEVEL.existence, seniority: senior });
  if (level !== undefined) {
    const whom = before.doc ? { topics: changed } : { topics: [topic.kind(address.kind)], created: true as const };
    outgoing.push({ do: "wake", ...whom, level, seniority: senior });
  }
  if (after.doc && hasStatus(kind) && queueOf(address.kind) === "reconcile") {
    outgoing.push(...phaseEvents(before.doc, after.doc));
  }
  if (queueOf(address.kind) === "targets" && isNews(before.doc, after.doc)) outgoing.push({ do: "report" });
  return outgoing;
}

/** What must be given up when a resource is removed, and its views' state after that. */
export function outboxForRemoval(
  kind: Kind,
  address: Address,
  doc: Resource,
  engine: EngineState,
): [OutboxEntry[], EngineState["views"]] {
  const claims = Object.keys(engine.instance.claims ?? {});
  // The whole line is woken, since each in it names as the holder a resource that no longer exists.
  const topics = [topic.claims(address), ...claims.map(topic.line)];
  const released: OutboxEntry[] = [
    { do: "release", claims },
    { do: "wake", topics, level: LEVEL.existence, seniority: "" },
  ];
  const outgoing = claims.length > 0 ? released : [];
  const views: EngineState["views"] = {};
  for (const [view, entry] of Object.entries(engine.views)) {
    const sequence = entry.sequence + 1;
    views[view] = { sequence };
    if (entry.hash !== undefined || entry.pending) outgoing.push({ do: "withdraw", view, sequence });
  }
  if (engine.instance.targets && queueOf(address.kind) === "reconcile") {
    outgoing.push({ do: "forget", parent: { ...refOf(doc), uid: doc.metadata.uid } });
  }
  if (hasStatus(kind) && queueOf(address.kind) === "reconcile") outgoing.push(busEvent("Resource Removed", doc, {}));
  return [outgoing, views];
}

/** Frees a claim that is no longer listed, by the hash of its name, and wakes those who wait for it. */
export function outboxForRelease(address: Address, claim: string): OutboxEntry[] {
  return [
    { do: "release", claims: [claim] },
    { do: "next", lines: [topic.line(claim)] },
    { do: "wake", topics: [topic.claims(address)], level: LEVEL.existence, seniority: "" },
  ];
}

/** A bus event about a resource. */
export function busEvent<T extends Exclude<OutgoingType, "Request Refused">>(
  detailType: T,
  { apiVersion, kind, metadata }: Resource,
  detail: Omit<OutgoingDetail<T>, keyof Subject>,
): OutboxEntry {
  const { namespace, name, uid, generation, resourceVersion } = metadata;
  const subject: Subject = { apiVersion, kind, namespace, name, uid, generation, resourceVersion };
  return { do: "publish", detailType, detail: { ...subject, ...detail } };
}

/** An outbox with entries added by the write `rev`. One that it has already is not added twice, unless it is an event. */
export function withEntries(outbox: Outbox, outgoing: readonly OutboxEntry[], rev: string): Outbox {
  const claims = outgoing.flatMap((entry) => (entry.do === "release" ? entry.claims : []));
  const lines = outgoing.flatMap((entry) => (entry.do === "next" ? entry.lines : []));
  const entries: OutboxEntry[] = outgoing.filter((entry) => entry.do !== "release" && entry.do !== "next");
  if (claims.length > 0) entries.push({ do: "release", claims: [...new Set(claims)] });
  if (lines.length > 0) entries.push({ do: "next", lines: [...new Set(lines)] });
  const next = { ...outbox };
  for (const [index, entry] of entries.entries()) {
    const key = entry.do === "publish" ? `${rev}:${index}` : hash(entry);
    next[entry.do === "report" ? entry.do : `${entry.do}:${key}`] = { ...entry, by: rev };
  }
  return next;
}

/** An outbox without what was delivered. An entry that a later write touched stays. */
export function withoutDelivered(outbox: Outbox, delivered: Outbox): Outbox {
  return Object.fromEntries(Object.entries(outbox).filter(([key, entry]) => delivered[key]?.by !== entry.by));
}

/** Whether a run's parent must hear of a write: its own part of the status changed, or it was removed before its end. */
function isNews(before: Resource | undefined, after: Resource | undefined): boolean {
  const own = (run: Resource | undefined): unknown => ({ ...run?.status, conditions: [], observedGeneration: 0 });
  return after ? !equal(own(before), own(after)) : valueAt(before, ["status", "endedAt"]) === undefined;
}

function levelOf(before: Resource | undefined, after: Resource | undefined): Level | undefined {
  if (before === after) return undefined;
  if (!before) return LEVEL.existence;
  if (!after || isDeleting(before) !== isDeleting(after) || isInGrace(before) !== isInGrace(after))
    return LEVEL.deletion;
  const apartFromStatus = ({ metadata }: Resource): unknown => ({
    ...metadata,
    resourceVersion: "",
    managedFields: [],
  });
  return equal(apartFromStatus(before), apartFromStatus(after)) ? LEVEL.all : LEVEL.spec;
}

function phaseEvents(before: Resource | undefined, after: Resource): OutboxEntry[] {
  const [previousPhase, phase] = [before && phaseOf(before), phaseOf(after)];
  const { status, reason, message = "" } = getCondition(after, "Ready") ?? {};
  const wasReady = before !== undefined && getCondition(before, "Ready")?.status === "True";
  const ready = status === "True";
  if (phase === undefined || (phase === previousPhase && ready === wasReady)) return [];
  const detail = {
    phase: truncate(phase, 128),
    previousPhase: previousPhase && truncate(previousPhase, 128),
    ready,
    reason: reason && truncate(reason, 128),
    message: truncate(message, 512),
  };
  return [busEvent("Resource Phase Changed", after, detail)];
}

function phaseOf(resource: Resource): string | undefined {
  const phase = valueAt(resource, ["status", "phase"]);
  if (typeof phase === "string") return phase;
  const ready = getCondition(resource, "Ready");
  if (ready === undefined) return undefined;
  return isDeleting(resource) ? "Deleting" : ready.status === "True" ? "Ready" : "NotReady";
}
