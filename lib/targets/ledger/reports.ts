import { kindId } from "../../resource/kind.js";
import type { Resource } from "../../resource/types.js";
import { type Backend, wakeItems } from "../../store/items.js";
import type { Stored } from "../../store/stored.js";
import { type Item, is, type Table } from "../../store/table.js";
import { FIRST_POLL_SECONDS, hasEnded, type Report, type Run, reportOf } from "../run-kind.js";
import { changeKey } from "./change.js";
import type { Entry } from "./entry.js";
import { headKey, REPORT, REPORTED, rowKey } from "./layout.js";
import type { Ledger } from "./ledger.js";
import { differ, lastSuccess } from "./things.js";

/**
 * Copies a run's status to its target's row, and sees to it that the parent reads it.
 *
 * In a wide graph, only one of all the runs that report between two of the parent's reads wakes it, so that the parent's
 * item is not rewritten for each target. That one keeps its duty until it is done, as its outbox repeats this.
 *
 * @param found The run as its pass found it, if it is still there.
 * @returns False if the parent has yet to be woken, which a later pass must do.
 */
export async function deliverReport(
  backend: Backend,
  { doc, removedAt }: Stored,
  found: Resource | undefined,
): Promise<boolean> {
  const run = doc as Run;
  const { table } = backend;
  const [{ parent, target }, { name, resourceVersion }] = [run.spec, run.metadata];
  const lost = removedAt !== undefined && !hasEnded(run.status?.phase);
  const report = lost ? reportOfRemoved(name, reportOf(run.status), removedAt) : reportOf(run.status);
  const mine = is.equal("waker", name);
  const posted = await postReport(table, parent.uid, { row: target, run: name }, report, Number(resourceVersion));
  if (awaitsFirstPoll(found as Run | undefined, run, backend.clock.now())) return false;
  const when = posted ? is.all(is.present("head"), is.any(is.absent("waker"), mine)) : mine;
  const direct = posted !== undefined && posted.wide === undefined;
  if (direct || (await table.update(headKey(parent.uid), { set: { waker: name }, when }))) {
    await wakeItems(backend, [{ kind: kindId(parent), namespace: parent.namespace ?? "", name: parent.name }]);
  }
  return true;
}

/**
 * Whether a pass leaves waking the parent to the next, because it has just launched the job. The first poll nearly
 * always has more to tell. A name that the outside gave must be claimed at once.
 */
function awaitsFirstPoll(found: Run | undefined, { status }: Run, now: number): boolean {
  if (found === undefined || found.status?.jobID !== undefined) return false;
  if (status?.phase !== "Running" || status.identity !== undefined) return false;
  return now < Date.parse(status.launchedAt ?? "") + FIRST_POLL_SECONDS * 1000;
}

/** Writes a report and gives its row, unless the row has a newer one or no longer takes this run's. */
export async function postReport(
  table: Table,
  uid: string,
  { row, run }: Pick<Entry, "row" | "run">,
  report: Report,
  version: number,
): Promise<Item | undefined> {
  const set = { [REPORT + run]: JSON.stringify(report), [REPORTED + run]: version };
  return table.update(rowKey(uid, row), { set, when: is.atMost(REPORTED + run, version) });
}

/** On a plan's overlay, makes a run's report say what a look has found, and wakes the parent if that is news. */
export async function setFindings(
  backend: Backend,
  parent: Run["spec"]["parent"],
  { row, run }: { row: string; run: string },
  { drift, latestSource }: Pick<Report, "drift" | "latestSource">,
): Promise<void> {
  const key = rowKey(parent.uid, row);
  const report = JSON.parse(String((await backend.table.get(key))?.[REPORT + run] ?? "{}")) as Report;
  if (report.drift === drift && report.latestSource === latestSource) return;
  await backend.table.update(key, { set: { [REPORT + run]: JSON.stringify({ ...report, drift, latestSource }) } });
  await wakeItems(backend, [{ kind: kindId(parent), namespace: parent.namespace ?? "", name: parent.name }]);
}

/** The last word on a run that was removed by force. It may have launched, so it counts as having done so. */
export function reportOfRemoved(name: string, last: Report, at: number): Report {
  const message = `TargetRun ${name} was removed before it ended, so its result is unknown`;
  const jobID = last.jobID ?? (last.phase === "Queued" ? undefined : name);
  return { ...last, phase: "Failed", reason: "RunRemoved", message, jobID, endedAt: new Date(at).toISOString() };
}

/** Copies what a run reports into its open entry. An attempt that was withdrawn unlaunched never happened. */
export function absorb(ledger: Ledger, entry: Entry, report: Report): void {
  const time = (text: string | undefined): number | undefined => (text === undefined ? undefined : Date.parse(text));
  entry.created = true;
  entry.jobID = report.jobID ?? entry.jobID;
  entry.launchedAt = time(report.launchedAt) ?? entry.launchedAt;
  entry.state = report.jobState ?? entry.state;
  entry.message = report.message ?? entry.message;
  if (report.identity && (entry.identity === undefined || differ(entry.identity, report.identity))) {
    if (entry.identity !== undefined && entry.anew !== undefined) entry.anew = true;
    // Its config gave no name, so the next attempt carries on with this one.
    if (entry.identity === undefined) entry.named = undefined;
    ledger.identify(entry, report.identity);
  }
  if (!hasEnded(report.phase)) return;
  const before = report.replaces ? lastSuccess(ledger.of(entry.target)) : undefined;
  if (before && differ(before.identity, entry.identity)) before.condemned = true;
  entry.open = false;
  entry.state = report.phase === "Succeeded" || report.phase === "Failed" ? report.phase : "Canceled";
  entry.endedAt = time(report.endedAt);
  entry.settlesAt = time(report.settlesAt);
  entry.stop = entry.unheard = entry.generation = undefined;
  if (entry.state === "Succeeded" && entry.anew !== undefined && (report.created ?? entry.anew)) {
    entry.renewedAt = entry.order;
  }
  if (report.losses) noteLosses(ledger, entry, report.losses);
  if (report.phase === "Withdrawn" && !entry.abandoned) ledger.discard(entry);
}

/** Keeps what a run found that its change would lose, so that the change is held for an approval of that. */
function noteLosses(ledger: Ledger, entry: Entry, found: string[]): void {
  const [declared, key] = [ledger.declared.get(entry.target), changeKey(ledger.of(entry.target), entry)];
  if (declared) declared.change = { ...(declared.change?.key === key && declared.change), key, found };
}
