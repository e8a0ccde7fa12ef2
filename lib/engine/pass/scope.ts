import { AsyncLocalStorage } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import { equal } from "../../resource/json.js";
import { itemKey } from "../../store/keys.js";
import type { LeasedItem } from "../../store/lease/lease.js";
import type { Table } from "../../store/table.js";
import { watching } from "../../store/wake/watched.js";
import type { Redactor } from "../context/redactor.js";
import { type Plane, withRuntime } from "../plane.js";
import type { Environment } from "../runtime.js";

/** The pass ran out of time. */
export class PassTimeoutError extends Error {
  override readonly name = "PassTimeoutError";

  constructor(seconds: number) {
    super(`the pass did not end within ${seconds} s; do less in one pass, or make the slow work a target`);
  }
}

/** Something was asked of a pass that is over. */
export class PassEndedError extends Error {
  override readonly name = "PassEndedError";

  constructor() {
    super("the pass has ended, so its context can do nothing more; await all work before returning");
  }
}

/** Follows each pass through its awaits, so that a client that is kept across passes acts for the one that calls it. */
const running = new AsyncLocalStorage<PassScope>();

/** The pass on whose behalf the calling code runs. Throws if there is none, or if it is over. */
export function callingPass(): PassScope {
  const scope = running.getStore();
  if (scope === undefined) throw new PassEndedError();
  scope.signal.throwIfAborted();
  return scope;
}

/** The signal of the pass on whose behalf the calling code runs, if any. */
export function callingSignal(): AbortSignal | undefined {
  return running.getStore()?.signal;
}

/** Text without the secrets of the pass, ended or not, on whose behalf the calling code runs. */
export function redactedForCaller(text: string): string {
  return running.getStore()?.redactor.text(text) ?? text;
}

/** The time in which a pass may act. Whatever is lent through it stops working when that is over. */
export class PassScope {
  /** Whether the pass has changed a resource other than its own. */
  changedOthers = false;
  /** Whether its work ended with a call still under way, as after a forgotten `await`. */
  leftUnfinished = false;
  /** Whether a request to the table failed, which is no fault of the controller's. */
  tableFailed = false;
  private calls = 0;
  private readonly controller = new AbortController();
  private readonly writes = new Set<Promise<unknown>>();

  /** @param deadline When its time is up, on the plane's clock. */
  constructor(
    readonly environment: Environment,
    readonly redactor: Redactor,
    private readonly leased: LeasedItem,
    readonly deadline: number,
    private readonly seconds: number,
  ) {
    setMaxListeners(0, this.controller.signal);
  }

  /** Aborts when the pass ends. It looks at the clock, since a process that thaws runs on before its timers fire. */
  get signal(): AbortSignal {
    const { controller, leased } = this;
    if (!controller.signal.aborted && leased.backend.clock.now() >= this.deadline) this.expire();
    if (leased.lost) controller.abort(leased.lost);
    return controller.signal;
  }

  /**
   * Runs the work of the pass, and ends the scope when that ends or its time is up, whether or not it heeds the signal.
   * It returns only when no write of the work's is still on its way to the table.
   */
  async run<T>(work: () => Promise<T>): Promise<T> {
    const { clock } = this.leased.backend;
    const cancel = clock.timer(this.deadline - clock.now(), () => this.expire());
    const { signal } = this;
    try {
      signal.throwIfAborted();
      return await new Promise<T>((resolve, reject) => {
        signal.addEventListener("abort", () => reject(signal.reason));
        running.run(this, work).then(resolve, reject);
      });
    } finally {
      cancel();
      this.leftUnfinished = this.calls > 0;
      this.controller.abort(new PassEndedError());
      await Promise.allSettled(this.writes);
      await this.leased.idle();
      this.leased.detach();
      if (signal.reason instanceof PassTimeoutError) this.leased.instance.interrupted = true;
    }
  }

  /** The plane, and the item on it, with a table that refuses every request once the pass is over. */
  lend(plane: Plane, leased: LeasedItem): { plane: Plane; leased: LeasedItem } {
    const lent = { ...plane, ...withRuntime(plane, { ...plane.runtime, table: this.guardTable(plane.runtime.table) }) };
    return { plane: lent, leased: leased.through(lent.store.backend, () => this.signal.aborted) };
  }

  /** Pauses, and rejects if the pass is over by then. No pause outlasts the deadline. */
  async sleep(ms: number): Promise<void> {
    const { clock } = this.leased.backend;
    this.signal.throwIfAborted();
    await this.counting(clock.sleep(Math.max(0, Math.min(ms || 0, this.deadline - clock.now()))));
    this.signal.throwIfAborted();
  }

  /** A function that rejects once the pass is over. */
  refusing<Args extends unknown[], T>(call: (...args: Args) => Promise<T>): (...args: Args) => Promise<T> {
    return async (...args) => {
      this.signal.throwIfAborted();
      return this.counting(call(...args));
    };
  }

  /** Notes that a call is under way. */
  async counting<T>(call: Promise<T>): Promise<T> {
    this.calls++;
    try {
      return await call;
    } finally {
      this.calls--;
    }
  }

  /** A function that does nothing once the pass is over. It does not throw, since a stray callback has no catcher. */
  ignoring<Args extends unknown[]>(call: (...args: Args) => unknown): (...args: Args) => void {
    return (...args) => {
      if (!this.signal.aborted) call(...args);
    };
  }

  private expire(): void {
    this.controller.abort(new PassTimeoutError(this.seconds));
  }

  private guardTable(table: Table): Table {
    const tracked = <T>(write: Promise<T>): Promise<T> => {
      this.writes.add(write);
      return write.finally(() => this.writes.delete(write));
    };
    const noted = <T>(request: Promise<T>): Promise<T> =>
      request.catch((error: unknown) => {
        this.tableFailed = true;
        throw error;
      });
    const { home } = this.leased.backend;
    if (home) home.awaited ??= new Set();
    const reads = watching(table, this.leased.subscriptions, home?.awaited);
    return {
      get: this.refusing((...args) => noted(reads.get(...args))),
      query: this.refusing((...args) => noted(reads.query(...args))),
      due: this.refusing((...args) => table.due(...args)),
      changed: this.refusing((...args) => table.changed(...args)),
      update: this.refusing((key, update) => {
        this.changedOthers ||= update.set?.doc !== undefined && !equal(key, itemKey(this.leased.address));
        return tracked(noted(table.update(key, update)));
      }),
      delete: this.refusing((...args) => tracked(noted(table.delete(...args)))),
    };
  }
}
