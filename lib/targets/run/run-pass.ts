import type { Outcome } from "../../contract/context.js";
import { LaunchRefusedError, TerminalError, type ThrottledError } from "../../contract/errors.js";
import type { Outside } from "../../contract/outside.js";
import type { Attempt, AttemptIo, Job, JobStatus, Provider } from "../../contract/provider.js";
import { hash, type JsonObject } from "../../resource/json.js";
import { messageOf, truncate } from "../../resource/text.js";
import { isDeleting } from "../../resource/types.js";
import { busEvent } from "../../store/outbox/outbox.js";
import { identityNamed, identityOf, parseMemo, parseOutputs, recordedConfig } from "../config.js";
import type { TargetHost } from "../host.js";
import { covers, lossesIn, parseEntries } from "../losses.js";
import { failureOf } from "../messages.js";
import type { EndPhase, Report, Run, RunPhase, RunSpec } from "../run-kind.js";
import { listed } from "../text.js";
import { ProviderLimiter } from "./limiter.js";
import { isRetained, readDeclaredRole, readParent } from "./permit.js";
import { secondsUntil } from "./recovery.js";

const MESSAGE_LIMIT = 2048;
const LONGEST_COOLDOWN_SECONDS = 3600;
const LONGEST_SPREAD_MS = 120_000;

/** What a run remembers between passes. It is private, so storing it wakes nobody. */
export interface Progress {
  /** When the first launch that may have started a job was stamped. */
  stampedAt?: number;
  /** Set before every launch, and cleared by an answer. A later pass notes by when that launch's lease had ended. */
  unanswered?: { leaseEndedAt?: number };
  /** What its config pointed to just before that. */
  source?: string | undefined;
  job?: Job & { launchedAt: number };
  /** When the id of a job that it launched became known, which can be long after the launch began. */
  knownAt?: number;
  /** When the job was first asked to stop. */
  stoppingAt?: number;
  /** It has looked for a job that the plane which it was restored from may have launched. */
  searched?: true;
  /** Launches or searches in a row that came to nothing. */
  setbacks?: number;
  /** Cooldowns in a row that it sat out. */
  cooldowns?: number;
  /** It may have a slot under the provider's cap, or a place in the queue. */
  slot?: "queued" | "held";
  /** The last resolution that it acted on. */
  resolved?: string;
  /** What the provider's last look left for its next. */
  memo?: JsonObject | undefined;
}

/** What a run's status gains as it ends. */
export type Ending = Pick<
  Report,
  "outputs" | "created" | "replaces" | "warning" | "jobID" | "launchedAt" | "settlesAt" | "losses"
>;

/** What a run has been told to do. Deleting a run cancels it. */
export function stopOf(run: Run): RunSpec["stop"] {
  return isDeleting(run) && run.spec.stop !== "Abandon" ? "Cancel" : run.spec.stop;
}

/** One pass of a run: its state, and the ways in which the pass can end. */
export class RunPass {
  readonly spec: RunSpec;
  readonly progress: Progress;
  readonly limiter: ProviderLimiter;
  readonly stop: RunSpec["stop"];
  /** What its change was found to lose, if no approval covers that. */
  unapproved: string[] | undefined;
  private readonly confirmed = new Set<string>();

  constructor(readonly host: TargetHost<Run>) {
    const { resource, leased, store } = host;
    this.spec = resource.spec;
    leased.instance.targets ??= {};
    this.progress = leased.instance.targets;
    this.limiter = new ProviderLimiter(
      store,
      resource,
      leased.lease.until,
      host.provider(this.spec.provider)?.maxRunning,
    );
    this.stop = stopOf(resource);
  }

  /** The time now. */
  now(): number {
    return this.host.ctx.now();
  }

