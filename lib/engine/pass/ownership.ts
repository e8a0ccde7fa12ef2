import { canOwn } from "../../resource/core-kinds.js";
import { hasCode } from "../../resource/errors.js";
import { FOREGROUND_FINALIZER } from "../../resource/finalizers.js";
import { equal } from "../../resource/json.js";
import { type Kind, kindId } from "../../resource/kind.js";
import { isDeleting, type OwnerReference, type Resource } from "../../resource/types.js";
import { ENGINE_MANAGER } from "../../store/admission/size.js";
import { isTearingDown } from "../../store/admission/undelete.js";
import { wakeItems } from "../../store/items.js";
import { type Address, addressOf } from "../../store/keys.js";
import type { LeasedItem } from "../../store/lease/lease.js";
import { liveDoc } from "../../store/stored.js";
import { isRun, type Run, TargetRun } from "../../targets/index.js";
import type { Plane } from "../plane.js";
import type { Pass } from "./context.js";
import { recordEvent } from "./event-ring.js";

/** How an owner stands toward a dependent. */
export interface Owner {
  /**
   * `unknown`: it cannot be looked up, and counts as present. `waiting`: it has been deleted, and goes after its
   * dependents. `orphaning`: it was deleted, and its dependents are to stay.
   */
  state: "present" | "unknown" | "waiting" | "orphaning" | "gone";
  doc?: Resource | undefined;
}

/** Looks up the owner that a dependent names. `follow` is called before the read. */
export async function ownerOf(
  { registry, store }: Plane,
  dependent: Resource,
  reference: OwnerReference,
  follow?: (address: Address) => Promise<void>,
): Promise<Owner> {
  const { namespace } = dependent.metadata;
  const kind = registry.kind(kindId(reference));
  if (kind === undefined || !canOwn(kind, namespace !== undefined)) return { state: "unknown" };
  const address = addressOf(kind, { name: reference.name, namespace });
  await follow?.(address);
  const stored = await store.inspect(kind, address);
  const doc = liveDoc(stored)?.metadata.uid === reference.uid ? stored?.doc : undefined;
  // A run is the engine's record of its parent's target, and goes only after that.
  if (kindId(dependent) === kindId(TargetRun)) return { state: doc ? "present" : "gone", doc };
  if (stored?.engine.orphaning?.includes(reference.uid)) return { state: "orphaning", doc };
  if (!stored || !doc) return { state: "gone" };
  const waiting = isDeleting(doc) && doc.metadata.finalizers?.includes(FOREGROUND_FINALIZER) && isTearingDown(stored);
  return { state: waiting ? "waiting" : "present", doc };
}

/**
 * Takes an owner out of a dependent's `ownerReferences`, along with those that have gone, which would have it
 * collected.
 */
export async function disown(plane: Plane, kind: Kind, dependent: Resource, uid: string): Promise<void> {
  const dropped = new Set([uid]);
  for (const other of dependent.metadata.ownerReferences ?? [])
    if (other.uid !== uid && (await ownerOf(plane, dependent, other)).state === "gone") dropped.add(other.uid);
  const change = ({ metadata, ...body }: Resource): unknown => {
    const ownerReferences = metadata.ownerReferences?.filter((one) => !dropped.has(one.uid));
    return { ...body, metadata: { ...metadata, ownerReferences } };
  };
  await plane.store.patch(kind, dependent.metadata, change, { manager: ENGINE_MANAGER }).catch((error: unknown) => {
    if (!hasCode(error, 404)) throw error;
  });
}

/**
 * Garbage collection. A dependent follows its owners, rather than an owner listing its dependents, so one that
 * is created after its owner has gone is collected too. True if the resource has changed, and the pass must end.
 */
export async function collectIfOrphaned({ plane, leased, resource, reader }: Pass): Promise<boolean> {
  const owners = resource.metadata.ownerReferences ?? [];
  if (isRun(resource) && !mayBeOrphaned(resource, leased)) return false;
  let waiting: Address | undefined;
  for (const owner of owners) {
    let at: Address | undefined;
    const { state, doc } = await ownerOf(plane, resource, owner, async (address) => {
      at = address;
      // A parent's removal deletes the runs that its rows list.
      if (!isRun(resource)) await reader.follow(address, "deletion");
    });
    if (state === "waiting") waiting = at;
    else if (state === "orphaning" && !doc) {
      // It was made too late for its owner to find it.
      await disown(plane, leased.kind, resource, owner.uid);
      return true;
    } else if (state !== "gone") return false;
  }
  if (waiting) await wakeItems(leased.backend, [waiting]);
  if (waiting || owners.length === 0) return false;
  // Its owners may have been taken away since the pass began.
  if (!equal(owners, leased.stored.doc.metadata.ownerReferences)) return true;
  const { uid, resourceVersion } = leased.stored.doc.metadata;
  try {
    await plane.store.delete(leased.kind, leased.address, { uid, resourceVersion });
    return true;
  } catch (error) {
    if (hasCode(error, 409)) return true;
    if (!hasCode(error, 403)) throw error;
    if (leased.instance.events?.at(-1)?.reason !== "Protected") {
      recordEvent(
        leased.instance,
        "Warning",
        "Protected",
        `its owner is gone, but ${error.message}`,
        plane.runtime.clock.now(),
      );
    }
    return false;
  }
}

/** A run that is about to launch reads its parent for its permit, and one that polls is listed in a row. */
function mayBeOrphaned({ spec, status }: Run, { woken }: LeasedItem): boolean {
  return status?.phase === undefined ? spec.stop !== undefined : woken || status.phase !== "Running";
}
