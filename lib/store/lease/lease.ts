import { clone, equal, type JsonObject } from "../../resource/json.js";
import type { Kind } from "../../resource/kind.js";
import { isDeleting, type Resource } from "../../resource/types.js";
import { ENGINE } from "../admission/actor.js";
import { admit } from "../admission/admit.js";
import { entriesAreCurrent } from "../admission/entries.js";
import { ENGINE_MANAGER } from "../admission/size.js";
import type { EngineState, InstanceState, Outbox, OutboxEntry } from "../engine-state.js";
import { type Author, keepLastRecord } from "../history/record.js";
import { isCatchingUp } from "../home.js";
import { type Backend, backOffOnConflict, type Change, hint, readItem, token, writeItem } from "../items.js";
import { type Address, itemKey, shardOf } from "../keys.js";
import { withoutDelivered } from "../outbox/outbox.js";
import type { Timing } from "../ports.js";
import { FORMAT, liveDoc, type Stored, tryDecode, UnreadableError } from "../stored.js";
import { type Item, is, type Table } from "../table.js";
import { type Interest, Subscriptions } from "../wake/subscriptions.js";
import { WritePace } from "./write-pace.js";

export { ENGINE_MANAGER };

/** How soon an outbox that could not be emptied is tried again. */
const REDELIVERY_MS = 15_000;

/** The pass is no longer about what is stored: it lost its lease, or the resource was replaced under it. Never catch it. */
export class SupersededError extends Error {
  override readonly name = "SupersededError";
}

/** What a pass leaves behind. */
export interface ReleaseOptions {
  /** When it is next due; undefined for never. A wake-up since the pass began overrides it. */
  dueAt: number | undefined;
  /** No pass starts before this, unless the spec is edited. */
  holdUntil?: number | undefined;
  /** The part of the outbox that has been done. */
  delivered: Outbox;
  /** Keep the previous pass's subscriptions too, as after a pass that did not finish its reads. */
  keepSubscriptions: boolean;
}

/** Waits of up to a sweep and a half get their own delayed message; the sweep carries longer ones. */
export function hasOwnHint(dueAt: number, now: number, { sweepMs }: Timing): boolean {
  return dueAt <= now + 1.5 * sweepMs;
}