  /** The attempt as a provider sees it. A config that a newer schema refuses is passed as it was stored. */
  attempt(provider: Provider): Attempt {
    const {
      operation,
      config,
      inputs = {},
      consumed = "unknown" as const,
      parent,
      target,
      previous,
      location,
      repair,
      adopt,
    } = this.spec;
    const { name } = this.host.resource.metadata;
    const memo = this.host.ctx.status.memo ?? this.spec.memo;
    const identity = (this.host.ctx.status.identity ?? this.spec.identity)?.name;
    return {
      ...structuredClone({
        operation,
        inputs,
        parent,
        target,
        ...(location && { location }),
        ...(repair && { repair }),
        ...(adopt && { adopt }),
        ...(memo && { memo }),
        consumed,
      }),
      config: recordedConfig(provider, config),
      token: hash([parent.uid, name]) + hash([name, parent.uid]),
      stampedAt: this.progress.stampedAt ?? this.progress.job?.launchedAt ?? this.now(),
      ...(identity !== undefined && { identity }),
      ...(previous && {
        previous: { ...structuredClone(previous), config: recordedConfig(provider, previous.config) },
      }),
    };
  }

  /** The outside, as the provider sees it from this run. */
  outside(provider: Provider, location = this.spec.location): Outside {
    return this.host.outside(provider, { location, declaredRole: () => readDeclaredRole(this.host) });
  }

  /** The outside, as the provider's work sees it. */
  io(provider: Provider): AttemptIo {
    const { ctx } = this.host;
    const identify = async (name: string): Promise<void> => {
      const identity = identityNamed(provider, name);
      if (this.spec.operation !== "provision" || name === (ctx.status.identity ?? this.spec.identity)?.name) return;
      if (this.spec.identity && identityOf({ provider }, this.spec.config, this.spec.location)) {
        throw new Error(
          `provider "${provider.name}" has named this thing from its config, so io.identify cannot rename it`,
        );
      }
      ctx.status.identity = identity;
      await ctx.save();
    };
    return {
      ...this.outside(provider),
      identify,
      async remember(memo) {
        ctx.status.memo = parseMemo(provider, memo);
        await ctx.save();
      },
      isRetained: () => isRetained(this.host),
      confirm: (entries, options) => this.confirm(provider, entries, options?.all),
    };
  }

  /** Throws unless the run may do what these entries say. */
  confirm(provider: Provider, entries: unknown, all = false): void {
    const { operation, unguarded, repair, approval } = this.spec;
    if (operation !== "provision" || unguarded) return;
    const redact = (text: string): string => this.host.redactor.text(text);
    const losses = lossesIn(parseEntries(provider.name, entries), redact, all ? "all" : repair && "removals");
    for (const loss of losses) this.confirmed.add(loss);
    if (covers(approval, losses)) return;
    // The next run passes the same checks in turn, so its approval must cover the earlier ones too.
    this.unapproved = [...this.confirmed];
    throw new LaunchRefusedError(`no approval covers that it would ${listed(losses)}`);
  }

  /** Ends the pass with the run still going. */
  wait(
    phase: Exclude<RunPhase, EndPhase>,
    message: string | undefined,
    afterSeconds?: number,
    reason?: Report["reason"],
  ): Outcome {
    const { ctx } = this.host;
    this.show(phase, message, reason);
    return ctx.wait(phase, ctx.status.message ?? phase, { afterSeconds });
  }

  /** Ends the run. Its slot is freed first: if the pass dies in between, the next one ends it again. */
  async end(phase: EndPhase, message: string | undefined, result: Ending = {}): Promise<Outcome> {
    const { ctx, leased } = this.host;
    await this.leave();
    // Each run has an outbox of its own, so a thousand failures at once all reach the bus.
    const parent = phase === "Failed" ? await readParent(this.host) : undefined;
    if (parent)
      leased.enqueue(
        busEvent("Resource Failed", parent.doc, failureOf(this.spec, message && this.host.redactor.text(message))),
      );
    this.show(phase, message);
    Object.assign(ctx.status, { endedAt: new Date(this.now()).toISOString() }, result);
    // A thing that has a name was made, even if no job of it is known.
    if (ctx.status.identity && phase !== "Withdrawn") ctx.status.jobID ??= this.host.resource.metadata.name;
    if (ctx.status.jobID !== undefined && phase !== "Withdrawn" && phase !== "Abandoned") ctx.status.jobState = phase;
    if (phase === "Failed") this.host.count("TargetFailures");
    return this.outcome();
  }

