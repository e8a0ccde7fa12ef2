import type { Controller } from "../contract/controller.js";
import { checkRollout } from "../contract/rollout.js";
import { isFlagged, PAUSED } from "../resource/annotations.js";
import { getCondition } from "../resource/conditions.js";
import { truncate } from "../resource/text.js";
import { isDeleting } from "../resource/types.js";
import type { Standing } from "../store/engine-state.js";
import { type Address, seniority } from "../store/keys.js";
import { scanKind } from "../store/listing.js";
import type { Store } from "../store/store.js";
import { type Stored, UnreadableError } from "../store/stored.js";
import { type RolloutStatus, readRollout } from "./kind.js";
import { isIntact, isTroubled, standingToward } from "./standing.js";
import { assignWaves, type Placed, ruleOf, type Witness } from "./waves.js";

/** The most resources in hand at once, while a kind is read. */
const PAGE = 500;

/** What a rollout knows of one resource. */
export interface Member extends Placed, Witness {
  address: Address;
  standing: Standing;
  /** It has had a pass under the release. */
  seen: boolean;
  /** A rollout that has not completed has moved it, so it keeps its place, and this release may take it back. */
  touched: boolean;
  /** Why it counts toward no wave, if it does not. */
  skipped: "Paused" | "Failing" | "AwaitingApproval" | "Unmanaged" | "New" | undefined;
  /** Its targets stand, whatever else is wrong with it. */
  intact: boolean;
  /** When it got an edit that no pass has yet reported on, if it has one. */
  editedAt: number | undefined;
  /** A pass is due. */
  woken: boolean;
  /** A pass is under way. */
  passing: boolean;
  /** Its passes keep dying, and so cannot say how it stands. */
  dying: boolean;
  /** Its `Ready` condition. */
  reason: string;
  message: string;
}

/** Reads every resource of a controller's kind that is not being deleted, keeping little of each. */
export async function readMembers(store: Store, controller: Controller, status: RolloutStatus): Promise<Member[]> {
  const members: Member[] = [];
  for await (const stored of scanKind(store.backend, { kind: controller.kind }, { limit: PAGE })) {
    if (!(stored instanceof UnreadableError) && !isDeleting(stored.doc))
      members.push(memberOf(store, controller, status, stored));
  }
  return members;
}

/** Whether every resource was failing before the release came, though several still have targets that it could break. */
export function areAllFailing(members: readonly Member[]): boolean {
  const candidates = members.filter(({ skipped }) => !skipped || skipped === "Failing");
  return (
    candidates.filter(({ intact }) => intact).length > 1 && candidates.every(({ late, skipped }) => late || skipped)
  );
}

/** The same resources, with those that were failing in the waves like any other, unless their own jobs were to blame. */
export function includingFailing(members: readonly Member[]): Member[] {
  return members.map((one) =>
    one.intact || one.standing.blamed
      ? { ...one, late: false, skipped: one.skipped === "Failing" ? undefined : one.skipped }
      : one,
  );
}

/** One wave of a rollout that has yet to begin. */
export interface PlannedWave {
  rule: string;
  resources: Address[];
}

/** What a plan has found that a release does to a resource: `edited` if it changes its spec, as an owner's code can. */
export type Effect = "unchanged" | "changed" | "edited";

/** A rollout that has yet to begin. */
export interface PlannedRollout {
  waves: PlannedWave[];
  /** The resources that count toward no wave. A new or edited one takes the release at once. */
  skipped: { address: Address; reason: NonNullable<Member["skipped"]> | "Edited" }[];
}

/** The waves in which a release would reach a kind's resources if it came now. */
export async function plannedWaves(
  store: Store,
  controller: Controller,
  effectOn: (address: Address) => Effect = () => "changed",
): Promise<PlannedRollout | undefined> {
  if (controller.rollout === undefined) return undefined;
  const options = checkRollout(controller.kind.kind, controller.rollout);
  const { completedAt } = (await readRollout(store, controller.kind))?.status ?? {};
  const stored = await readMembers(store, controller, { completedAt });
  const planned: PlannedRollout = {
    waves: options.waves.map((wave) => ({ rule: ruleOf(wave), resources: [] })),
    skipped: [],
  };
  const counted = (areAllFailing(stored) ? includingFailing(stored) : stored).flatMap((one) => {
    const effect = effectOn(one.address);
    const reason = effect === "edited" && one.skipped !== "Paused" ? "Edited" : one.skipped;
    if (reason) planned.skipped.push({ address: one.address, reason });
    return reason ? [] : [{ ...one, unchanged: effect === "unchanged" && !one.touched && !one.standing.blamed }];
  });
  for (const [{ address }, wave] of assignWaves(options, counted).waveOf)
    planned.waves[wave - 1]?.resources.push(address);
  return planned;
}

function memberOf(
  { backend: { clock } }: Store,
  controller: Controller,
  status: RolloutStatus,
  stored: Stored,
): Member {
  const { address, doc, engine, lease, wake, tries } = stored;
  const standing = standingToward(status.release ?? "", doc, engine.instance, clock.now());
  const { reason = "Pending", message = "" } = getCondition(doc, "Ready") ?? {};
  const { held, moved, blamed, health, movedAt } = standing;
  const seen = standing === engine.instance.standing;
  const touched = movedAt !== undefined && movedAt > (status.completedAt ? Date.parse(status.completedAt) : 0);
  return {
    ...{ address, standing, seen, touched, reason, message: truncate(message, 256) },
    seniority: seniority(doc),
    labels: doc.metadata.labels,
    late: standing.late === true,
    unchanged: seen && health === "ready" && !held && !moved && !blamed && !touched,
    skipped: isFlagged(doc, PAUSED) || controller.paused ? "Paused" : skippedAs(standing),
    intact: isIntact(doc),
    editedAt: standing.generation === doc.metadata.generation ? undefined : engine.generationAt,
    woken: wake > 0,
    passing: lease !== undefined,
    dying: tries > 3,
  };
}

function skippedAs(standing: Standing): Member["skipped"] {
  const { health, isNew, blamed, late } = standing;
  if (health === "unmanaged") return "Unmanaged";
  if (isNew) return "New";
  if (health === "ready" || blamed) return undefined;
  return late || isTroubled(standing) ? "Failing" : health === "awaitingApproval" ? "AwaitingApproval" : undefined;
}
