import type { QueueMessage } from "../../../events/queue.js";
import { hash } from "../../resource/json.js";
import { type Backend, token } from "../../store/items.js";
import type { Address } from "../../store/keys.js";
import type { QueueName } from "../../store/ports.js";
import { type Item, is, type Key, type Update } from "../../store/table.js";
import { setAside, takeBack } from "./set-aside.js";

/** How many invocations each queue runs at once. A new account runs 10 in all, so these leave two to the API and the sweep. */
export const DEFAULT_SLOTS: Record<QueueName, number> = { reconcile: 5, targets: 3 };

/** The most slots that are shared out. Every batch writes the one item that lists them, which more would make too busy. */
export const MAX_SHARED_SLOTS = 100;

/** `h <batch> <lane>` holds the time by which that batch is over. `w <lane>` is there while hints are set aside. */
const [HOLDS, WAITS] = ["h", "w"];

/** How a batch waits for room, in a lane whose other batches are all so young that one is likely to end soon. */
const PATIENCE = { youngMs: 500, waits: 4, waitMs: 50 };

/** What a lane that has hints set aside leaves in the item. */
interface Waiting {
  /** Any address in the lane, to send its turn to. */
  address: Address;
  /** Tells this mark from a later one. */
  batch: string;
}

/** Whether a lane may take one more of the free slots. It may have one, or twice as many as it leaves free. */
export function hasRoom(held: number, free: number): boolean {
  return held === 0 || held + 1 <= 2 * (free - 1);
}

/**
 * One invocation's share of a queue's concurrency. A fair queue only chooses what to deliver once a slot is free, and
 * passes that hang can hold every slot. So each batch notes its lanes in one item, and a lane that has its share sets
 * further hints aside. They are not sent back to the queue, which would deliver them to the free slot again and again.
 */
export class Slot {
  private readonly key: Key;
  private readonly batch: string;
  /** The item as this batch left it on entering. */
  private entered: Item | undefined;

  constructor(
    private readonly backend: Backend,
    private readonly queue: QueueName,
    private readonly slots: number,
  ) {
    this.key = { pk: "plane", sk: `slots#${queue}` };
    this.batch = token(backend.clock).slice(0, 8);
  }

  /** Notes that this batch holds a slot for these lanes. If that fails, they all run. */
  async enter(lanes: readonly string[]): Promise<void> {
    const { table, clock, timing } = this.backend;
    const until = clock.now() + timing.timeoutMs;
    const set = Object.fromEntries(lanes.map((lane) => [this.holding(lane), until]));
    this.entered = await table.update(this.key, { set }).catch(this.warn);
  }

  /**
   * Runs a lane's hints if it has room and none are ahead of them, and otherwise sets them aside. With room it then runs
   * the oldest that were set aside. `run` never rejects. This does if the hints were neither run nor kept.
   */
  async serve(
    lane: string,
    messages: readonly [QueueMessage, ...QueueMessage[]],
    run: (hints: readonly QueueMessage[]) => Promise<void>,
  ): Promise<void> {
    const { backend, entered } = this;
    const mark = `${WAITS} ${idOf(lane)}`;
    const marked = entered?.[mark];
    const room = entered === undefined || (await this.awaitRoom(entered, idOf(lane), marked === undefined));
    const hints = messages.filter(({ turn }) => !turn);
    const { kind, namespace, name } = messages[0];
    const waiting: Waiting = { address: { kind, namespace, name }, batch: this.batch };
    const leaving: Update["set"] = { [this.holding(lane)]: undefined };
    try {
      if (room && marked === undefined) return await run(hints);
      if (hints.length > 0) {
        await setAside(backend, lane, hints);
        // The mark is written after the row, so whoever finds no row and clears an older mark hides nothing.
        leaving[mark] = JSON.stringify(waiting);
      }
      if (!room || entered === undefined || marked === undefined) return;
      const taken = await takeBack(backend, lane);
      if (taken.more) {
        if (this.hasRoom(entered, idOf(lane), true)) await this.call([waiting]);
      } else {
        delete leaving[mark];
        await backend.table
          .update(this.key, { set: { [mark]: undefined }, when: is.equal(mark, marked) })
          .catch(this.warn);
      }
      await run(taken.hints);
    } finally {
      await this.leave(leaving).catch(this.warn);
    }
  }

