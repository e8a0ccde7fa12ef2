import * as z from "zod";
import { compare, equal } from "../resource/json.js";
import type { ManagedFieldsEntry, Resource } from "../resource/types.js";
import { difference, type FieldSet, fromFieldsV1, isEmpty, toFieldsV1, unionOf } from "./field-set.js";

/** An entry of `managedFields`, with its set read. */
export interface Owner extends Omit<ManagedFieldsEntry, "fieldsType" | "fieldsV1"> {
  fields: FieldSet;
}

/** What tells entries apart. */
export type Writer = Pick<Owner, "manager" | "operation" | "subresource">;

const MAX_UPDATERS = 10;
const ANCIENT: Writer = { manager: "ancient-changes", operation: "Update" };

const sentEntries = z.lazy(() =>
  z.array(
    z.object({
      manager: z.string().default(""),
      operation: z.enum(["Apply", "Update"]),
      apiVersion: z.string().min(1),
      time: z.iso.datetime().optional(),
      fieldsType: z.literal("FieldsV1"),
      fieldsV1: z.record(z.string(), z.unknown()).default({}),
      subresource: z.string().optional(),
    }),
  ),
);

/** Whether two entries are those of one writer. */
export function sameWriter(a: Writer, b: Writer): boolean {
  return a.manager === b.manager && a.operation === b.operation && (a.subresource ?? "") === (b.subresource ?? "");
}

/** Reads stored entries. */
export function readOwners(entries: readonly ManagedFieldsEntry[] = []): Owner[] {
  return entries.map(({ fieldsType: _, fieldsV1, ...rest }) => ({ ...rest, fields: fromFieldsV1(fieldsV1 ?? {}) }));
}

/** The owners that an Update starts from: those it sent, none for `[{}]`, and else the stored ones. */
export function startingOwners(live: Resource | undefined, sent: unknown): Owner[] {
  if (equal(sent, [{}])) return [];
  const stored = live?.metadata.managedFields;
  const replacement = sent === undefined || equal(sent, stored) ? [] : readSent(sent);
  return replacement.length > 0 ? replacement : readOwners(stored);
}

/** Like Kubernetes, ignores a list that it cannot read, so that a client that mangles it loses nobody's fields. */
function readSent(sent: unknown): Owner[] {
  try {
    const owners = readOwners(sentEntries.parse(sent));
    const writerOf = ({ manager, operation, subresource }: Owner) =>
      JSON.stringify([manager, operation, subresource ?? ""]);
    return [...new Map(owners.map((owner) => [writerOf(owner), owner])).values()];
  } catch {
    return [];
  }
}

/** The entries to store, in order; undefined if there are none. */
export function writeOwners(owners: readonly Owner[]): ManagedFieldsEntry[] | undefined {
  const entries = owners
    .filter((owner) => !isEmpty(owner.fields))
    .sort(inOrder)
    .map(
      ({ manager, operation, apiVersion, time, fields, subresource }): ManagedFieldsEntry => ({
        manager,
        operation,
        apiVersion,
        ...(time && { time }),
        fieldsType: "FieldsV1",
        fieldsV1: toFieldsV1(fields),
        ...(subresource && { subresource }),
      }),
    );
  return entries.length > 0 ? entries : undefined;
}

/** Takes paths from every owner. Those left with nothing go. */
export function disown(owners: readonly Owner[], paths: FieldSet): Owner[] {
  return owners
    .map((owner) => ({ ...owner, fields: difference(owner.fields, paths) }))
    .filter((owner) => !isEmpty(owner.fields));
}

/** All that these owners own. */
export function ownedBy(owners: readonly Owner[]): FieldSet {
  return unionOf(owners.map((owner) => owner.fields));
}

/** Keeps the Update entries to ten, by merging the oldest into one. */
export function capUpdaters(owners: readonly Owner[]): readonly Owner[] {
  const updaters = owners.filter((owner) => owner.operation === "Update");
  if (updaters.length <= MAX_UPDATERS) return owners;
  const named = updaters.filter((owner) => !sameWriter(owner, ANCIENT)).sort(inOrder);
  const recent = named.slice(1 - MAX_UPDATERS);
  const old = updaters.filter((owner) => !recent.includes(owner)).sort(inOrder);
  const ancient = old.slice(-1).map(({ apiVersion, time }) => ({ ...ANCIENT, apiVersion, time, fields: ownedBy(old) }));
  return [...owners.filter((owner) => owner.operation === "Apply"), ...recent, ...ancient];
}

function inOrder(a: Owner, b: Owner): number {
  return (
    compare(a.operation, b.operation) ||
    compare(a.time ?? "", b.time ?? "") ||
    compare(a.manager, b.manager) ||
    compare(a.subresource ?? "", b.subresource ?? "")
  );
}
