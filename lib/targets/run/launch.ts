import { RoleDeniedError } from "../../contract/aws.js";
import type { Outcome } from "../../contract/context.js";
import { causeOfType, LaunchRefusedError, TerminalError, ThrottledError } from "../../contract/errors.js";
import type { CallProvider, Job, JobProvider, Provider } from "../../contract/provider.js";
import { type Backoff, backoffMs } from "../../resource/backoff.js";
import { equal } from "../../resource/json.js";
import { messageOf } from "../../resource/text.js";
import { SupersededError } from "../../store/lease/lease.js";
import { parseConfig } from "../config.js";
import { FIRST_POLL_SECONDS, type Run, TargetRun } from "../run-kind.js";
import { adopt, conclude, follow } from "./follow.js";
import { sourceOf } from "./look.js";
import { type Permit, permitFor } from "./permit.js";
import { recover, secondsUntil } from "./recovery.js";
import { type Ending, type RunPass, stopOf } from "./run-pass.js";

const RETRY: Backoff = { firstMs: 1000, longestMs: 60_000 };
/** About five minutes' worth. The cause may lie in the run's own config, which only its successor can have afresh. */
const REFUSALS_PER_RUN = 10;
/** A leaver wakes those who queue. They look for themselves this often, or up to twice as long, in case it was removed by force. */
const QUEUE_RECHECK_SECONDS = 900;

/** The pass of a run that has no job yet. */
export async function start(pass: RunPass, provider: Provider): Promise<Outcome> {
  const { host, progress, spec } = pass;
  const permit = await permitFor(host);

  if (spec.imported !== undefined && permit.is !== "unlisted") {
    if ("apply" in provider) return pass.end("Failed", `provider "${provider.name}" has no jobs to follow`);
    adopt(pass, { id: spec.imported.jobID }, Date.parse(spec.imported.launchedAt));
    return follow(pass, provider);
  }
  if (progress.unanswered !== undefined) {
    // This pass holds the lease, so the one that stamped the launch has lost it or given it up.
    progress.unanswered.leaseEndedAt ??= pass.now();
    const outcome = "apply" in provider ? awaitLateDestroy(pass) : await resolveUnanswered(pass, provider, permit);
    if (outcome !== undefined) return outcome;
  }
  if (permit.launchedElsewhereAfter !== undefined && permit.is !== "unlisted" && !("apply" in provider)) {
    const outcome = await searchOnce(pass, provider, permit.launchedElsewhereAfter);
    if (outcome !== undefined) return outcome;
  }
  if (pass.stop !== undefined || "why" in permit) return withdraw(pass, permit);
  if (permit.is !== "wanted") {
    await pass.leave();
    return pass.wait("Queued", permit.by, permit.recheckSeconds);
  }
  try {
    if (spec.operation === "provision" || !provider.lenientTeardown) parseConfig(provider, spec.config);
  } catch (error) {
    const advice = `; that is the config which made ${spec.identity?.name ?? "it"}, so put the provider's options back, or abandon the target`;
    const message = messageOf(error) + (spec.operation === "deprovision" ? advice : "");
    if (progress.unanswered === undefined) return pass.end("Failed", message);
  }
  const outcome = (await awaitTurn(pass, provider)) ?? (await prepare(pass, provider));
  return outcome ?? ("apply" in provider ? call(pass, provider) : launch(pass, provider));
}

/** Just before a launch, and with the credentials that the parent lacks, notes its source and asks what it would lose. */
async function prepare(pass: RunPass, provider: Provider): Promise<Outcome | undefined> {
  const { spec, progress } = pass;
  if (spec.operation !== "provision" || progress.unanswered !== undefined) return undefined;
  const attempt = pass.attempt(provider);
  const { config, previous, identity, location } = attempt;
  try {
    progress.source = await sourceOf(pass, provider, attempt);
    if (spec.unguarded || !provider.plan || !previous || equal(spec.config, spec.previous?.config)) return undefined;
    const proposal = { config, identity, location, previous: { ...previous, identity } };
    pass.confirm(provider, await provider.plan(proposal, pass.outside(provider)));
    return undefined;
  } catch (error) {
    if (pass.unapproved) return pass.awaitApproval(error);
    const throttled = causeOfType(error, ThrottledError);
    if (throttled) return throttledBy(pass, throttled);
    return pass.end("Failed", `not launched, as what it would do cannot be told: ${messageOf(error)}`);
  }
}

