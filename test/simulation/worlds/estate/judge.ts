import { TIMEOUT_SECONDS } from "../../../../lib/contract/controller.js";
import { type Attempt, getCondition, isDeleting, isReady, type Resource } from "../../../../lib/index.js";
import { hasEnded, isRun, type Run } from "../../../../lib/targets/run-kind.js";
import { ACCOUNTED_FOR, GATES_HOLD, NO_DATA_DESTROYED, NOT_WEDGED } from "../../guarantees.js";
import type { Stage } from "../../stage.js";
import type { Cloud, Thing } from "./cloud.js";
import {
  confirms,
  type Declared,
  declaredBy,
  describe,
  Estate,
  isNameless,
  type Live,
  nameOf,
  type Order,
  type Release,
  type Spec,
} from "./code.js";
import type { Consent, Question } from "./consent.js";

/** The most that a handler's clock is off. */
const SKEW_MS = 4000;
/** Longer than any pass can act. */
const PASS_MS = (TIMEOUT_SECONDS.default + 10) * 1000;

/** What people had said of one resource, from when until when. */
interface Word {
  spec: Spec;
  deleting: boolean;
  from: number;
  until: number;
}

/** A record of something that was left outside. */
interface Remains {
  uid: string;
  fate: "retained" | "abandoned";
  at: number;
  data: Record<string, string>;
}

type Targets = Map<string, Declared>;

/** Judges from the cloud's inventory, what people wrote and the published records. It never reads a target's row. */
export class Judge {
  /** Every release that has been deployed, oldest first. */
  readonly deploys: { release: Release; at: number }[] = [{ release: {}, at: 0 }];
  readonly #words = new Map<string, Word[]>();
  readonly #remains: Remains[] = [];
  /** When each pass of a run began. */
  readonly #passes: { run: Run; at: number }[] = [];

