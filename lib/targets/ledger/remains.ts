import type { Made } from "../../contract/change.js";
import { ConfigMap } from "../../resource/core-kinds.js";
import { hasCode } from "../../resource/errors.js";
import { hash } from "../../resource/json.js";
import { timestamp, truncateStored } from "../../resource/text.js";
import type { Store } from "../../store/store.js";
import { forEach } from "../parallel.js";
import { readRun, runName, runRef, TargetRun } from "../run-kind.js";
import { type Claimant, recordKey, releaseIdentity } from "./claims.js";
import { type Entry, type Identity, isLive, isProvision, isSuccess } from "./entry.js";
import { headKey, readPartition } from "./layout.js";
import type { Ledger } from "./ledger.js";
import { absorb } from "./reports.js";
import { keyOf, markSuperseded, thingsOf } from "./things.js";

/** What a record has room for, beside the largest config and outputs. */
const UNFINISHED_BYTES = 8 * 1024;

/** Why a thing was left outside. */
export type Fate = "retained" | "abandoned";

/** The label of the ConfigMaps that record what was left outside. */
export function labelOf(fate: Fate): string {
  return `levelset.dev/${fate}`;
}

/** A target's things, each as its attempts, counting those that are still open. */
export function remainsOf(entries: readonly Entry[]): Entry[][] {
  const remains = new Map(thingsOf(entries).map((thing) => [thing.key, thing.entries]));
  for (const entry of entries.filter(({ open, gone, disputed }) => open && !gone && !disputed)) {
    const others = remains.get(keyOf(entry)) ?? [];
    if (isProvision(entry) || others.length > 0) remains.set(keyOf(entry), [...new Set([...others, entry])]);
  }
  return [...remains.values()];
}

/** Records one thing that stays outside, in a ConfigMap that outlives the resource, and says which. It can be repeated. */
export async function recordRemains(
  store: Store,
  parent: Claimant,
  { fate, target, entries, by }: { fate: Fate; target: string; entries: readonly Entry[]; by?: string | undefined },
): Promise<string> {
  const maker = entries.findLast(isSuccess) ?? entries.findLast(isProvision);
  const run = await readRun(store, parent, maker?.run);
  // An attempt that is under way may yet make something else, which only its config tells of.
  const open = entries.findLast((entry) => entry.open && isProvision(entry) && entry !== maker);
  const unfinished = await readRun(store, parent, open?.run);
  const name = `${fate}-${maker?.run ?? runName(parent, target, 0, hash(maker?.jobID), maker?.provider ?? "unknown")}`;
  const data = {
    parent: JSON.stringify(parent),
    target,
    provider: maker?.provider ?? "",
    ...(maker?.identity && { identity: maker.identity.name }),
    ...(maker?.location && { location: JSON.stringify(maker.location) }),
    [`${fate}At`]: timestamp(store.backend.clock.now()),
    ...(by !== undefined && { [`${fate}By`]: by }),
    config: JSON.stringify(run?.spec.config ?? null),
    ...(unfinished && {
      unfinishedConfig: truncateStored(JSON.stringify(unfinished.spec.config ?? null), UNFINISHED_BYTES),
    }),
    outputs: JSON.stringify(run?.status?.outputs ?? {}),
    jobs: JSON.stringify(entries.map(({ operation, jobID, state, run }) => ({ operation, jobID, state, run }))),
  };
  const { namespace } = runRef(parent, name);
  const metadata = { name, namespace, labels: { [labelOf(fate)]: "true" } };
  const { apiVersion, kind } = ConfigMap;
  await store.apply(ConfigMap, { apiVersion, kind, metadata, data }, { manager: "levelset", force: true });
  const { config } = run?.spec ?? {};
  const stands = maker && isSuccess(maker) && config !== undefined;
  const made = stands
    ? JSON.stringify({
        config,
        outputs: run?.status?.outputs ?? {},
        identity: maker.identity?.name,
        location: maker.location,
      } satisfies Made)
    : undefined;
  if (maker?.identity)
    await store.backend.table.update(recordKey(maker.identity), {
      set: { namespace, name, owner: parent.uid, ...(made && { made }) },
    });
  return `ConfigMap ${namespace}/${name}`;
}

/**
 * The record of a thing of this name that was left outside, unless someone has deleted it since: the uid of the resource
 * that left it and, if its config is known, how it was made. That comes from the table, which no edit of the record reaches.
 */
export async function readRecord(
  store: Store,
  identity: Identity,
): Promise<{ owner: string; made: Made | undefined } | undefined> {
  const item = await store.backend.table.get(recordKey(identity));
  const ref = item && { namespace: String(item.namespace), name: String(item.name) };
  if (ref === undefined || (await store.get(ConfigMap, ref)) === undefined) return undefined;
  return {
    owner: String(item?.owner),
    made: item?.made === undefined ? undefined : (JSON.parse(String(item.made)) as Made),
  };
}

/**
 * Deletes the rows, claims and runs of a resource that has been removed. Whatever is still outside and on no record, as
 * when someone took the finalizer off by hand, goes on record as abandoned first.
 */
export async function forgetTargets(store: Store, parent: Claimant): Promise<void> {
  const { backend } = store;
  const { ledger, reports, rows } = await readPartition(backend.table, parent.uid);
  for (const entry of ledger.entries()) {
    const report = entry.open ? reports.get(entry.run ?? "") : undefined;
    if (report) absorb(ledger, entry, report);
  }
  await forEach(ledger.targets(), async (target) => {
    markSuperseded(ledger.of(target));
    for (const entries of remainsOf(ledger.of(target))) {
      if (entries.some(({ recorded }) => !recorded))
        await recordRemains(store, parent, { fate: "abandoned", target, entries });
    }
  });
  for (const entry of ledger.entries()) ledger.dropClaim(entry);
  const claims = new Map([...ledger.trash].flatMap(({ claim }) => (claim ? [[claim.token, claim.identity]] : [])));
  await forEach(claims, ([token, identity]) => releaseIdentity(backend, identity, token));
  // The runs go before the rows that list them.
  await deleteRuns(store, parent, ledger);
  await forEach(rows.values(), ({ pk, sk }) => backend.table.delete({ pk, sk }));
  await backend.table.delete(headKey(parent.uid));
  // A run stays for as long as its row needs it.
  const needed = ledger.entries().flatMap((entry) => ((entry.open || isLive(entry)) && entry.run) || []);
  await forEach(needed, (run) => store.wake(TargetRun, runRef(parent, run)));
}

/** Deletes every run that a ledger lists. One that is protected goes by itself once it is not. */
async function deleteRuns(store: Store, parent: Claimant, ledger: Ledger): Promise<void> {
  const runs = new Set([...ledger.entries(), ...ledger.trash].flatMap(({ run }) => run ?? []));
  await forEach(runs, (run) =>
    store.delete(TargetRun, runRef(parent, run)).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    }),
  );
}