/** A resource's lease, held by one pass. Every write through it is conditional on still holding it. */
export class LeasedItem {
  /** What to remember of the resource. Change it in place; it is stored with the next write. */
  instance: InstanceState;
  /** Its entries in views, stored likewise. */
  views: EngineState["views"];
  /** The resource as the pass found it; undefined on a tombstone. */
  readonly found: Resource | undefined;
  /** Whether a wake-up began the pass, rather than the previous pass's timer. */
  readonly woken: boolean;
  /** Set once a write has found that another pass has the lease. */
  lost: SupersededError | undefined;
  readonly subscriptions: Subscriptions;
  /** The id of the deletion that the pass found, if that could be taken back. */
  private readonly deletion: string | undefined;
  /** The mark that its writes put on an item which has yet to run in this table. */
  private readonly arrival: { home: string } | undefined;
  private readonly pace = new WritePace();
  private outgoing: OutboxEntry[] = [];
  private writing: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly backend: Backend,
    readonly kind: Kind,
    /** The item as last read or written. */
    public stored: Stored,
    readonly lease: { token: string; until: number },
  ) {
    this.found = liveDoc(stored);
    // A rehearsal is given a deleted resource as if it were not.
    this.deletion = isDeleting(stored.doc) ? stored.engine.deletion?.id : undefined;
    this.woken = stored.dueAt !== stored.engine.timerAt;
    this.instance = clone(stored.engine.instance);
    this.views = clone(stored.engine.views);
    this.subscriptions = new Subscriptions(stored, lease.token);
    this.pace.count(backend, stored.bytes);
    if (stored.tries > 1) this.instance.interrupted = true;
    if (isCatchingUp(backend, stored)) this.instance.restored = true;
    const home = backend.home?.mark;
    this.arrival = home === undefined || home === stored.home ? undefined : { home };
  }

  /**
   * Takes the lease if the item is due and free. The update returns the item, so a pass needs no read.
   * An item that cannot be decoded stays leased, so that it is reported once a lease and no more.
   *
   * @param at The time that the message was meant for, which covers a clock that is behind its sender's.
   */
  static async take(backend: Backend, kind: Kind, address: Address, at = 0): Promise<LeasedItem | undefined> {
    const now = backend.clock.now();
    const lease = { token: token(backend.clock), until: now + backend.timing.leaseMs };
    const latest = Math.max(now, at);
    const free = is.any(is.absent("leaseToken"), is.below("leaseUntil", now), is.equal("leaseToken", lease.token));
    const due = is.any(is.above("wake", 0), is.atMost("dueAt", latest), is.present("leaseToken"));
    const cool = is.any(is.absent("holdUntil"), is.atMost("holdUntil", latest));
    const item = await backend.table.update(itemKey(address), {
      set: { leaseToken: lease.token, leaseUntil: lease.until, wake: 0, turns: undefined },
      add: { tries: 1, epoch: 1 },
      when: is.all(is.atMost("format", FORMAT), free, due, cool),
    });
    const stored = item && tryDecode(item, kind);
    if (stored instanceof UnreadableError) throw stored;
    return stored && new LeasedItem(backend, kind, stored, lease);
  }

  /** Where the resource is stored. */
  get address(): Address {
    return this.stored.address;
  }

  /** Whether the resource that the pass found is still there. */
  get isCurrent(): boolean {
    return this.found !== undefined && liveDoc(this.stored)?.metadata.uid === this.found.metadata.uid;
  }

  /** Whether no other pass has taken the lease. That takes a read only once another's clock may show it expired. */
  async isHeld(): Promise<boolean> {
    const { clock, timing } = this.backend;
    if (clock.now() < this.lease.until - timing.leaseMs + timing.timeoutMs) return true;
    return (await readItem(this.backend, this.address))?.lease?.token === this.lease.token;
  }

  /**
   * A handle on this item whose requests go to another backend. Once `isRevoked`, what is changed through it in place
   * is a copy, which no write stores.
   */
  through(backend: Backend, isRevoked: () => boolean): LeasedItem {
    return new Proxy(this, {
      get(item, member, handle) {
        if (member === "backend") return backend;
        const changedInPlace = member === "instance" || member === "views" || member === "outgoing";
        return changedInPlace && isRevoked() ? clone(item[member]) : Reflect.get(item, member, handle);
      },
    });
  }

  /** Resolves when no write that was asked for is still under way. */
  async idle(): Promise<void> {
    await this.writing;
  }

  /** Replaces `instance` and `views` by copies, out of the reach of whoever kept a part of them. */
  detach(): void {
    this.instance = clone(this.instance);
    this.views = clone(this.views);
  }

  /** Makes sure of a subscription. One that the previous pass listed is not written again. */
  subscribe(interest: Interest): Promise<void> {
    return this.subscriptions.add(this.backend, interest);
  }

  /** Adds entries to the outbox with the next write. */
  enqueue(...outgoing: OutboxEntry[]): void {
    this.outgoing.push(...outgoing);
  }

  /** Stores `instance` now, and returns the resource as stored, which may be newer than the one that the pass found. */
  save(): Promise<Resource> {
    return this.write(() => ({}));
  }

  /**
   * Changes the resource or its status, and stores `instance` with it. `change` gets a copy of what is stored,
   * and runs again if someone else wrote first. If it changes nothing, nothing is written.
   *
   * @param author Whom history names, if the change is to anything that has a history.
   */
  edit(
    change: (resource: Resource) => void,
    subresource?: "status",
    author: Author | undefined = subresource ? undefined : { actor: ENGINE },
  ): Promise<Resource> {
    return this.write((live) => {
      const sent = clone(live) as Resource & JsonObject;
      change(sent);
      if (equal(sent, live)) return undefined;
      const { address } = this;
      const request = { manager: ENGINE_MANAGER, subresource, address, sent, uid: live.metadata.uid };
      const flags = this.backend.kinds.flagsOf(this.kind);
      const doc = admit(this.kind, live, { ...request, flags, operation: "Update", now: this.backend.clock.now() });
      return doc === live ? undefined : { doc, author, remove: isDeleting(doc) && !doc.metadata.finalizers?.length };
    });
  }

  /** Says in a deleted resource that its grace is over. */
  async endGrace(): Promise<void> {
    await this.write(({ metadata: { deletionGracePeriodSeconds: _over, ...metadata } }) => ({
      doc: { ...this.stored.doc, metadata },
    }));
  }

  /** Makes it too late to take the deletion back. Await it before anything is torn down: it throws if that came first. */
  async beginTeardown(): Promise<void> {
    await this.write(() => {
      const { deletion } = this.stored.engine;
      return deletion && !deletion.begun ? { engine: { deletion: { ...deletion, begun: true } } } : undefined;
    });
  }

  /** Brings the index entries up to date, as after a release that changed the kind's indexes. */
  async reindex(): Promise<void> {
    if (this.found && !entriesAreCurrent(this.backend, this.kind, this.stored)) await this.save();
  }

  /** Stores entries that no write has carried yet, so that they are in the outbox before they are delivered. */
  async flush(): Promise<void> {
    if (this.outgoing.length > 0 && this.isCurrent) await this.save();
  }

  /** Takes what was delivered out of the outbox and adds entries to it, even on a tombstone. */
  updateOutbox(delivered: Outbox, outgoing: readonly OutboxEntry[]): Promise<void> {
    return this.inTurn(() =>
      this.commit(({ engine }) => ({ engine: { outbox: withoutDelivered(engine.outbox, delivered) }, outgoing })),
    );
  }

  /** Ends the pass: gives up the lease, sets when the item is next due, and sends a hint if that is soon. */
  async release(ending: ReleaseOptions): Promise<void> {
    const { backend, address } = this;
    await this.writing;
    const keep = !this.isCurrent ? "none" : ending.keepSubscriptions ? "all" : "own";
    const [listing, unsubscribe] = await this.subscriptions.close(backend, keep);
    let [dueAt, holdUntil]: (number | undefined)[] = [];
    await this.commit((stored) => {
      const outbox = withoutDelivered(stored.engine.outbox, ending.delivered);
      // A turn at a claim is no news to a pass that got the claim, or no longer asks for it.
      const woken = stored.wake > (this.subscriptions.inLine ? 0 : stored.turns);
      const edited =
        stored.doc.metadata.generation !== this.found?.metadata.generation ||
        isDeleting(stored.doc) !== (this.found && isDeleting(this.found));
      holdUntil = edited || !this.isCurrent ? undefined : ending.holdUntil;
      const now = backend.clock.now();
      const undelivered = Object.keys(outbox).length > 0 || (this.isCurrent && this.outgoing.length > 0);
      dueAt = woken ? now : undelivered ? Math.min(ending.dueAt ?? Infinity, now + REDELIVERY_MS) : ending.dueAt;
      const due = { dueAt, dueShard: dueAt === undefined ? undefined : shardOf(address), holdUntil };
      const free = { leaseToken: undefined, leaseUntil: undefined, tries: undefined };
      const set = { ...due, ...free, ...(!woken && { wake: 0, turns: undefined }) };
      // Once the counter has moved the item stays due, however much further it moves.
      return {
        engine: { outbox, ...listing, timerAt: woken ? undefined : dueAt },
        update: { set, when: woken ? undefined : is.equal("wake", stored.wake) },
      };
    });
    await this.hintNext(dueAt, holdUntil);
    await unsubscribe();
  }

  /** Gives the lease back as if it had not been taken. The item stays due, and no hint is sent. */
  async giveBack(): Promise<void> {
    const set = { leaseToken: undefined, leaseUntil: undefined, tries: this.stored.tries - 1 || undefined };
    const when = is.equal("leaseToken", this.lease.token);
    await this.backend.table.update(itemKey(this.address), { set, add: { wake: 1 }, when });
  }

  /** Deletes a tombstone's item. False if it was written meanwhile. */
  async purge(): Promise<boolean> {
    await keepLastRecord(this.backend, this.kind, this.stored);
    const unchanged = is.all(is.equal("rev", this.stored.rev), is.equal("leaseToken", this.lease.token));
    return this.backend.table.delete(itemKey(this.address), unchanged);
  }

  private async hintNext(dueAt: number | undefined, holdUntil: number | undefined): Promise<void> {
    const { backend, address } = this;
    const now = backend.clock.now();
    // Hints are dropped during a hold, so one must arrive at its end.
    if (holdUntil !== undefined) await hint(backend, [address], holdUntil);
    if (dueAt === undefined || dueAt <= (holdUntil ?? 0) || !hasOwnHint(dueAt, now, backend.timing)) return;
    await hint(backend, [address], dueAt);
  }

  private write(decide: (live: Resource) => Change | undefined): Promise<Resource> {
    return this.inTurn(async () => {
      await this.commit((stored) => {
        if (!this.isCurrent) throw new SupersededError("the resource was removed during the pass");
        if (this.deletion !== undefined && stored.engine.deletion?.id !== this.deletion)
          throw new SupersededError("the deletion was taken back during the pass");
        return decide(stored.doc);
      });
      return clone(this.stored.doc);
    });
  }

  /** Writes are made one at a time, so that concurrent steps of a pass do not fail each other's conditions. */
  private inTurn<T>(write: () => Promise<T>): Promise<T> {
    const result = this.writing.then(write);
    this.writing = result.catch(() => undefined);
    return result;
  }

  private async commit(decide: (stored: Stored) => Change | undefined): Promise<void> {
    const { backend, address } = this;
    const ours = is.equal("leaseToken", this.lease.token);
    for (let attempt = 1; ; attempt++) {
      let change = decide(this.stored);
      // A read is far cheaper than a write that fails because the item changed during the wait.
      if (change !== undefined && (await this.pace.wait(backend))) {
        this.adopt(await readItem(backend, address));
        change = decide(this.stored);
      }
      if (change === undefined) return;
      const outgoing = this.isCurrent ? [...this.outgoing] : [];
      const written = await writeItem(backend, this.kind, address, this.stored, {
        ...change,
        outgoing: [...outgoing, ...(change.outgoing ?? [])],
        engine: { ...change.engine, ...(this.isCurrent && { instance: this.instance, views: this.views }) },
        update: {
          ...change.update,
          set: { ...change.update?.set, ...this.arrival },
          when: change.update?.when ? is.all(ours, change.update.when) : ours,
        },
      });
      this.pace.count(backend, Math.max(this.stored.bytes, written.stored?.bytes ?? 0));
      if (written.landed) {
        this.stored = written.stored;
        this.outgoing = this.outgoing.slice(outgoing.length);
        return;
      }
      await backOffOnConflict(backend, address.name, attempt);
      this.adopt(attempt > 1 ? await readItem(backend, address) : written.stored);
    }
  }

  /** Goes on from the item as someone else left it, unless the lease has gone. */
  private adopt(stored: Stored | undefined): void {
    if (stored?.lease?.token !== this.lease.token) {
      this.lost = new SupersededError("the pass lost its lease");
      throw this.lost;
    }
    this.stored = stored;
  }
}

/** Ends the lease on an item, if it has one. Only for a host that knows that the holder is dead. */
export async function voidLease(table: Table, { pk, sk, leaseToken }: Item): Promise<void> {
  if (leaseToken !== undefined)
    await table.update({ pk, sk }, { set: { leaseUntil: 0 }, when: is.equal("leaseToken", leaseToken) });
}
