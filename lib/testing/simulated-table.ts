import { addressAt } from "../store/keys.js";
import { type MemoryTable, passes as passesCheck, updated } from "../store/memory-table.js";
import type { ChangeEntry, DueEntry, Item, Key, Table, Update, Value } from "../store/table.js";
import type { Actor, Call, Scheduler } from "./scheduler.js";
import { HotItemError, WriteCapacity, writeUnits } from "./simulated-capacity.js";

/** Hears of each write that lands, with the item before and after it, and the name of the actor that made it. */
export type WriteObserver = (before: Item | undefined, after: Item | undefined, actor: string) => void;

/** How the SDK, as Levelset sets it up, meets throttling: a random pause under a bound that doubles, then an error. */
const RETRY = { attempts: 4, firstMs: 500 };

/** The in-memory table as handlers see it: every request scheduled, write units limited, and indexes that can lag. */
export class SimulatedTable {
  readonly observers: WriteObserver[] = [];
  /** Hear what each write costs, refused ones included. */
  readonly meters: ((key: Key, units: number) => void)[] = [];
  private readonly capacity = new WriteCapacity();
  /** What the index still shows for items whose due time changed lately. */
  private readonly stale = new Map<string, { until: number; item: Item | undefined }>();
  /** For items that changed lately, each `changedAt` that the index of changes has yet to give up, oldest first. */
  private readonly trails = new Map<string, Key & { steps: { until: number; changedAt: Value | undefined }[] }>();

  constructor(
    private readonly memory: MemoryTable,
    private readonly scheduler: Scheduler,
  ) {}

  /** The table, for one actor. */
  for(actor: Actor): Table {
    const { memory } = this;
    const { call } = actor;
    const leased = new Set<string>();
    return {
      get: (key) => call({ type: "get", label: keyText(key), key }, () => memory.get(key)),
      query: (pk, range) => call({ type: "query", label: pk, key: { pk } }, () => memory.query(pk, range)),
      due: (shard, until, limit) => call({ type: "due", label: shard }, () => this.due(shard, until, limit)),
      changed: (pk, above) =>
        call({ type: "query", label: `changes of ${pk}`, key: { pk } }, () => this.changed(pk, above)),
      update: (key, update) => {
        const purpose = purposeOf(update);
        if (purpose === " (lease)") leased.add(keyText(key));
        if (BY_HOLDER.includes(purpose) && leased.has(keyText(key))) actor.turnTo(subjectOf(key));
        else if (key.pk === "plane") actor.turnTo(undefined);
        const next = (item: Item | undefined) => (passesCheck(item, update.when) ? updated(key, item, update) : item);
        return this.retried(actor, { type: "update", label: keyText(key) + purpose, key }, () =>
          this.write(actor, key, next, () => memory.update(key, update)),
        );
      },
      delete: (key, when) => {
        if (leased.has(keyText(key))) actor.turnTo(subjectOf(key));
        return this.retried(actor, { type: "delete", label: keyText(key), key }, () =>
          this.write(
            actor,
            key,
            () => undefined,
            () => memory.delete(key, when),
          ),
        );
      },
    };
  }

  private async retried<T>({ call, clock }: Actor, what: Call, perform: () => Promise<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await call(what, perform);
      } catch (error) {
        if (!(error instanceof HotItemError) || attempt === RETRY.attempts) throw error;
        await clock.sleep(clock.random() * RETRY.firstMs * 2 ** (attempt - 1));
      }
    }
  }

  private async write<T>(
    actor: Actor,
    key: Key,
    next: (item: Item | undefined) => Item | undefined,
    perform: () => Promise<T>,
  ): Promise<T> {
    const { faults, timeline, user } = this.scheduler;
    const before = this.memory.peek(key);
    const units = writeUnits(before, next(before));
    // The test's own requests take no time, so no limit on a rate can apply to them.
    if (actor !== user) this.capacity.spend(keyText(key), units, timeline.now);
    for (const meter of this.meters) meter(key, units);
    const pending = perform();
    const after = this.memory.peek(key);
    const result = await pending;
    if (!result) return result;
    if (
      faults.indexLagSeconds &&
      before?.dueAt !== after?.dueAt &&
      (this.stale.get(keyText(key))?.until ?? 0) <= timeline.now
    ) {
      this.stale.set(keyText(key), { until: timeline.now + faults.indexLagSeconds * 1000, item: before });
    }
    if (faults.indexLagSeconds && before?.changedAt !== after?.changedAt) {
      const { pk, sk } = key;
      const steps = this.trails.get(keyText(key))?.steps.filter(({ until }) => until > timeline.now) ?? [];
      steps.push({ until: timeline.now + faults.indexLagSeconds * 1000, changedAt: before?.changedAt });
      this.trails.set(keyText(key), { pk, sk, steps });
    }
    for (const observer of this.observers) observer(before, after, actor.name);
    return result;
  }

  private async changed(pk: string, above: number): Promise<ChangeEntry[]> {
    const entries = new Map((await this.memory.changed(pk, above)).map((entry) => [entry.sk, entry]));
    for (const [text, { steps, ...key }] of this.trails) {
      const step = steps.find(({ until }) => until > this.scheduler.timeline.now);
      if (step === undefined) this.trails.delete(text);
      if (step === undefined || key.pk !== pk) continue;
      const changedAt = Number(step.changedAt);
      if (changedAt > above) entries.set(key.sk, { ...key, changedAt });
      else entries.delete(key.sk);
    }
    return [...entries.values()];
  }

  private async due(shard: string, until: number, limit: number): Promise<DueEntry[]> {
    for (const [key, entry] of this.stale) if (entry.until <= this.scheduler.timeline.now) this.stale.delete(key);
    const entries = (await this.memory.due(shard, until, Infinity)).filter((entry) => !this.stale.has(keyText(entry)));
    for (const { item } of this.stale.values()) {
      if (item?.dueShard === shard && Number(item.dueAt) <= until)
        entries.push({ pk: item.pk, sk: item.sk, dueAt: Number(item.dueAt) });
    }
    return entries.sort((a, b) => a.dueAt - b.dueAt).slice(0, limit);
  }
}

function keyText({ pk, sk }: Key): string {
  return `${pk} ${sk}`;
}

/** Such as `Subnet/apps`. */
function subjectOf(key: Key): string {
  const { kind, name } = addressAt(key);
  return `${kind.split(".")[0]}/${name}`;
}

/** The writes that only an item's own pass makes. */
const BY_HOLDER = [" (lease)", " (save)", " (release)"];

/** What a write to a resource's item is for, to make a trace readable. */
function purposeOf({ set = {}, add = {} }: Update): string {
  if ("leaseUntil" in set && "leaseToken" in set) return set.leaseToken === undefined ? " (release)" : " (lease)";
  if ("rev" in set) return "wake" in add ? " (write)" : " (save)";
  return "wake" in add ? " (wake)" : "";
}
