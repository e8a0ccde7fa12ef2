import { kindId } from "../../resource/kind.js";
import { PLANE_ITEM, phaseIn } from "../../store/home.js";
import { is, type Table } from "../../store/table.js";
import { markAwaited } from "../../store/wake/awaited.js";
import type { Plane } from "../plane.js";
import { type Census, stepCensus } from "./census.js";
import { allWoken, type Woken, wakeForDeploy } from "./deploy-wake.js";
import { readDue, sendDue } from "./overdue.js";
import { tendRollouts } from "./rollouts.js";

interface Progress {
  woken?: Woken | undefined;
  census?: Census | undefined;
}

/**
 * Sends hints for what is due, wakes the next resources after a deploy, and takes a step in the census. The census runs
 * users' code on what they stored, and may kill the process. So it comes last, once all else is saved and reported.
 *
 * @param flush Sends the metrics so far, on a host that buffers them.
 */
export async function sweep(plane: Plane, flush?: () => void): Promise<void> {
  const { table, home } = plane.runtime;
  const item = await table.get(PLANE_ITEM);
  // A paused plane still reports how late it is, so that one which is forgotten raises an alarm.
  if (phaseIn(item, home) !== "running") return void (await readDue(plane, 1));
  if (home && item?.home === undefined) {
    // A table that was swept before it had a home holds subscriptions of format 1, whose makers marked no kind.
    if (item?.progress !== undefined) for (const kind of plane.registry.kinds) await markAwaited(table, kindId(kind));
    await table.update(PLANE_ITEM, { set: { home: home.mark }, when: is.absent("home") });
  }
  await sendDue(plane);
  await tendRollouts(plane);
  flush?.();

  let stored = String(item?.progress ?? "{}");
  const { woken = {}, census } = JSON.parse(stored) as Progress;
  const progress: Progress = { woken, census };
  async function save(change: Progress): Promise<void> {
    const next = JSON.stringify(Object.assign(progress, change));
    if (next !== stored) await table.update(PLANE_ITEM, { set: { progress: next } });
    stored = next;
  }
  await save({ woken: await wakeForDeploy(plane, woken) });
  await stepCensus(plane, census, (step) => save({ census: step }));
}

/** The ids of the kinds that the plane served at its latest sweep and, until it is resumed, that a restore brought. */
export async function servedKinds(table: Table): Promise<string[]> {
  const item = await table.get(PLANE_ITEM);
  const { woken = {} } = JSON.parse(String(item?.progress ?? "{}")) as Progress;
  return [...new Set([...Object.keys(woken), ...(JSON.parse(String(item?.kinds ?? "[]")) as string[])])];
}

/** The progress that the first sweep of an empty plane stores. */
export function progressOfNewPlane(plane: Plane): string {
  return JSON.stringify({ woken: allWoken(plane), census: { at: plane.runtime.clock.now() } } satisfies Progress);
}