  /** Ends a run that has changed nothing. Its parent holds the change, and makes another run once that is approved. */
  awaitApproval(error: unknown): Promise<Outcome> {
    return this.end("Withdrawn", `not launched: ${messageOf(error)}`, { losses: this.unapproved });
  }

  /** Ends the run as a success, unless the outputs are not what the provider promises. */
  async succeed(
    provider: Provider,
    { message, outputs, created, replaces, warning }: Omit<JobStatus<unknown>, "state">,
    ending: Ending = {},
  ): Promise<Outcome> {
    let checked: JsonObject | undefined;
    try {
      checked = this.spec.operation === "provision" ? parseOutputs(provider, outputs) : undefined;
    } catch (error) {
      const problem = error instanceof TerminalError ? error.message : `bad outputs: ${messageOf(error)}`;
      return this.end("Failed", problem, ending);
    }
    const leaking = this.host.redactor.leakIn(checked);
    if (leaking !== undefined)
      return this.end("Failed", `its output "${leaking}" holds the value of a secret; give the secret's name instead`);
    return this.end("Succeeded", message, {
      ...ending,
      outputs: checked,
      created: typeof created === "boolean" ? created : undefined,
      replaces: replaces || undefined,
      warning: warning && truncate(this.host.redactor.text(warning), 512),
    });
  }

  /** The outcome of a run that has ended. */
  outcome(): Outcome {
    const { ctx } = this.host;
    const { phase = "Failed", message } = ctx.status;
    return phase === "Succeeded" ? ctx.ready(message) : ctx.wait(phase, message ?? phase);
  }

  /** Gives up its slot under the provider's cap. A pass that died may have taken one without saying so. */
  async leave(): Promise<void> {
    const capped = this.host.provider(this.spec.provider)?.maxRunning !== undefined;
    if (capped || this.progress.slot !== undefined) await this.limiter.leave();
    this.progress.slot = undefined;
  }

  /** Seconds to stay away from the provider, if it is cooling down. Runs come back at different times. */
  async cooldown(): Promise<number | undefined> {
    const coolsAt = await this.limiter.coolsAt();
    if (coolsAt > this.now()) return this.sitOut(coolsAt);
    this.progress.cooldowns = undefined;
    return undefined;
  }

  /** Starts a cooldown for every run of the provider, and returns this one's seconds to wait. */
  async throttled({ seconds, message }: ThrottledError): Promise<number> {
    this.host.ctx.log.warn("throttled", { provider: this.spec.provider, detail: message });
    const length = Number.isFinite(seconds) ? Math.min(Math.max(seconds, 1), LONGEST_COOLDOWN_SECONDS) : 30;
    const coolsAt = this.now() + length * 1000;
    await this.limiter.coolUntil(coolsAt);
    return secondsUntil(coolsAt, this.now());
  }

  private sitOut(coolsAt: number): number {
    const cooldowns = (this.progress.cooldowns ?? 0) + 1;
    this.progress.cooldowns = cooldowns;
    const spread = Math.min(LONGEST_SPREAD_MS, (coolsAt - this.now()) * cooldowns);
    return secondsUntil(coolsAt + spread * this.host.store.backend.clock.random(), this.now());
  }

  private show(phase: RunPhase, message: string | undefined, reason?: Report["reason"]): void {
    const { status, signal } = this.host.ctx;
    // A call that was cut off says nothing of how the attempt went.
    signal.throwIfAborted();
    const { job } = this.progress;
    status.phase = phase;
    status.reason = reason;
    status.source = this.progress.source;
    status.message = message === undefined ? undefined : truncate(this.host.redactor.text(message), MESSAGE_LIMIT);
    if (job === undefined) return;
    status.jobID = job.id;
    status.launchedAt = new Date(job.launchedAt).toISOString();
  }
}
