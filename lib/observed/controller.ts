import type * as z from "zod";
import type { Context, Outcome } from "../contract/context.js";
import { type Controller, defineController } from "../contract/controller.js";
import { recordAttributes } from "../plan/attributes.js";
import { type Change, differs, ownedOnly } from "../plan/change-set.js";
import { takeSnapshot } from "../plan/snapshot.js";
import { isFlagged, OBSERVE_ONLY } from "../resource/annotations.js";
import { compare, equal, hash } from "../resource/json.js";
import type { Kind } from "../resource/kind.js";
import { isDeleting } from "../resource/types.js";
import { describeChanges, fingerprint, trackDrift } from "./drift.js";
import type { ObservedOptions, Reading } from "./options.js";
import { reportChanges, type WithObservedStatus } from "./status.js";
import { type Survey, survey } from "./survey.js";

const RESYNC_SECONDS = 600;
const READ_BACK_SECONDS = 1;
const PAUSE_SECONDS = 60;

/**
 * Defines a controller that keeps outside objects as declared, by reading them back and comparing. You write `declare`,
 * `observe` and `apply`, and Levelset adds plans, drift reports, an observe-only mode and pruning. The kind's status
 * must include `observedStatus`.
 *
 * @example
 * export const zone = defineObservedController(Zone, {
 *   declare: (zone) => ({ [zone.spec.host]: { type: "Record", attributes: { address: zone.spec.address } } }),
 *   observe: async (zone, ctx) => ({ resources: await readRecords(zone, ctx) }),
 *   async apply(changes, { resource }, ctx) {
 *     for (const change of changes) await writeRecord(change, resource, ctx);
 *   },
 * });
 */
export function defineObservedController<R extends WithObservedStatus, Seen extends Reading>(
  kind: Kind<R>,
  options: ObservedOptions<NoInfer<R>, Seen>,
): Controller<R> {
  const { declare: _, observe, apply, prune, destroy, maxDeletions = 1, environment, ...common } = options;
  // Synthesis has checked this, and checking again would make the kind's schema at every cold start.
  if (!globalThis.LEVELSET_FUNCTION && !hasObservedStatus(kind)) {
    throw new TypeError(`defineObservedController: give ${kind.kind} the status observedStatus, or an extension of it`);
  }
  if (!Number.isInteger(maxDeletions) || maxDeletions < 1) {
    throw new TypeError(`defineObservedController: maxDeletions is ${maxDeletions}; use a whole number from 1 up`);
  }
  const finalize = async (resource: R, ctx: Context<R>): Promise<Outcome | undefined> =>
    options.destroy?.(resource) && !isFlagged(resource, OBSERVE_ONLY) ? pass(options, resource, ctx) : undefined;
  const controller = defineController(kind, {
    ...common,
    resyncSeconds: options.resyncSeconds ?? RESYNC_SECONDS,
    plannable: true,
    reconcile: (resource, ctx) => pass(options, resource, ctx),
    ...(destroy && { finalize }),
  });
  return { ...controller, observed: true };
}

function hasObservedStatus(kind: Kind): boolean {
  const status = kind.schema.shape.status as z.ZodOptional<z.ZodObject> | undefined;
  return status?.unwrap().shape.snapshot !== undefined;
}

