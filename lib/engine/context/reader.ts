import type { Query, ReadOptions, Reads } from "../../contract/context.js";
import { TerminalError } from "../../contract/errors.js";
import { isReady } from "../../resource/conditions.js";
import { asOthersSee } from "../../resource/grace.js";
import { compare, own } from "../../resource/json.js";
import { type Kind, kindId } from "../../resource/kind.js";
import { MAX_NAME } from "../../resource/limits.js";
import { truncate } from "../../resource/text.js";
import { isDeleting, type ObjectRef, type Ref, type Resource } from "../../resource/types.js";
import { typed } from "../../resource/validate.js";
import { LEVEL } from "../../store/engine-state.js";
import { canBeFollowed, indexKey } from "../../store/index/index-keys.js";
import { lookUp } from "../../store/index/indexes.js";
import { type Address, addressOf, isAddressable, seniority, textOf } from "../../store/keys.js";
import type { LeasedItem } from "../../store/lease/lease.js";
import { topic } from "../../store/outbox/outbox.js";
import type { Interest } from "../../store/wake/subscriptions.js";
import type { Plane } from "../plane.js";
import type { Redactor } from "./redactor.js";

/** Reads for a pass, which subscribe before they read, or for an event handler, which has no lease and does not. */
export class Reader implements Reads {
  /** What `get` found missing or not Ready: the likely causes of a wait. */
  readonly unready: ObjectRef[] = [];
  /** The resources that it has followed or listed. */
  readonly seen = new Set<string>();

  constructor(
    private readonly plane: Plane,
    private readonly leased?: LeasedItem,
    private readonly redactor?: Redactor,
  ) {}

  /** Notes what a controller gets or gives. If that is a Secret, its values stay out of all that is reported. */
  handled<T extends { apiVersion?: unknown; kind?: unknown }>(resource: T): T {
    this.redactor?.learnFrom(resource);
    this.plane.recorder?.handled?.(resource);
    return resource;
  }

  /** Where a name is, the namespace defaulting to that of the pass's resource. */
  locate(kind: Kind, name: string | Ref): Address {
    if (this.plane.registry.kind(kindId(kind)) === undefined) {
      throw new TerminalError(
        "KindNotServed",
        `the plane does not serve ${kind.kind}; add it to the controller's \`uses\``,
      );
    }
    const ref = typeof name === "string" ? { name } : name;
    return addressOf(kind, { name: ref.name, namespace: ref.namespace ?? this.leased?.address.namespace });
  }

  /** Subscribes to one resource. */
  async follow(address: Address, on: keyof typeof LEVEL = "all"): Promise<void> {
    if (!isAddressable(address)) return;
    this.seen.add(textOf(address));
    await this.leased?.subscribe({ topic: topic.resource(address), level: LEVEL[on] });
  }

  async get<T extends Resource>(kind: Kind<T>, name: string | Ref, options: ReadOptions = {}): Promise<T | undefined> {
    const address = this.locate(kind, name);
    await this.follow(address, options.on);
    const stored = await this.plane.store.get(kind, address);
    const resource = stored && asOthersSee(this.handled(stored));
    this.noteIfUnready(kind, address, resource);
    return resource && typed(kind, resource).resource;
  }

  async list<T extends Resource, I extends string>(kind: Kind<T, unknown, I>, query: Query<I> = {}): Promise<T[]> {
    const search = this.search(kind, query);
    await this.leased?.subscribe(search.interest);
    const found = await search.run(query.limit);
    for (const { metadata } of found) this.seen.add(textOf(addressOf(kind, metadata)));
    const order = ({ metadata }: Resource): string => `${metadata.namespace ?? ""}#${metadata.name}`;
    return found.sort((a, b) => compare(order(a), order(b)));
  }