  /**
   * Whether a lane has room for this batch, now or in a moment. Setting hints aside takes several writes, and frees the
   * slot for a few more, so a burst of quick passes is cheaper if it is left in the queue.
   *
   * @param isNext No hints are set aside ahead of this batch's.
   */
  private async awaitRoom(entered: Item, lane: string, isNext: boolean): Promise<boolean> {
    const { table, clock, timing } = this.backend;
    const ours = attributes(entered, HOLDS).filter(({ parts }) => parts[1] === lane);
    const young = ours.every(({ value }) => Number(value) - timing.timeoutMs > clock.now() - PATIENCE.youngMs);
    for (let [item, waits] = [entered, 0]; !this.hasRoom(item, lane, false); waits++) {
      if (!isNext || !young || waits === PATIENCE.waits) return false;
      await clock.sleep(PATIENCE.waitMs);
      const latest = await table.get(this.key).catch(this.warn);
      // A batch that came later has counted this one.
      const ended = attributes(entered, HOLDS).filter(({ name }) => latest && latest[name] === undefined);
      item = { ...entered, ...Object.fromEntries(ended.map(({ name }) => [name, undefined])) };
    }
    return true;
  }

  /** Gives up a lane's hold, clears those of batches that died, and calls every waiting lane that now has room. */
  private async leave(set: Update["set"]): Promise<void> {
    const { table, clock } = this.backend;
    const dead = attributes(this.entered, HOLDS).filter(({ value }) => Number(value) <= clock.now());
    const cleared = Object.fromEntries(dead.map(({ name }) => [name, undefined]));
    const item = await table.update(this.key, { set: { ...cleared, ...set } });
    if (item === undefined) return;
    const next = attributes(item, WAITS).filter(({ parts: [lane = ""] }) => this.hasRoom(item, lane, true));
    await this.call(next.map(({ value }) => JSON.parse(String(value)) as Waiting));
  }

  private async call(lanes: readonly Waiting[]): Promise<void> {
    const turns = lanes.map(({ address }) => ({ body: { ...address, turn: true } }));
    if (turns.length > 0) await this.backend.queues.send(this.queue, turns).catch(this.warn);
  }

  /** Whether a lane has room for this batch, or, counting this one, for another. */
  private hasRoom(item: Item, lane: string, another: boolean): boolean {
    const now = this.backend.clock.now();
    const holds = attributes(item, HOLDS).filter(
      ({ parts: [batch], value }) => Number(value) > now && (another || batch !== this.batch),
    );
    const busy = new Set(holds.map(({ parts: [batch] }) => batch)).size;
    return hasRoom(holds.filter(({ parts }) => parts[1] === lane).length, this.slots - busy);
  }

  private holding(lane: string): string {
    return `${HOLDS} ${this.batch} ${idOf(lane)}`;
  }

  /** Nothing here is needed for a change to be seen, since the sweep repairs whatever hint goes astray. */
  private readonly warn = (error: unknown): undefined => {
    this.backend.warn("the queue's slots could not be shared out", error);
  };
}

/** Short, so that the item stays within one write unit. */
function idOf(lane: string): string {
  return hash(lane).slice(0, 8);
}

function attributes(item: Item | undefined, type: string): { name: string; parts: string[]; value: unknown }[] {
  return Object.entries(item ?? {})
    .filter(([name]) => name.startsWith(`${type} `))
    .map(([name, value]) => ({ name, parts: name.split(" ").slice(1), value }));
}