async function pass<R extends WithObservedStatus, Seen extends Reading>(
  options: ObservedOptions<R, Seen>,
  resource: R,
  ctx: Context<R>,
): Promise<Outcome> {
  const found = await survey(options, resource, ctx);
  const { reading, changes, due, otherWrites } = found;
  if (ctx.planning) return plan(options.environment?.(resource) ?? resource.metadata.name, found, ctx);

  const status: Context<WithObservedStatus>["status"] = ctx.status;
  status.changeSet = reportChanges(changes);
  status.snapshot = takeSnapshot(found.observation, found.declared, status.snapshot ?? []);
  const recorded = status.declaredAttributes ?? [];
  const attributes = recordAttributes(recorded, found.declared, found.observation, !found.observing);
  status.declaredAttributes = attributes.length > 0 ? attributes : undefined;
  if (!isDeleting(resource)) trackDrift(found, ctx);
  const justApplied = status.applied;
  delete status.applied;

  const writes = due.length + otherWrites.length;
  if (reading && !found.observing) {
    const digest = hash([found.declaration, due.map(fingerprint), otherWrites]);
    const summary = describeChanges(due) || otherWrites.map(({ action, subject }) => `${action} ${subject}`).join(", ");
    // Either the outside lags or it rewrites what it is given. Repeating at once would duplicate or loop.
    if (writes > 0 && digest === justApplied) {
      return ctx.wait("NotConverging", `still to do after it was done: ${summary}`, { afterSeconds: PAUSE_SECONDS });
    }
    if (writes > 0) ctx.event("Normal", "Applying", summary);
    // Stored before the write, or an attribute that is set just before a crash could never be unset.
    if (writes > 0 && !equal(recorded, attributes)) await ctx.save();
    const stopped = await options.apply(due, { resource, reading }, ctx);
    if (stopped) return stopped;
    if (writes > 0) status.applied = digest;
  }

  const unread = changes.find(({ unobservedReason: why }) => why === "read-failed" || why === "no-credentials");
  if (unread) {
    const { reason, message } = conclude([unread], ctx);
    ctx.condition("Ready", false, reason, message);
    throw new Error(message);
  }
  const deferred = changes.filter(({ skipped }) => skipped === "deletion-cap");
  if (deferred.length > 0) {
    return ctx.wait("DeletionsCapped", `next: ${describeChanges(deferred)}`, { afterSeconds: PAUSE_SECONDS });
  }
  if (writes > 0) return ctx.wait("Verifying", "reading back what was written", { afterSeconds: READ_BACK_SECONDS });
  return conclude(changes, ctx);
}

async function plan(env: string, found: Survey, ctx: Context<WithObservedStatus>): Promise<Outcome> {
  const changeSet = { env, entries: found.changes.toSorted((a, b) => compare(a.name, b.name)) };
  ctx.report(ctx.setting("LEVELSET_PLAN_OWNED_ONLY") === "true" ? ownedOnly(changeSet) : changeSet);
  for (const effect of found.otherWrites) await ctx.effect(effect, async () => undefined);
  return conclude(found.changes, ctx);
}

/** The outcome once all that can be written is written. What is left over but undeclared does not hold it up. */
function conclude(changes: readonly Change[], ctx: Pick<Context, "ready" | "wait">): Outcome {
  const unobserved = changes.find(({ action }) => action === "unobserved");
  if (unobserved) {
    const { name, unobservedReason = "read-failed", unobservedDetail = unobservedReason } = unobserved;
    return ctx.wait(pascalCase(unobservedReason), `cannot observe ${name}: ${unobservedDetail}`);
  }
  const unmet = changes.filter((change) => change.evidence.declared && differs(change) && change.later === undefined);
  const blocked = unmet.find((change) => change.blocked !== undefined)?.blocked;
  if (blocked !== undefined) {
    const same = unmet.filter((change) => change.blocked === blocked);
    return ctx.wait(pascalCase(blocked), `blocked (${blocked}): ${describeChanges(same)}`);
  }
  const foreign = unmet.filter((change) => change.action === "adopt" && !change.takeOver);
  if (foreign.length > 0) {
    return ctx.wait("Foreign", `declared, but someone else's: ${foreign.map(({ name }) => name).join(", ")}`);
  }
  const withheld = unmet.filter(({ skipped }) => skipped === "observe-only");
  if (withheld.length > 0) return ctx.wait("ObserveOnly", `remove ${OBSERVE_ONLY} to ${describeChanges(withheld)}`);
  return ctx.ready();
}

function pascalCase(words: string): string {
  return words.replace(/(?:^|[^A-Za-z0-9]+)(.)/g, (_all, letter: string) => letter.toUpperCase());
}
