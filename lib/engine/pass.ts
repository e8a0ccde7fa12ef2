import type { QueueMessage } from "../../events/queue.js";
import type { Log } from "../contract/outside.js";
import type { Outbox } from "../store/engine-state.js";
import { isAtHome, readPhase } from "../store/home.js";
import { type Address, itemKey } from "../store/keys.js";
import { leaveLines } from "../store/lease/claims.js";
import { LeasedItem, SupersededError } from "../store/lease/lease.js";
import { forgetEntry } from "../store/lease/views.js";
import { withoutDelivered } from "../store/outbox/outbox.js";
import { FORMAT, type Stored, UnreadableError } from "../store/stored.js";
import { is } from "../store/table.js";
import { Redactor } from "./context/redactor.js";
import { reviewChildren } from "./pass/children.js";
import { logOf, openPass, type Pass } from "./pass/context.js";
import { recordEvent } from "./pass/event-ring.js";
import { runController, timeoutSecondsOf } from "./pass/lifecycle.js";
import { drain } from "./pass/outbox.js";
import { holdUntil } from "./pass/pacing.js";
import { type PassResult, redacted, resultOfError, saveResult } from "./pass/result.js";
import { gateFor, noteStanding, showWait } from "./pass/rollout.js";
import { PassScope } from "./pass/scope.js";
import type { Plane } from "./plane.js";
import { dueAfter } from "./sweep/slack.js";

/** How often a resource that this release cannot run is reported. */
const UNSERVED_MS = 600_000;

/**
 * Runs one pass over a resource, if it is due and free.
 * It throws only if the table fails; a controller's error is the resource's own.
 */
export async function runPass(plane: Plane, { at, ...address }: QueueMessage): Promise<PassResult | undefined> {
  const { clock, telemetry } = plane.runtime;
  const started = clock.now();

  // 1. Take the lease.
  const leased = await takeLease(plane, address, at);
  if (leased === undefined || (await leaveIfPaused(leased))) return undefined;
  const { found } = leased;
  const redactor = new Redactor(plane.registry, () => JSON.stringify([address, found?.spec]));
  const log = logOf(plane, leased, redactor);
  let result: PassResult = { outcome: "removed" };
  try {
    // A controller that kills every pass must not keep its subscribers from hearing of the write.
    let delivered: Outbox = leased.stored.tries > 1 ? await drain(plane, leased) : {};
    let pass: Pass | undefined;
    await leased.subscriptions.open(leased.backend);
    if (leased.found) {
      await reportDeaths(plane, leased, log);

      // 2. Run the controller, until it ends or its time is up.
      const seconds = timeoutSecondsOf(plane, leased.kind, leased.found);
      const scope = new PassScope(plane.runtime.environment, redactor, leased, started + seconds * 1000, seconds);
      const opened = { ...openPass(plane, leased, leased.found, scope), gate: gateFor(plane, leased, leased.found) };
      pass = opened;
      const own = redacted(await scope.run(() => runController(opened)).catch(resultOfError), redactor);

      // 3. Deal with the children that it no longer applies, and save the status.
      const ended = { ...pass, plane, leased, log, status: pass.status.takeOver(leased) };
      result = await reviewChildren(ended, own).catch(resultOfError);
      if (result.outcome === "ready") leased.instance.restored = undefined;
      result = await saveResult(ended, showWait(ended, result));
      await noteStanding(ended, own, result);
    }
    const hold = pass && holdUntil({ ...pass, plane, leased, log }, result);

    // 4. Empty the outbox. Entries that cannot be stored now go with the release, which then keeps the item due.
    await leased.flush().catch(() => undefined);
    await leaveLines(leased);
    delivered = await drain(plane, leased, delivered);

    // 5. Release the lease, and set when the item is next due.
    if (!(await purgeIfExpired(plane, leased, delivered))) {
      const keepSubscriptions =
        result.outcome === "throttled" || (result.outcome === "error" && result.afterMs !== undefined);
      await leased.release({ dueAt: nextDueAt(plane, leased, result), holdUntil: hold, delivered, keepSubscriptions });
    }
  } catch (error) {
    if (!(error instanceof SupersededError)) throw error;
    result = resultOfError(error);
  }

  const { outcome, reason, detail } = result;
  const durationMs = clock.now() - started;
  log[outcome === "error" ? "error" : "info"]("pass", { outcome, reason, detail, durationMs });
  telemetry.metric("Passes", 1);
  telemetry.metric("PassDuration", durationMs);
  if (outcome === "error") telemetry.metric("PassErrors", 1);
  return result;
}

