import { PassScope } from "../../../lib/engine/pass/scope.js";
import { ApiError } from "../../../lib/index.js";
import type { withCondition } from "../../../lib/resource/conditions.js";
import { bytesOf } from "../../../lib/resource/json.js";
import { LIMITS } from "../../../lib/resource/limits.js";
import type { checkSize } from "../../../lib/store/admission/size.js";
import type { EngineState } from "../../../lib/store/engine-state.js";
import { LeasedItem } from "../../../lib/store/lease/lease.js";
import { Store } from "../../../lib/store/store.js";
import type { Item, Key, Update } from "../../../lib/store/table.js";
import {
  GATES_HOLD,
  NO_LOST_CHANGE,
  NO_LOST_WAKE_UP,
  NOT_WEDGED,
  NOTHING_ORPHANED,
  ONE_WRITER,
  QUIET,
} from "../guarantees.js";
import { RESYNC_SECONDS, type Stage } from "../stage.js";
import {
  assuming,
  type Break,
  context,
  editing,
  isLease,
  isRelease,
  type Mutation,
  member,
  named,
  of,
  setting,
  table,
  timing,
  unseen,
  updates,
} from "./tools.js";

const engineOf = (item: Partial<Item> | Update["set"]): Partial<EngineState> =>
  JSON.parse(String(item?.engine ?? "{}"));
const untilResync = (update: Update, { now }: Stage): Update =>
  setting(update, { dueAt: now() + RESYNC_SECONDS * 1000, dueShard: "0" });

/** Holds each subscription back until the handler's next read has been answered, or it writes again. */
const subscribingLate: Break = table((real) => {
  const held: [Key, Update][] = [];
  const flush = () => Promise.all(held.splice(0).map((write) => real.update(...write)));
  return {
    get: (key) => real.get(key).finally(flush),
    async update(key, update) {
      if (!key.pk.startsWith("s#name:")) return flush().then(() => real.update(key, update));
      held.push([key, update]);
      return { ...key };
    },
  };
});

