import { ApiError } from "../resource/errors.js";
import { hash } from "../resource/json.js";
import type { Backend } from "./items.js";
import type { Stored } from "./stored.js";
import type { Item, Key, Scanner } from "./table.js";

/*
 * A plane whose rows came from elsewhere, or that a person has paused, runs no pass until it is resumed.
 *
 * The plane's own item says so, and which table it was written in. So that no pass has to read that, each resource's
 * item carries the mark of the table in which it last ran. Only an item without this table's mark makes anyone look.
 */

/** The item that says how the plane stands, and in which sweeps keep the progress of their background work. */
export const PLANE_ITEM: Key = { pk: "plane", sk: "sweep" };

/** The mark of an item that came from a backup file. */
export const RESTORED = "restored";

/** For how long a process goes by having seen the plane run. A restore waits this long before it writes. */
export const TRUSTED_MS = 1000;

/** The table that a plane runs on, as one process knows it. */
export interface Home {
  readonly mark: string;
  /** The mark that counts if a release from before marks has swept the table: that of its first version. */
  readonly unmarked: string;
  readonly scanner: Scanner;
  /** When this process last began a read that found the plane running. */
  runningAt?: number | undefined;
  /** The kinds that this process has seen marked as awaited. */
  awaited?: Set<string> | undefined;
}

/** How a plane stands. `restoring` lasts until a restore has been finished. */
export type Phase = "running" | "paused" | "restoring";

/** What to tell a person of a plane that does not run, and what they can do. */
export const STANDSTILL = {
  paused: {
    message: "the plane is paused",
    wayOut: [
      "levelset plan  # see what resuming would do",
      "levelset resume --all  # once no other plane runs these resources",
    ],
    advice: 'read "levelset plan", and then run "levelset resume --all"',
  },
  restoring: {
    message: "the plane is only partly restored",
    wayOut: ["levelset restore FILE  # finish the restore, with the same file"],
    advice: 'wait for "levelset restore", or run it again with the same file',
  },
} as const;

/** A home in the table of this name. `version` tells it from an earlier table of the same name. */
export function homeIn(scanner: Scanner, name: string, version = 1): Home {
  const markOf = (one: number): string => hash([name, one]).slice(0, 8);
  return { mark: markOf(version), unmarked: markOf(1), scanner };
}

/** Whether a table is a copy, as point-in-time recovery makes, and has yet to be resumed. It has the original's mark. */
export function isCopy(item: Item | undefined, home: Home | undefined): boolean {
  if (home === undefined) return false;
  return (item?.home ?? (item?.progress === undefined ? home.mark : home.unmarked)) !== home.mark;
}

/** How a plane stands, by its item. */
export function phaseIn(item: Item | undefined, home: Home | undefined): Phase {
  if (item?.phase === "restoring" || item?.phase === "paused") return item.phase;
  return isCopy(item, home) ? "paused" : "running";
}

/** How the plane stands. A host without a home, such as a plan's, always runs. */
export async function readPhase({ table, clock, home }: Backend): Promise<Phase> {
  const now = clock.now();
  if (home === undefined || Math.abs(now - (home.runningAt ?? -Infinity)) < TRUSTED_MS) return "running";
  const phase = phaseIn(await table.get(PLANE_ITEM), home);
  home.runningAt = phase === "running" ? now : undefined;
  return phase;
}

/** Whether an item has run in this table, which shows that the plane runs. */
export function isAtHome({ home }: Backend, stored: Stored | undefined): boolean {
  return home === undefined || stored?.home === home.mark;
}

/** Whether a resource came from elsewhere and has not been Ready since. The plane that it left may have gone further. */
export function isCatchingUp(backend: Backend, stored: Stored): boolean {
  return stored.engine.instance.restored === true || (stored.home !== undefined && !isAtHome(backend, stored));
}

/** The warning for those who use a plane that does not run. */
export function warningsOf(phase: Phase): string[] {
  return phase === "running" ? [] : [`${STANDSTILL[phase].message}; ${STANDSTILL[phase].advice}`];
}

/** Throws 503 on a plane that is half restored, and otherwise gives its phase. */
export function requireWhole(phase: Phase): Phase {
  if (phase === "restoring") throw new ApiError(503, "Restoring", warningsOf(phase).join());
  return phase;
}