async function takeLease(plane: Plane, address: Address, at: number | undefined): Promise<LeasedItem | undefined> {
  const kind = plane.registry.kind(address.kind);
  if (kind === undefined)
    return postpone(plane, address, "this plane does not serve its kind; add its controller to the config");
  return LeasedItem.take(plane.store.backend, kind, address, at).catch((error: unknown) => {
    if (!(error instanceof UnreadableError)) throw error;
    return postpone(plane, address, error.message);
  });
}

/** Gives the lease back if the whole plane is paused. An item that has run in this table shows that it is not. */
async function leaveIfPaused(leased: LeasedItem): Promise<boolean> {
  if (isAtHome(leased.backend, leased.stored) || (await readPhase(leased.backend)) === "running") return false;
  await leased.giveBack();
  return true;
}

/** Reports an item that this release cannot run, and keeps it due for one that can. */
async function postpone({ runtime }: Plane, address: Address, detail: string): Promise<undefined> {
  const when = is.all(is.atMost("format", FORMAT), is.present("dueAt"));
  if (!(await runtime.table.update(itemKey(address), { set: { dueAt: runtime.clock.now() + UNSERVED_MS }, when })))
    return;
  runtime.telemetry.log("error", "pass", { ...address, outcome: "error", reason: "Unreadable", detail });
  runtime.telemetry.metric("PassErrors", 1);
}

/** Says that earlier passes never released the lease. It is stored at once, since this one may die too. */
async function reportDeaths({ runtime }: Plane, leased: LeasedItem, log: Log): Promise<void> {
  if (leased.stored.tries <= 2) return;
  const message = `${leased.stored.tries - 1} passes in a row timed out or crashed`;
  recordEvent(leased.instance, "Warning", "PassDied", message, runtime.clock.now());
  runtime.telemetry.metric("PassErrors", 1);
  log.error("earlier passes died", { detail: message });
  await leased.save().catch(() => undefined);
}

function nextDueAt(
  { runtime }: Plane,
  { stored }: LeasedItem,
  { afterMs, isResync = false }: PassResult,
): number | undefined {
  const now = runtime.clock.now();
  if (stored.removedAt !== undefined) return Math.max(keptSince(stored, now) + runtime.timing.tombstoneMs, now + 1000);
  return afterMs === undefined ? undefined : dueAfter(now, afterMs, isResync, runtime.timing);
}

/** When a tombstone's time began. Watches find one of format 1 only once a pass has put it in the index of changes. */
function keptSince({ removedAt = 0, changedAt }: Stored, now: number): number {
  return Math.max(removedAt, changedAt === undefined ? now : Math.floor(changedAt / 1000));
}

/** Deletes a tombstone that has had its time, and has nothing left to deliver or to clean up. */
async function purgeIfExpired({ runtime }: Plane, leased: LeasedItem, delivered: Outbox): Promise<boolean> {
  const { removedAt, engine } = leased.stored;
  const now = runtime.clock.now();
  if (removedAt === undefined || now < keptSince(leased.stored, now) + runtime.timing.tombstoneMs) return false;
  if (engine.subscriptionList) return false;
  if (Object.keys({ ...withoutDelivered(engine.outbox, delivered), ...engine.subscriptions }).length > 0) return false;
  for (const [view, { sequence }] of Object.entries(engine.views))
    await forgetEntry(leased.backend, view, leased.address, sequence);
  return leased.purge();
}