/** Stores a resource's subscriptions to one topic under one key, whichever pass makes them. */
const sharingSubscriptions: Break = table((real) => {
  const shared = (key: Key): Key => (key.pk.startsWith("s#") ? { ...key, sk: key.sk.replace(/#.*#/, "#0#") } : key);
  return {
    update: (key, update) => real.update(shared(key), update),
    delete: (key, when) => real.delete(shared(key), when),
  };
});

/** The mechanisms of the store and of a pass. */
export const ENGINE_MUTATIONS: Mutation[] = [
  ...of(NO_LOST_CHANGE, [
    [
      "A write makes its item due",
      "pools",
      updates(
        "r#",
        (update, { dueAt, dueShard }) =>
          !!update.set?.rev && !!update.add?.wake && setting(update, { dueAt, dueShard }),
      ),
    ],
    ["The sweep sends what is due", "pools", table(() => ({ due: async () => [] }))],
    [
      "A write during a pass keeps the item due",
      "pools",
      updates(
        "r#",
        (update, { wake }, stage) => isRelease(update) && !!wake && setting(untilResync(update, stage), { wake: 0 }),
      ),
    ],
    ["An expired lease is taken over", "pools", updates("r#", (update) => assuming(update, "leaseUntil", "<", false))],
    [
      "A name created again inherits the outbox",
      "pools",
      updates(
        "r#",
        (update, item) =>
          item.removedAt !== undefined &&
          !!update.add?.wake &&
          editing<EngineState>(update, "engine", ({ outbox }) => {
            for (const key of Object.keys(engineOf(item).outbox ?? {})) delete outbox[key];
          }),
      ),
    ],
    [
      "An older pass cannot overwrite a view's entry",
      "edge",
      updates("v#", (update) => ({ ...update, when: undefined })),
    ],
  ]),
  ...of(ONE_WRITER, [
    [
      "A lease is taken only when it is free",
      "pools",
      updates("r#", (update) => assuming(update, "leaseUntil", "<", true)),
    ],
    ["A lease outlasts the function's timeout", "pools", timing({ leaseMs: 60_000 })],
    [
      "A commit is conditional on the lease",
      "pools",
      updates("r#", (update) => !isLease(update) && assuming(update, "leaseToken", "=", true)),
    ],
    [
      "A pass writes only to the uid that it found",
      "pools",
      member(
        LeasedItem.prototype,
        "isCurrent",
        () =>
          function (this: LeasedItem) {
            return this.found !== undefined && this.stored.removedAt === undefined;
          },
      ),
    ],
    [
      "A context ends with its pass",
      "neighbours",
      member(PassScope.prototype, "signal", () => () => new AbortController().signal),
    ],
    [
      "A claim is written on condition of its version",
      "pools",
      updates("c#", (update) => ({ ...update, when: undefined })),
    ],
    [
      "The intent to claim is stored first",
      "pools",
      updates("r#", (update) =>
        editing<EngineState>(update, "engine", ({ instance }) => {
          instance.claims = Object.fromEntries(
            Object.entries(instance.claims ?? {}).filter(([, value]) => value !== null),
          );
        }),
      ),
    ],
  ]),
  ...of(NO_LOST_WAKE_UP, [
    ["A read subscribes first", "pools", subscribingLate],
    ["A subscriber's read marks the item as watched", "pools", named("store/watching", () => (real: unknown) => real)],
    [
      "A subscriber that finds a name missing marks its kind",
      "pools",
      named("store/markAwaited", () => async () => undefined),
    ],
    [
      "A release is conditional on the wake counter",
      "pools",
      updates("r#", (update) => assuming(update, "wake", "=", true)),
    ],
    [
      "An item stays due until its outbox is delivered",
      "pools",
      updates(
        "r#",
        (update, { wake }, stage) =>
          isRelease(update) &&
          !wake &&
          Object.keys(engineOf(update.set).outbox ?? {}).length > 0 &&
          untilResync(update, stage),
      ),
    ],
    [
      "Only what was delivered leaves the outbox",
      "pools",
      updates(
        "r#",
        (update) =>
          isRelease(update) &&
          editing(update, "engine", (engine: EngineState) => Object.assign(engine, { outbox: {} })),
      ),
    ],
    ["Subscriptions are keyed by their pass", "pools", sharingSubscriptions],
    ["A claim's waiter joins its line", "pools", unseen("s#line:")],
  ]),
  ...of(GATES_HOLD, [
    ["Teardown waits for whatever uses the resource", "pools", unseen("i#uses:")],
    [
      "A new reference to what is being deleted is refused",
      "pools",
      named("store/checkReferences", () => async () => undefined),
    ],
    ["The deletion gate counts a write in flight", "pools", timing({ writeMs: -60_000 })],
  ]),
  ...of(NOTHING_ORPHANED, [
    [
      "The finalizer is stored before the controller runs",
      "edge",
      named("ensureFinalizer", () => async () => undefined),
    ],
    [
      "A delete checks the uid",
      "pools",
      member(
        Store.prototype,
        "delete",
        (real: Store["delete"]) =>
          function (this: Store, ...[kind, ref, options]: Parameters<Store["delete"]>) {
            return real.call(this, kind, ref, { ...options, uid: undefined });
          },
      ),
    ],
    [
      "A failed read of an owner is not its absence",
      "pools",
      table((real, actor) => ({
        get: (key) =>
          actor.name.includes(" ConfigMap/") && key.pk.startsWith("r#Member")
            ? real.get(key).catch(() => undefined)
            : real.get(key),
      })),
    ],
    ["A child watches its owner", "pools", unseen("s#name:Member")],
    ["A removed resource's runs are deleted", "tenant", named("deleteRuns", () => async () => undefined)],
    ["Only a Subnet's own pool is deleted", "network", named("controllers/isOurs", () => () => true)],
    ["A round lists its pods before it removes them", "training", context(() => ({ save: async () => undefined }))],
  ]),
  ...of(QUIET, [
    [
      "A listed subscription is not written again",
      "edge",
      table((real) => ({
        async update(key, update) {
          const item = await real.update(key, update);
          return item && isLease(update)
            ? { ...item, engine: JSON.stringify({ ...engineOf(item), subscriptions: {} }) }
            : item;
        },
      })),
    ],
    [
      "A waker deletes what a crash left subscribed",
      "pools",
      table((real, actor) => ({
        delete: async (key, when) =>
          (key.pk.startsWith("s#") && actor.name.includes(" ConfigMap/")) || real.delete(key, when),
      })),
    ],
    [
      "A condition keeps its transition time",
      "calico",
      named<typeof withCondition>(
        "withCondition",
        (real) => (list, next, _stored, now) => real(list, next, undefined, now),
      ),
    ],
    [
      "A pass that is not woken rests until its resync",
      "calico",
      updates(
        "r#",
        (update, { wake, removedAt }, { now }) =>
          isRelease(update) &&
          !wake &&
          removedAt === undefined &&
          setting(update, { dueAt: now() + 60_000, dueShard: "0" }),
      ),
    ],
  ]),
  ...of(NOT_WEDGED, [
    [
      "A document has room beyond what users may write",
      "bulk",
      named<typeof checkSize>("store/checkSize", (real) => (live, next) => {
        if (bytesOf(next) > LIMITS.bytes) throw new ApiError(413, "RequestEntityTooLarge", "it is too large");
        real(live, next, false);
      }),
    ],
    ["No lane takes every invocation", "neighbours", named("hasRoom", () => () => true)],
  ]),
];
