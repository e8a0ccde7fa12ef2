import { canonical } from "../../resource/json.js";
import { type LeasedItem, SupersededError } from "../../store/lease/lease.js";
import { type Check, type Item, is, type Table, type Update } from "../../store/table.js";
import { forEach } from "../parallel.js";
import type { Report } from "../run-kind.js";
import {
  attributesOf,
  decodePartition,
  headKey,
  itemsOf,
  type Partition,
  REPORT,
  REPORTED,
  REQUEST,
  type RowContent,
  requestsIn,
  rowKey,
  type Summary,
  type TargetRequest,
} from "./layout.js";
import type { Ledger } from "./ledger.js";
import { lastSuccess } from "./things.js";

/** The most rows whose runs each wake their parent themselves. */
const NARROW = 8;

/** A row as it should be, and the runs that may report to it. */
interface Wanted extends RowContent {
  reporters: string[];
}

/**
 * A resource's ledger as its own pass reads and writes it.
 *
 * Each write carries the lease's epoch, and fails on a row that has a later one. A pass that follows an interrupted
 * one first puts its epoch on every row, so that nothing which the earlier pass sent can land after the read.
 */
export class Rows {
  readonly ledger: Ledger;
  readonly reports: Map<string, Report>;
  readonly head: Item | undefined;
  private readonly stored: Map<string, Item>;
  private readonly table: Table;
  private readonly uid: string;
  private requestsTaken = false;
  private hasHead: boolean;

  constructor(
    private readonly leased: LeasedItem,
    { ledger, reports, head, rows }: Partition,
  ) {
    [this.ledger, this.reports, this.head, this.stored] = [ledger, reports, head, rows];
    this.hasHead = head !== undefined;
    this.table = leased.backend.table;
    this.uid = uidOf(leased);
    ledger.serial = Math.max(ledger.serial, this.summary?.serial ?? 0);
  }

  /** Reads the rows. Any report that lands afterwards wakes the resource again. */
  static async read(leased: LeasedItem): Promise<Rows> {
    const [{ table }, uid] = [leased.backend, uidOf(leased)];
    if (leased.instance.targets === undefined) {
      // No pass writes a row before its item says that there are some, so there is nothing to fence.
      leased.instance.interrupted = undefined;
      return new Rows(leased, decodePartition([]));
    }
    const rearm = (): Promise<unknown> =>
      table.update(headKey(uid), { set: { waker: undefined }, when: is.present("waker") });
    const expected = leased.woken && (leased.instance.targetCount ?? 0) > NARROW;
    if (expected) await rearm();
    let items = await itemsOf(table, uid);
    if (!expected && items.some(({ waker }) => waker !== undefined)) {
      await rearm();
      items = await itemsOf(table, uid);
    }
    if (leased.instance.interrupted) items = await fence(leased, items);
    return new Rows(leased, decodePartition(items));
  }

  /** What the resource's own item keeps. Change it in place. Undefined until the resource has a row. */
  get summary(): Summary | undefined {
    return this.leased.instance.targets as Summary | undefined;
  }

  /** Has each request carried out, once. It leaves its row with the write that stores its effect. */
  async takeRequests(carryOut: (request: TargetRequest) => Promise<void>): Promise<void> {
    if (this.requestsTaken) return;
    for (const item of this.stored.values()) {
      for (const request of requestsIn(item)) await carryOut(request);
    }
    this.requestsTaken = true;
  }

  /** The name of every row that is stored, or should be. */
  names(): string[] {
    return [...new Set([...this.wanted().keys(), ...this.stored.keys()])];
  }

  /**
   * Comes before any row is written. The resource's item says that there are rows, so that its removal deletes them.
   *
   * @param withHead Makes the head, which a wide graph's runs write to, and a person who lets a deletion go on.
   */
  async begin(withHead = this.names().length > NARROW): Promise<void> {
    if (this.summary === undefined) {
      this.leased.instance.targets = { serial: 0 } satisfies Summary;
      await this.leased.save();
    }
    if (!withHead || this.hasHead) return;
    await this.table.update(headKey(this.uid), { set: { head: 1 } });
    this.hasHead = true;
  }

