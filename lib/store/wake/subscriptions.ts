import { bytesOf, equal, hash } from "../../resource/json.js";
import { type EngineState, LEVEL, type Level } from "../engine-state.js";
import type { Backend } from "../items.js";
import { type Address, textOf } from "../keys.js";
import { isLine } from "../outbox/outbox.js";
import type { Stored } from "../stored.js";
import type { Key } from "../table.js";
import { clearBell, deleteList, type Listed, readSideRows, writeList } from "./side-rows.js";

/** The room for subscriptions in their subscriber's item. The rest are listed beside it. */
const ITEM_BYTES = 2048;

/** An item of this size is too dear to wake once for each thing that changes, so all its subscriptions ring its bell. */
const LARGE_ITEM_BYTES = 12 * 1024;

/** What a subscriber wants to be woken by. */
export interface Interest {
  topic: string;
  level: Level;
  /** Only changes in this namespace. */
  namespace?: string | undefined;
  /** Only changes to resources of at most this seniority. */
  upTo?: string | undefined;
}

/** Where an item lists its subscriptions. */
export type Listing = Pick<EngineState, "subscriptions" | "subscriptionList">;

/** A subscription that is in place. */
interface Made {
  token: string;
  beside: boolean;
}

/** The partition of a topic's subscriptions. */
export function topicPartition(topic: string): string {
  return `s#${topic}`;
}

/** The subscriptions of one pass, and those that the pass before it left. */
export class Subscriptions {
  private readonly address: Address;
  private readonly before: Listing;
  private readonly large: boolean;
  private readonly made = new Map<string, Promise<Made>>();
  private readonly withdrawn = new Set<string>();
  /** The topics whose content this pass, or the one before it, has subscribed to. */
  private readonly followed = new Set<string>();
  private beside: Listed = {};
  private opened: Promise<void> | undefined;
  private room: number;

  constructor(
    { address, engine, bytes }: Stored,
    private readonly leaseToken: string,
  ) {
    this.address = address;
    this.before = { subscriptions: engine.subscriptions, subscriptionList: engine.subscriptionList };
    this.large = bytes >= LARGE_ITEM_BYTES;
    this.room = this.large ? 0 : ITEM_BYTES - bytesOf(engine.subscriptions);
    this.note(Object.keys(engine.subscriptions));
  }

  /** Whether the pass was refused a claim, and still stands in line for it. */
  get inLine(): boolean {
    return [...this.made.keys()].some((id) => isLine(id) && !this.withdrawn.has(id));
  }

  /** The lines that an earlier pass stood in, and that this one has neither joined again nor got to the end of. */
  get linesLeft(): string[] {
    const ids = Object.keys({ ...this.before.subscriptions, ...this.beside });
    return ids.filter((id) => isLine(id) && !this.made.has(id) && !this.withdrawn.has(id)).map(topicOf);
  }

  /** Reads what is listed beside the item. It must come before the first read of a pass. */
  async open(backend: Backend): Promise<void> {
    if (this.before.subscriptionList) await this.openSideRows(backend);
  }

  /** Whether a subscription was in place before the pass began, and can stay as it is. */
  had(interest: Interest): boolean {
    return this.listed(idOf(interest)) !== undefined;
  }

  /** Whether a subscription to one of these topics asks for more than a resource's coming and going. */
  followsContent(topics: readonly string[]): boolean {
    return topics.some((topic) => this.followed.has(topic));
  }

  /** Whether this pass has asked to hear of the creation of what a topic names. */
  awaits(topic: string): boolean {
    return [LEVEL.existence, LEVEL.spec, LEVEL.all].some((level) => this.made.has(idOf({ topic, level })));
  }

  /** Makes sure of a subscription. It must land before the read that it covers. */
  async add(backend: Backend, interest: Interest): Promise<void> {
    const id = idOf(interest);
    const made = this.made.get(id) ?? this.make(backend, id);
    this.made.set(id, made);
    this.withdrawn.delete(id);
    this.note([id]);
    await made.catch((error: unknown) => {
      this.made.delete(id);
      throw error;
    });
  }

  /** Has a subscription end with this pass. */
  withdraw(interest: Interest): void {
    this.withdrawn.add(idOf(interest));
  }