  /** The most senior match. The subscription must precede the read, but its bound comes from the read: hence the loop. */
  async oldest<T extends Resource, I extends string>(
    kind: Kind<T, unknown, I>,
    query: Query<I>,
  ): Promise<T | undefined> {
    const { interest, run, indexed } = this.search(kind, query);
    if (!indexed)
      throw new TerminalError("BadQuery", `oldest() across namespaces needs a global index of ${kind.kind}`);
    const covered = new Set<string | undefined>();
    for (let round = 0; ; round++) {
      const [found] = await run(1);
      const upTo = found && seniority(found);
      const wanted = { ...interest, upTo };
      if (covered.has(undefined) || covered.has(upTo)) return found;
      const listed = this.leased?.subscriptions.had(wanted) ?? true;
      const made = round < 2 || listed ? wanted : interest;
      await this.leased?.subscribe(made);
      if (listed) return found;
      covered.add(made.upTo);
    }
  }

  private noteIfUnready(kind: Kind, address: Address, resource: Resource | undefined): void {
    const { name, namespace } = address;
    if (resource && (isReady(resource) || this.plane.registry.controller(kind) === undefined)) return;
    this.unready.push({
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      name: truncate(name, MAX_NAME),
      namespace: truncate(namespace, 64) || undefined,
    });
  }

  private search<T extends Resource>(kind: Kind<T>, query: Query): Search<T> {
    const { index, labels = {}, includeDeleting = false } = query;
    const definition = index && own(kind.indexes, index[0]);
    if (index && !definition) throw new TerminalError("BadQuery", `${kind.kind} has no index "${index[0]}"`);
    const everywhere = query.namespace === "*" || (definition?.global === true && query.namespace === undefined);
    const { namespace } = this.locate(kind, { name: "", namespace: query.namespace });
    const scope = everywhere || !kind.namespaced ? undefined : namespace;
    const [label] = Object.entries(labels);
    const local = !everywhere || !kind.namespaced;
    const key = index && (local || definition?.global) ? indexKey.index(kind, namespace, ...index) : undefined;
    const byIndex = key && (!this.leased || canBeFollowed(kindId(kind), key)) ? key : undefined;
    const name = byIndex ?? (label && local ? indexKey.label(kind, namespace, ...label) : undefined);

    // A test that the index key does not cover can change with no change to who is under the key.
    const untested = Object.keys(labels).length + (index ? 1 : 0) > (name ? 1 : 0);
    const level =
      index && !byIndex ? LEVEL.all : LEVEL[untested && query.on === "existence" ? "spec" : (query.on ?? "all")];
    const matches = (resource: T): boolean =>
      (includeDeleting || !isDeleting(resource)) &&
      (scope === undefined || resource.metadata.namespace === scope) &&
      Object.entries(labels).every(([key, value]) => own(resource.metadata.labels, key) === value) &&
      (!index || byIndex !== undefined || definition?.values(resource).includes(index[1]) === true);

    const run = async (limit?: number): Promise<T[]> => {
      const found: T[] = [];
      for await (const doc of this.candidates(kind, name, scope, limit)) {
        const { resource } = typed(kind, asOthersSee(doc));
        if (matches(resource) && found.push(this.handled(resource)) === limit) break;
      }
      return found;
    };
    return { interest: { topic: name ?? topic.kind(kindId(kind)), level, namespace: scope }, run, indexed: !!name };
  }

  private async *candidates(
    kind: Kind,
    name: string | undefined,
    namespace?: string,
    limit?: number,
  ): AsyncGenerator<Resource> {
    const { store } = this.plane;
    if (name !== undefined) {
      for await (const found of lookUp(store.backend, name, limit))
        if (found.state === "confirmed") yield found.stored.doc;
      return;
    }
    const { items, unreadable } = await store.list(kind, { namespace });
    // Leaving it out would make a failed read look like an absence.
    if (unreadable[0]) throw unreadable[0];
    for (const { doc } of items) yield doc;
  }
}

interface Search<T> {
  interest: Interest;
  indexed: boolean;
  run(limit?: number): Promise<T[]>;
}