/** A repeated `destroy` frees its thing's name, so it waits until the unanswered one cannot hit the next holder. */
function awaitLateDestroy(pass: RunPass): Outcome | undefined {
  const { host, progress, spec } = pass;
  const until = (progress.unanswered?.leaseEndedAt ?? 0) + host.store.backend.timing.launchGraceMs;
  if (spec.operation !== "deprovision" || spec.identity === undefined || until <= pass.now()) return undefined;
  return pass.wait("Launching", "a call that got no answer may still take effect", secondsUntil(until, pass.now()));
}

/** Settles a launch that got no answer. Undefined means that the run may go on as if it had not launched. */
async function resolveUnanswered(pass: RunPass, provider: JobProvider, permit: Permit): Promise<Outcome | undefined> {
  const { host, progress } = pass;
  const { stampedAt = pass.now(), unanswered: { leaseEndedAt = pass.now() } = {} } = progress;
  const found = (job: Job): Promise<Outcome> => {
    adopt(pass, job, stampedAt);
    return follow(pass, provider);
  };
  const forget = (): undefined => {
    progress.stampedAt = progress.unanswered = undefined;
  };
  const uncertain = (why: string): Outcome => {
    const { token } = pass.attempt(provider);
    const advice = `look for a job with token ${token}, then run "levelset resolve", with --job-id if there is one`;
    return pass.wait("LaunchUncertain", `a launch got no answer, and ${why}; ${advice}`);
  };

  const { resolution } = pass.spec;
  if (resolution !== undefined && resolution.id !== progress.resolved) {
    progress.resolved = resolution.id;
    return resolution.jobID === undefined ? forget() : found({ id: resolution.jobID });
  }

  const cooldown = await pass.cooldown();
  if (cooldown !== undefined) return coolingDown(pass, cooldown);
  const searchedAt = pass.now();
  let job: Job | undefined;
  try {
    job = await provider.find?.(pass.attempt(provider), pass.io(provider));
  } catch (error) {
    const known = causeOfType(error, ThrottledError, TerminalError);
    if (known instanceof ThrottledError) return throttledBy(pass, known);
    if (known) return uncertain(`its job cannot be looked for (${known.message})`);
    return noAnswer(pass, `cannot tell whether a job was launched: ${messageOf(error)}`);
  }
  if (job !== undefined) return found(job);

  // With no way to search, repeating the launch is the only way to learn of a job that is merely out of date.
  const onlyWay = pass.stop === "Withdraw" && provider.find === undefined;
  const mayLaunch = permit.is === "wanted" ? pass.stop === undefined || onlyWay : permit.is === "outdated" && onlyWay;
  const { timing } = host.store.backend;
  const next = recover({ stampedAt, leaseEndedAt }, provider, timing, { searchedAt, now: pass.now(), mayLaunch });
  switch (next.do) {
    case "forget":
      return forget();
    case "relaunch":
      return launch(pass, provider);
    case "askAPerson":
      return uncertain(`provider "${provider.name}" can neither find its job nor safely repeat it`);
    case "wait": {
      const seconds = Math.min(retryDelay(pass), secondsUntil(next.until, pass.now()));
      return noAnswer(pass, host.ctx.status.message ?? "a launch got no answer; looking for its job", seconds);
    }
  }
}

/**
 * After a restore, looks for the job that the old plane launched once the backup had been taken. The same work has the
 * same token in both planes. Undefined means that there is none, or that the provider cannot look.
 */