  /**
   * Gives what the item is to list once the pass has ended, and a function that deletes the rest when it does.
   *
   * @param keep `own` is what this pass subscribed to, and `all` adds what the pass before it did.
   */
  async close(backend: Backend, keep: "none" | "own" | "all"): Promise<[Listing, () => Promise<void>]> {
    const { address, before } = this;
    await Promise.allSettled(this.made.values());
    const own = await Promise.all([...this.made].map(async ([id, made]) => [id, await made] as const));
    const entries = (listed: Listed, beside: boolean) =>
      Object.entries(listed).map(([id, token]) => [id, { token, beside }] as const);
    const earlier = [...entries(before.subscriptions, false), ...entries(this.beside, true)];
    // A place in line is kept only by asking again, since a turn that is given to one who does not ask is lost.
    const carried = keep === "all" ? earlier.filter(([id]) => !isLine(id)) : [];
    const kept = new Map(keep === "none" ? [] : [...carried, ...own].filter(([id]) => !this.withdrawn.has(id)));
    const part = (beside: boolean): Listed =>
      Object.fromEntries([...kept].filter(([, made]) => made.beside === beside).map(([id, { token }]) => [id, token]));

    const beside = part(true);
    const unchanged = Object.keys(beside).length > 0 && equal(beside, this.beside);
    const list = unchanged ? before.subscriptionList : await writeList(backend, address, this.leaseToken, beside);
    const tidy = async (): Promise<void> => {
      const keys = [...earlier, ...own]
        .filter(([id, { token }]) => kept.get(id)?.token !== token)
        .map(([id, { token }]) => keyOf(address, id, token));
      await Promise.all(
        [...new Map(keys.map((key) => [key.sk, key])).values()].map((key) => backend.table.delete(key)),
      );
      if (before.subscriptionList && !unchanged) await deleteList(backend, address, before.subscriptionList);
      if (this.opened && list === undefined) await clearBell(backend, address);
    };
    return [{ subscriptions: part(false), subscriptionList: list }, tidy];
  }

  private note(ids: readonly string[]): void {
    for (const id of ids) if (Number(id.split("|")[1]) > LEVEL.existence) this.followed.add(topicOf(id));
  }

  private listed(id: string): Made | undefined {
    const [inItem, beside] = [this.before.subscriptions[id], this.beside[id]];
    if (beside !== undefined) return { token: beside, beside: true };
    return inItem === undefined || (this.large && !isLine(id)) ? undefined : { token: inItem, beside: false };
  }

  private async make(backend: Backend, id: string): Promise<Made> {
    const listed = this.listed(id);
    if (listed) return listed;
    // A line is served in order of key, so its keys begin with the time.
    const token = isLine(id) ? `${Math.floor(backend.clock.now()).toString(36)}.${this.leaseToken}` : this.leaseToken;
    this.room -= bytesOf({ [id]: token });
    const beside = this.room < 0;
    if (beside) await this.openSideRows(backend);
    const set = { subscriber: textOf(this.address), id, leaseToken: token, ...(beside && { beside: 1 }) };
    await backend.table.update(keyOf(this.address, id, token), { set });
    return { token, beside };
  }

  private openSideRows(backend: Backend): Promise<void> {
    const open = async (): Promise<void> => {
      const { listed = {}, hasBell } = await readSideRows(backend, this.address, this.before.subscriptionList);
      if (hasBell) await clearBell(backend, this.address);
      this.beside = listed;
      this.note(Object.keys(listed));
    };
    this.opened ??= open().catch((error: unknown) => {
      this.opened = undefined;
      throw error;
    });
    return this.opened;
  }
}

/** An interest as text, under which its subscriber lists it. */
function idOf({ topic, level, namespace = "", upTo = "" }: Interest): string {
  return `${topic}|${level}|${namespace}|${upTo}`;
}

function topicOf(id: string): string {
  return id.slice(0, id.indexOf("|"));
}

/** Each pass's subscriptions have keys of their own, so that a late unsubscribe cannot remove the next pass's. */
function keyOf(subscriber: Address, id: string, token: string): Key {
  const [, level] = id.split("|");
  return { pk: topicPartition(topicOf(id)), sk: `${level}#${token}#${hash([textOf(subscriber), id])}` };
}