  constructor(
    private readonly stage: Stage,
    private readonly cloud: Cloud,
    private readonly consent: Consent,
  ) {
    stage.watchers.push(({ old, next, changed }) => changed && next && this.#written(old, next));
    stage.watchers.push(({ before, after, next }) => {
      const leased = after?.leaseToken !== undefined && after.leaseToken !== before?.leaseToken;
      if (leased && next && isRun(next) && !hasEnded(next.status?.phase))
        this.#passes.push({ run: next, at: stage.now() });
    });
    cloud.witness = (thing, attempt) => this.#touched(thing, attempt);
  }

  /** What must hold once the plane is at rest. */
  atRest(): void {
    const { stage, cloud } = this;
    for (const thing of cloud.things) {
      const { uid, name } = thing.by.parent;
      const accounted = stage.isLive(uid) || this.#isOnRecord(thing);
      stage.expect(accounted, ACCOUNTED_FOR, () => `${thing.id} has outlived ${name}, and is on no record`);
    }
    for (const estate of stage.all(Estate)) {
      const { reason, message } = getCondition(estate, "Ready") ?? {};
      const stuck = () => `${estate.metadata.name} is stuck as ${reason}: ${message}`;
      stage.expect(!isDeleting(estate) && (isReady(estate) || this.#mayWait(estate)), NOT_WEDGED, stuck);
      if (isReady(estate) && !isDeleting(estate)) this.#checkReady(estate);
    }
  }

  #written(old: Resource | undefined, next: Resource): void {
    const at = this.stage.now();
    const { uid, labels = {}, generation } = next.metadata;
    for (const fate of (["retained", "abandoned"] as const).filter((one) => labels[`levelset.dev/${one}`])) {
      const { data } = next as Resource & Pick<Remains, "data">;
      if (!isDeleting(next)) this.#remains.push({ uid: JSON.parse(data.parent ?? "").uid, fate, at, data });
    }
    if (next.kind !== Estate.kind) return;
    const { spec, status } = next as Live;
    for (const build of (status?.builds ?? []).flatMap((serial) => this.cloud.builds[serial - 1] ?? [])) {
      const { thing, wipes } = build;
      build.published = true;
      if (!thing.broken && thing.by.parent.uid === uid && thing.wipes === wipes) thing.holdsData = true;
    }
    if (old?.metadata.generation === generation && old && isDeleting(old) === isDeleting(next)) return;
    const words = this.#words.get(uid) ?? [];
    Object.assign(words.at(-1) ?? {}, { until: at });
    this.#words.set(uid, [...words, { spec, deleting: isDeleting(next), from: at, until: Infinity }]);
  }

  /** A job that was abandoned may go on building, but what is retained must be recorded as it was left. */
  #isOnRecord({ service, key, by, builtAt }: Thing): boolean {
    return this.#remains.some(({ uid, fate, at, data }) => {
      if (uid !== by.parent.uid || data.provider !== service || (fate === "retained" && at < builtAt)) return false;
      const byConfig = [data.config, data.unfinishedConfig].some(
        (config) => JSON.parse(config ?? "null")?.name === by.config.name,
      );
      return data.identity === key || (byConfig && (data.identity === undefined || service === "servers"));
    });
  }

  #touched(thing: Thing, attempt: Attempt<Order>): void {
    const { stage } = this;
    const { parent, target, operation } = attempt;
    const deed = `${parent.name}'s ${target} ${operation === "provision" ? "builds over" : "destroys"} ${thing.id}`;
    // Whoever abandons an attempt has been told that its job is left to run.
    if (
      this.#remains.some(
        ({ fate, uid, at }) => fate === "abandoned" && uid === parent.uid && at > attempt.stampedAt - PASS_MS,
      )
    )
      return;
    if (thing.by.parent.uid !== parent.uid) {
      const free = this.#isOnRecord(thing);
      const holder = `${thing.by.parent.name}'s ${thing.by.target}`;
      stage.expect(
        free,
        thing.holdsData && operation !== "provision" ? NO_DATA_DESTROYED : ACCOUNTED_FOR,
        () => `${deed}, which ${holder} holds`,
      );
    } else if (operation === "deprovision" && thing.holdsData) {
      const grounds = this.#groundsToDestroy(thing, attempt);
      stage.expect(grounds.size > 0, NO_DATA_DESTROYED, () => `${deed}, which nobody asked for`);
      const user = [...this.cloud.things].find((one) => one.by.config.uses === thing.id && this.#isServing(one));
      const early = user && grounds.size === 1 && grounds.has("replaced");
      stage.expect(!early, GATES_HOLD, () => `${deed} before ${user?.id} has moved off it`);
    } else if (operation === "provision" && thing.holdsData && thing.engine !== attempt.config.engine) {
      stage.expect(
        this.#mayWipe(thing, attempt),
        NO_DATA_DESTROYED,
        () => `${deed} and wipes it, which nobody approved`,
      );
    }
  }

  /** Whether a build may lose the data of a thing that stays. */
  #mayWipe(thing: Thing, attempt: Attempt<Order>): boolean {
    const { parent, target, config, location, stampedAt } = attempt;
    // No provider can tell of what was done after it looked, and a plan knows nothing of a thing that was let go of.
    if ((thing.touchedAt ?? 0) > stampedAt - SKEW_MS || (!confirms(thing.service) && this.#isOnRecord(thing)))
      return true;
    const unguarded = (this.#words.get(parent.uid) ?? [])
      .filter(({ until }) => until >= this.#decidedAt(attempt))
      .flatMap(({ spec }) => this.deploys.flatMap(({ release }) => [...declaredBy(spec, release)]))
      .some(([name, { previously, approve }]) => [name, previously].includes(target) && approve === "never");
    const approvals = this.#approvalsToLose(thing, `replace the data of ${thing.key}`);
    return unguarded || approvals.some(({ to }) => to === describe(config, location?.region));
  }

  /** Whether someone approved that a thing be replaced, and by something that has since been built. */
  #mayReplace(thing: Thing): boolean {
    const built = this.cloud.builds
      .filter((one) => one.thing !== thing && one.attempt.parent.uid === thing.by.parent.uid)
      .map(({ attempt }) => describe(attempt.config, attempt.location?.region));
    return this.#approvalsToLose(thing, `(replace|delete) ${thing.key}`).some(({ to = "" }) => built.includes(to));
  }

  /** The approved changes that named this loss, and were put to people when the thing was as it last succeeded. */
  #approvalsToLose(thing: Thing, loss: string): Question[] {
    const changedAt = this.cloud.builds.findLast((one) => one.thing === thing && one.published)?.at ?? 0;
    const names = new RegExp(` ${loss}(?![\\w-])`);
    return this.consent.approved(thing.by.parent.uid).filter(({ text, at }) => at >= changedAt && names.test(text));
  }

  #isServing({ id, by }: Thing): boolean {
    const estate = this.stage.all(Estate).find(({ metadata }) => metadata.uid === by.parent.uid);
    return Object.values(estate?.status?.serving ?? {}).includes(id);
  }

  /** What people have said that lets this attempt destroy a thing. Any release so far may be the one that a pass ran. */
  #groundsToDestroy(thing: Thing, attempt: Attempt<Order>): Set<string> {
    const { parent, target } = attempt;
    const words = this.#words.get(parent.uid) ?? [];
    const readings = ({ spec }: Word): Targets[] =>
      this.deploys.map(({ release }) => declaredBy(spec, { ...release, retainsAll: undefined }));
    // A dropped target keeps its own word, but not that of dependents that have moved off it.
    const everKept = (name: string) =>
      words.flatMap(readings).every((targets) => !targets.has(name) || targets.get(name)?.retain);
    const deletedAt = words.find(({ deleting }) => deleting)?.from ?? Infinity;
    const latest = this.deploys.at(-1);
    const codeRetains = latest?.release.retainsAll && latest.at < deletedAt - PASS_MS;

    const grounds = new Set<string>();
    for (const word of words.filter(({ until }) => until >= this.#decidedAt(attempt))) {
      for (const targets of readings(word)) {
        // The attempt may be of a name that its target no longer has.
        const [name = target, one] =
          [...targets].find(([name, { previously }]) => [name, previously].includes(target)) ?? [];
        if (one ? retains(targets, name) : everKept(name)) continue;
        if (word.deleting && !(codeRetains && one)) grounds.add("deleted");
        if (one?.enabled === false) grounds.add("disabled");
        if (one && (one.approve === "never" ? this.#hasSuccessor(thing) : this.#mayReplace(thing)))
          grounds.add("replaced");
      }
    }
    return grounds;
  }

  /** When the pass began that launched an attempt. An edit after that may come too late. */
  #decidedAt({ parent, target, operation, stampedAt }: Attempt<Order>): number {
    const passes = this.#passes.filter(
      ({ run: { spec }, at }) =>
        spec.parent.uid === parent.uid &&
        spec.target === target &&
        spec.operation === operation &&
        at < stampedAt + SKEW_MS,
    );
    const own = passes.filter(({ run }) => run.metadata.uid === passes.at(-1)?.run.metadata.uid);
    return (own.findLast(({ at }) => at < stampedAt - SKEW_MS) ?? own[0])?.at ?? 0;
  }

  #hasSuccessor(thing: Thing): boolean {
    return [...this.cloud.things].some(
      (one) => one !== thing && one.by.parent.uid === thing.by.parent.uid && one.service === thing.service,
    );
  }

  #targetsOf({ spec }: Live): Targets {
    return declaredBy(spec, this.deploys.at(-1)?.release ?? {});
  }

  /** Whether all that holds a resource back is something that only a person can settle. */
  #mayWait(estate: Live): boolean {
    const targets = this.#targetsOf(estate);
    const rows = estate.status?.targets ?? [];
    const causes = rows.filter(
      ({ state, reason }) => reason || !["Succeeded", "Gated", "Disabled", "Dropped", "Retained"].includes(state),
    );
    const isFair = ({ name, state, reason }: (typeof rows)[number]): boolean => {
      const one = targets.get(name);
      if (state === "AwaitingApproval") return one?.approve !== "never";
      if (state === "Abandoned") return this.#remains.some(({ uid }) => uid === estate.metadata.uid);
      if (reason === "DependencyDisabled") return targets.get(one?.after ?? "")?.enabled === false;
      return reason === "ProviderChanged" || (reason === "IdentityTaken" && one !== undefined && this.#isTaken(one));
    };
    return causes.length > 0 && causes.every(isFair);
  }

  /** Whether a live resource may have made the thing that a target names. */
  #isTaken({ service, name }: Declared): boolean {
    const key = service === "stacks" ? `${this.deploys.at(-1)?.release.region ?? "east"}/${name}` : name;
    // A call that never arrived leaves its caller unsure, and so still holding the name.
    return service === "buckets" || this.stage.isLive(this.cloud.at(service, key)?.by.parent.uid ?? "");
  }

  /** A Ready resource has what it declares, and nothing else that could have been torn down. */
  #checkReady(estate: Live): void {
    const { stage, cloud } = this;
    const { uid, name: title } = estate.metadata;
    const [targets, { serving = {}, targets: rows = [] } = {}] = [this.#targetsOf(estate), estate.status];
    for (const [name, one] of [...targets].filter(([, { enabled }]) => enabled !== false)) {
      const thing = cloud.withId(serving[name]);
      const { config, parent } = thing?.by ?? {};
      const asDeclared =
        config?.name === nameOf(one, uid) &&
        config.size === one.size &&
        config.engine === one.engine &&
        config.uses === serving[one.after ?? ""];
      const describe = () =>
        `${title} is Ready, but its ${name} is ${thing ? JSON.stringify(thing) : "not in the cloud"}`;
      stage.expect(asDeclared && parent?.uid === uid && !thing?.broken, ACCOUNTED_FOR, describe);
    }
    if (rows.some(({ state }) => state === "Dropped" || state === "Retained")) return;
    for (const thing of [...cloud.things].filter(({ by }) => by.parent.uid === uid)) {
      // What a failed attempt without an identity made waits for its target's own teardown.
      const waits =
        isNameless(thing.service) &&
        [...targets.values()].some(({ service, enabled }) => service === thing.service && enabled !== false);
      const accounted = waits || this.#isServing(thing) || this.#isOnRecord(thing);
      stage.expect(accounted, ACCOUNTED_FOR, () => `${title} is Ready, and has left ${thing.id} behind`);
    }
  }
}

/** Whether a target is retained, by its own word or through what depends on it. */
function retains(targets: Targets, name: string): boolean {
  const dependent = [...targets].find(([, { after }]) => after === name)?.[0];
  return targets.get(name)?.retain ?? (dependent !== undefined && retains(targets, dependent));
}