async function searchOnce(pass: RunPass, provider: JobProvider, since: number): Promise<Outcome | undefined> {
  const { progress } = pass;
  if (progress.searched || provider.find === undefined) return undefined;
  const cooldown = await pass.cooldown();
  if (cooldown !== undefined) return coolingDown(pass, cooldown);
  let job: Job | undefined;
  try {
    job = await provider.find({ ...pass.attempt(provider), stampedAt: since }, pass.io(provider));
  } catch (error) {
    const known = causeOfType(error, ThrottledError, TerminalError, RoleDeniedError);
    if (known instanceof ThrottledError) return throttledBy(pass, known);
    const message = `cannot tell whether the plane that it was restored from launched it: ${messageOf(error)}`;
    if (!known) return noAnswer(pass, message);
  }
  progress.searched = true;
  if (job === undefined) return undefined;
  progress.stampedAt = since;
  adopt(pass, job, pass.now());
  return follow(pass, provider);
}

/** Ends a run that is not to launch. */
async function withdraw(pass: RunPass, permit: Permit): Promise<Outcome> {
  const { host, progress } = pass;
  // A stale pass may have made it, and then no parent will ever delete it.
  if (permit.is === "unlisted")
    await host.store.delete(TargetRun, host.resource.metadata, { uid: host.resource.metadata.uid });
  if (progress.unanswered === undefined && host.ctx.status.identity === undefined) {
    const why = "why" in permit ? permit.why : "its target no longer needs it";
    return pass.stop === "Cancel" && !("why" in permit)
      ? pass.end("Canceled", "canceled before it launched")
      : pass.end("Withdrawn", `not launched: ${why}`);
  }
  return pass.end(
    "Canceled",
    "stopped after a call that got no answer",
    called(pass, progress.unanswered !== undefined),
  );
}

/** Waits for a slot under the provider's cap, then for its cooldown. Only those with a slot ever wait for that. */
async function awaitTurn(pass: RunPass, { name, maxRunning }: Provider): Promise<Outcome | undefined> {
  const { progress } = pass;
  if (maxRunning !== undefined) {
    progress.slot = (await pass.limiter.enter(progress.slot === "queued")) ? "held" : "queued";
    if (progress.slot === "queued") {
      const seconds = Math.ceil(QUEUE_RECHECK_SECONDS * (1 + pass.host.store.backend.clock.random()));
      return pass.wait(
        "Queued",
        `waiting for its turn: provider "${name}" runs at most ${maxRunning} at once`,
        seconds,
      );
    }
  }
  const cooldown = await pass.cooldown();
  return cooldown === undefined ? undefined : coolingDown(pass, cooldown);
}

/** Stores that a launch is about to be made. Returns how to take that back if it is certainly refused. */
async function stamp({ host, progress, stop }: RunPass): Promise<() => void> {
  const { stampedAt, unanswered } = progress;
  const undo = (): void => void Object.assign(progress, { stampedAt, unanswered });
  await host.ensureFinalizer();
  Object.assign(progress, { stampedAt: stampedAt ?? host.ctx.now(), unanswered: {} });
  try {
    const stored = (await host.leased.save()) as Run;
    if (stopOf(stored) !== stop) throw new SupersededError("the run was told to stop just before its launch");
  } catch (error) {
    undo();
    throw error;
  }
  return undo;
}

async function launch(pass: RunPass, provider: JobProvider): Promise<Outcome> {
  const { host, progress } = pass;
  const undo = await stamp(pass);
  const launchedAt = pass.now();
  let job: Awaited<ReturnType<JobProvider["launch"]>>;
  try {
    job = await provider.launch(pass.attempt(provider), pass.io(provider));
    if (typeof job?.id !== "string" || job.id === "") throw new Error(`provider "${provider.name}" gave no job id`);
  } catch (error) {
    const refusal = pass.unapproved ? error : refusalIn(error);
    if (!refusal) return noAnswer(pass, `a launch got no answer: ${messageOf(error)}`);
    undo();
    if (refusal instanceof ThrottledError) return throttledBy(pass, refusal);
    const message = `launch refused: ${messageOf(error)}`;
    // A refusal says nothing of an earlier launch that is still in doubt.
    if (progress.unanswered === undefined) {
      if (pass.unapproved) return pass.awaitApproval(error);
      const final = refusal instanceof TerminalError ? refusal : causeOfType(error, RoleDeniedError);
      if (final) return pass.end("Failed", final.message);
      if ((progress.setbacks ?? 0) >= REFUSALS_PER_RUN && !host.ctx.status.identity)
        return pass.end("Withdrawn", message);
      await pass.leave();
    }
    return pass.wait("Launching", message, retryDelay(pass), "LaunchRefused");
  }
  host.count("TargetLaunches");
  adopt(pass, job, launchedAt);
  const { pollSeconds = provider.pollSeconds, timeoutSeconds = provider.timeoutSeconds } = pass.spec;
  const firstPoll = Math.min(FIRST_POLL_SECONDS, pollSeconds ?? Infinity, timeoutSeconds ?? Infinity);
  const ended = job.status && (await conclude(pass, provider, job.status));
  return ended ?? pass.wait("Running", job.status?.message, firstPoll);
}

