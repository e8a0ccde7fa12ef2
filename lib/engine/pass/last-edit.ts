import type { Context, Outcome } from "../../contract/context.js";
import type { Controller } from "../../contract/controller.js";
import type { Target } from "../../contract/targets.js";
import { equal } from "../../resource/json.js";
import { messageOf } from "../../resource/text.js";
import { isDeleting, refOf } from "../../resource/types.js";
import { typed } from "../../resource/validate.js";
import { LEVEL } from "../../store/engine-state.js";
import { itemKey } from "../../store/keys.js";
import { LeasedItem } from "../../store/lease/lease.js";
import { topic } from "../../store/outbox/outbox.js";
import { hasUnappliedEdit, specHash } from "../../store/spec-hash.js";
import { stepsOf } from "../../store/upgrade.js";
import { DEAF, overlayOf } from "../plan/overlay.js";
import { childrenBesides, nameOf } from "./children.js";
import { hostOf, openPass, type Pass } from "./context.js";
import { PassScope } from "./scope.js";

const SECONDS = 30;
/** What kept the controller from its children may pass, with nothing to announce it. */
const RECHECK_SECONDS = 60;

type Targets = Record<string, Target>;

/** How a rehearsal ended: stopped with a value, kept from being Ready by an obstacle, or with neither. */
interface Ending<T> {
  value?: T;
  obstacle?: string | undefined;
}

/**
 * The targets that a controller declares for the latest spec of a resource that is being deleted; undefined if it
 * does not get that far.
 */
export function latestTargets(pass: Pass, controller: Controller): Promise<Targets | undefined> {
  // What a resource reads is often deleted with it, which is no cause for alarm if this spec has declared its targets.
  const level = pass.leased.instance.targets?.spec === specHash(pass.resource) ? "info" : "warn";
  return rehearse<Targets>(pass, controller, (ctx, stop) => ({
    provision: stop as Context["provision"],
    teardown: async () => ({ ...ctx.ready(), targets: {}, jobs: [] }),
  })).then(
    ({ value }) => value,
    (error: unknown) =>
      void pass.log[level]("the latest spec could not be asked what it retains", { detail: messageOf(error) }),
  );
}

/** After `reconcile` has returned, notes that the spec has reached every child that it could tell to retain something. */
export async function noteApplied(pass: Pass, ready: boolean): Promise<void> {
  const { leased, resource, children } = pass;
  const unsure = !ready && hasUnappliedEdit(leased.instance, resource);
  if (unsure && (await childrenBesides(pass, children)).length > 0) return;
  leased.instance.appliedSpec = leased.instance.children && specHash(resource);
}

/**
 * Gives the children of a resource that is being deleted an edit that has not reached them, as it may tell them what
 * to retain. Only children that exist are written, and only with what did not come from a job that has not run.
 *
 * @returns A wait, for as long as the controller stops short of a child.
 */
export async function passOnLastEdit(pass: Pass, controller: Controller): Promise<Outcome | undefined> {
  const { plane, leased, resource } = pass;
  if (!hasUnappliedEdit(leased.instance, resource) || controller.manages?.(resource) === false) return undefined;
  const real = hostOf(pass, controller).ctx;
  const overrides = (ctx: Context, _stop: unknown, imagined: () => boolean): Partial<Context> => ({
    async apply(kind, draft, options) {
      const applied = await ctx.apply(kind, draft, options);
      const child = imagined() ? undefined : await plane.store.get(kind, applied.metadata);
      if (child?.metadata.uid === applied.metadata.uid && !isDeleting(child)) await real.apply(kind, draft, options);
      return applied;
    },
  });
  const obstacle = await rehearse(pass, controller, overrides).then((ending) => ending.obstacle, messageOf);
  const unreached = obstacle === undefined ? [] : await childrenBesides(pass, pass.children);
  leased.instance.droppedChildren = unreached.length > 0 ? unreached.map(({ doc }) => refOf(doc)) : undefined;
  if (unreached.length === 0) {
    leased.instance.appliedSpec = specHash(resource);
    return undefined;
  }
  for (const { address } of unreached) await leased.subscribe({ topic: topic.resource(address), level: LEVEL.spec });
  const names = unreached.map(({ doc }) => nameOf(doc)).join(", ");
  const message = `its last edit may tell ${names} to retain something, but its controller stops short of that: ${obstacle}`;
  return real.wait("RetainUnknown", message, { for: [], afterSeconds: RECHECK_SECONDS });
}

/**
 * Runs `reconcile` as if the resource had not been deleted, and as in a plan, so that it changes nothing.
 *
 * @param overrides Replaces parts of the context. `stop` ends the rehearsal with a value, and `imagined` says whether
 *   it has gone past a job that would have been launched.
 */
async function rehearse<T>(
  pass: Pass,
  controller: Controller,
  overrides: (ctx: Context, stop: (value: T) => Promise<never>, imagined: () => boolean) => Partial<Context>,
): Promise<Ending<T>> {
  const { kind, address, stored, found = stored.doc } = pass.leased;
  if (!equal(stored.steps, stepsOf(kind)) || typed(kind, found).invalid.length > 0)
    return { obstacle: "the spec does not fit this release" };
  let launches = 0;
  const recorder = { ...DEAF, launch: () => void launches++ };
  const [plane, table] = overlayOf(pass.plane, { recorder });
  const live = { ...found, metadata: { ...found.metadata, deletionTimestamp: undefined } };
  await table.update(itemKey(address), {
    set: { doc: JSON.stringify(live), steps: JSON.stringify(stored.steps), wake: 1 },
  });
  const leased = await LeasedItem.take(plane.store.backend, kind, address);
  if (leased?.found === undefined) return { obstacle: "the resource could not be read" };

  const deadline = plane.runtime.clock.now() + SECONDS * 1000;
  const scope = new PassScope(plane.runtime.environment, pass.scope.redactor, leased, deadline, SECONDS);
  const rehearsal = openPass(plane, leased, leased.found, scope);
  const { resource, ctx } = hostOf(rehearsal, controller);
  const ask = (): Promise<Ending<T>> =>
    new Promise((resolve, reject) => {
      const stop = (value: T): Promise<never> => new Promise(() => resolve({ value }));
      const given = { ...ctx, ...overrides(ctx, stop, () => launches > 0) };
      Promise.resolve(controller.reconcile(resource, given)).then((returned) => {
        const outcome = returned ?? rehearsal.lastWait;
        const waits = outcome?.ready === false ? outcome.message : undefined;
        resolve({ obstacle: launches > 0 ? "it would have to launch a job first" : waits });
      }, reject);
    });
  return scope.run(ask);
}