  /** Stores those of these rows that have changed. If it returns, every later pass will read what it stored. */
  async write(names: readonly string[]): Promise<void> {
    const { leased, summary } = this;
    const wanted = this.wanted();
    const created = names.some((name) => wanted.has(name) && !this.stored.has(name));
    if (summary) summary.serial = this.ledger.serial;
    // A run's name must never be given twice, so the resource's item takes a row's serial before the row goes.
    const saved = (leased.stored.engine.instance.targets as Summary | undefined)?.serial ?? 0;
    if (names.some((name) => !wanted.has(name) && Number(this.stored.get(name)?.serial) > saved)) await leased.save();
    await forEach(names, (name) => this.writeRow(name, wanted.get(name))).catch((error: unknown) => {
      leased.instance.interrupted = true;
      throw error;
    });
    // A row that did not exist could not be fenced, so a successor may have read the partition without it.
    if (created && !(await leased.isHeld())) throw lost();
  }

  private async writeRow(name: string, wanted: Wanted | undefined): Promise<void> {
    const [key, item, { epoch }] = [rowKey(this.uid, name), this.stored.get(name), this.leased.stored];
    const ours: Check = item ? is.atMost("epoch", epoch) : is.any(is.absent("epoch"), is.atMost("epoch", epoch));
    if (wanted === undefined && item === undefined) return;
    if (wanted === undefined) {
      if (!(await this.table.delete(key, is.any(is.absent("epoch"), ours)))) throw lost();
      this.stored.delete(name);
      return;
    }
    const { reporters, ...content } = wanted;
    const changes = this.changesTo(item, canonical(content), reporters);
    if (Object.keys(changes).length === 0) return;
    const set = { ...changes, epoch, serial: this.ledger.serial, ...(this.hasHead && { wide: 1 }) };
    if (!(await this.table.update(key, { set, when: ours }))) throw lost();
    // What others have added since the read is for the next pass, which their wake-up brings.
    this.stored.set(name, { ...item, ...set, ...key });
  }

  private changesTo(item: Item | undefined, ledger: string, reporters: readonly string[]): NonNullable<Update["set"]> {
    const set: Update["set"] = item?.ledger === ledger ? {} : { ledger };
    for (const run of reporters) if (item?.[REPORTED + run] === undefined) set[REPORTED + run] = 0;
    for (const [run] of attributesOf(item, REPORTED)) {
      if (!reporters.includes(run)) set[REPORTED + run] = set[REPORT + run] = undefined;
    }
    if (this.requestsTaken) for (const [request] of attributesOf(item, REQUEST)) set[REQUEST + request] = undefined;
    return set;
  }

  private wanted(): Map<string, Wanted> {
    const { ledger } = this;
    const rows = new Map<string, Wanted>();
    const at = (name: string): Wanted => rows.get(name) ?? (rows.set(name, blank()).get(name) as Wanted);
    for (const { row, ...declared } of ledger.declared.values()) at(row).declared.push(declared);
    for (const { row, ...trash } of ledger.trash) at(row).trash.push(trash);
    for (const target of ledger.targets()) {
      // The report of the latest success is kept for its outputs, and for news of drift.
      const success = lastSuccess(ledger.of(target));
      for (const entry of ledger.of(target)) {
        const { row, ...content } = entry;
        at(row).entries.push(content);
        if (entry.run !== undefined && (entry.open || entry === success)) at(row).reporters.push(entry.run);
      }
    }
    for (const { entries, declared } of rows.values()) {
      entries.sort((a, b) => a.order - b.order);
      declared.sort((a, b) => (a.name < b.name ? -1 : 1));
    }
    return rows;
  }
}

async function fence(leased: LeasedItem, items: readonly Item[]): Promise<Item[]> {
  const { epoch } = leased.stored;
  const fenced = items.filter((item) => item.epoch === undefined);
  await forEach(
    items.filter((item) => item.epoch !== undefined),
    async ({ pk, sk }) => {
      const item = await leased.backend.table.update({ pk, sk }, { set: { epoch }, when: is.atMost("epoch", epoch) });
      if (item === undefined) throw lost();
      fenced.push(item);
    },
  );
  leased.instance.interrupted = undefined;
  return fenced.sort((a, b) => (a.sk < b.sk ? -1 : 1));
}

function blank(): Wanted {
  return { entries: [], declared: [], trash: [], reporters: [] };
}

function uidOf(leased: LeasedItem): string {
  return leased.found?.metadata.uid ?? "";
}

function lost(): SupersededError {
  return new SupersededError("another pass has written the resource's targets");
}