async function call(pass: RunPass, provider: CallProvider): Promise<Outcome> {
  const { host, progress, spec } = pass;
  const inDoubt = progress.unanswered !== undefined;
  const undo = await stamp(pass);
  const [attempt, io] = [pass.attempt(provider), pass.io(provider)];
  let outputs: unknown;
  try {
    outputs = await (spec.operation === "provision" ? provider.apply(attempt, io) : provider.destroy?.(attempt, io));
  } catch (error) {
    if (pass.unapproved && !inDoubt) {
      undo();
      return pass.awaitApproval(error);
    }
    // A provider that vouches for having done nothing has nothing to tear down, which that role could never do.
    if (error instanceof LaunchRefusedError && error.cause instanceof RoleDeniedError && !inDoubt) {
      undo();
      return pass.end("Failed", error.cause.message);
    }
    const throttled = causeOfType(error, ThrottledError, TerminalError);
    if (throttled instanceof ThrottledError) {
      if (refusalIn(error)) undo();
      return throttledBy(pass, throttled);
    }
    host.count("TargetLaunches");
    return pass.end("Failed", messageOf(error), called(pass, inDoubt || !refusalIn(error)));
  }
  host.count("TargetLaunches");
  return pass.succeed(provider, { outputs }, called(pass, inDoubt));
}

/** The error, if it says that nothing started. Its causes do not count: wrapping one is how a provider says otherwise. */
function refusalIn(error: unknown): Error | undefined {
  return [ThrottledError, TerminalError, LaunchRefusedError].some((sort) => error instanceof sort)
    ? (error as Error)
    : undefined;
}

/**
 * Shows that a call was made, so that its target is torn down, and for how long it may still land. It is stored only
 * with the run's end: a parent takes a run that has a job id to need no more word from it, and this one would.
 */
function called(pass: RunPass, unanswered: boolean): Ending {
  const { resource, store } = pass.host;
  return {
    jobID: resource.metadata.name,
    launchedAt: new Date(pass.progress.stampedAt ?? pass.now()).toISOString(),
    ...(unanswered && { settlesAt: new Date(pass.now() + store.backend.timing.launchGraceMs).toISOString() }),
  };
}

async function throttledBy(pass: RunPass, error: ThrottledError): Promise<Outcome> {
  const message = `provider "${pass.spec.provider}" is throttled: ${error.message}`;
  return pass.wait("Launching", message, await pass.throttled(error));
}

function noAnswer(pass: RunPass, message: string, seconds = retryDelay(pass)): Outcome {
  return pass.wait("Launching", message, seconds, "LaunchUnanswered");
}

/** Sits out a cooldown. What the outside last told this run says more than that, and so stays. */
function coolingDown(pass: RunPass, seconds: number): Outcome {
  const { phase, message } = pass.host.ctx.status;
  const general = `provider "${pass.spec.provider}" is throttled; waiting for its cooldown`;
  return pass.wait("Launching", (phase === "Launching" && message) || general, seconds);
}

/** Counts a launch or a search that came to nothing, and returns the seconds until the next try: 1, then doubling. */
function retryDelay({ progress }: RunPass): number {
  progress.setbacks = (progress.setbacks ?? 0) + 1;
  return backoffMs(RETRY, progress.setbacks) / 1000;
}
