import type { Outcome } from "../../contract/context.js";
import { causeOfType, TerminalError, ThrottledError } from "../../contract/errors.js";
import type { Job, JobProvider, JobStatus } from "../../contract/provider.js";
import { clone } from "../../resource/json.js";
import { messageOf } from "../../resource/text.js";
import { isFinal } from "../ledger/entry.js";
import type { Report } from "../run-kind.js";
import { pollDelay, secondsUntil } from "./recovery.js";
import type { RunPass } from "./run-pass.js";

/** Makes a job the run's. It keeps no doubt about any launch. */
export function adopt({ progress, host }: RunPass, { id, handle }: Job, launchedAt: number): void {
  progress.job = clone({ id, handle, launchedAt });
  progress.unanswered = progress.setbacks = undefined;
  host.ctx.status.message = host.ctx.status.reason = undefined;
  if (host.resource.spec.imported !== undefined) return;
  progress.knownAt = host.ctx.now();
  host.ctx.status.jobState = "Pending";
}

/** The pass of a run that has a job: polls it, and cancels it if it is unwanted or out of time. */
export async function follow(pass: RunPass, provider: JobProvider): Promise<Outcome> {
  const { host, progress, spec } = pass;
  const { launchedAt = 0, ...job } = progress.job ?? { id: "" };
  const deadline = launchedAt + (spec.timeoutSeconds ?? provider.timeoutSeconds ?? Infinity) * 1000;
  const late = pass.now() >= deadline;
  const stopping = provider.cancel !== undefined && (late || pass.stop === "Cancel");
  if (stopping) progress.stoppingAt ??= pass.now();

  const wait = (message: string | undefined, seconds?: number, reason?: Report["reason"]): Outcome => {
    const usual = pollDelay(pass.now() - (progress.stoppingAt ?? launchedAt), spec.pollSeconds ?? provider.pollSeconds);
    const next = seconds ?? Math.min(usual, late ? Infinity : secondsUntil(deadline, pass.now()));
    return pass.wait(stopping ? "Canceling" : "Running", message, next, reason);
  };
  const cooldown = await pass.cooldown();
  if (cooldown !== undefined) return wait(host.ctx.status.message, cooldown, host.ctx.status.reason);

  const askedAt = pass.now();
  let status: JobStatus<unknown> | undefined;
  try {
    status = await look(pass, provider, job, stopping);
  } catch (error) {
    if (pass.unapproved) return pass.awaitApproval(error);
    const known = causeOfType(error, ThrottledError, TerminalError);
    if (known instanceof ThrottledError)
      return wait(`polling is throttled: ${known.message}`, await pass.throttled(known));
    return known ? pass.end("Failed", known.message) : wait(messageOf(error), undefined, "PollFailed");
  }

  if (status === undefined) {
    // A job that has just been launched may not be readable yet.
    const lagging = askedAt < (progress.knownAt ?? launchedAt) + host.store.backend.timing.launchGraceMs;
    return lagging
      ? wait(host.ctx.status.message)
      : pass.end("Failed", `job ${job.id} was not found; it may have been purged`);
  }
  const ignored = !isFinal(status.state) && provider.cancel === undefined;
  if (late && (ignored || (status.state === "Canceled" && pass.stop !== "Cancel"))) {
    return pass.end("Failed", `job ${job.id} timed out after ${(deadline - launchedAt) / 1000} s`);
  }
  const unstoppable = pass.stop === "Cancel" && provider.cancel === undefined;
  const message = unstoppable ? `provider "${provider.name}" cannot cancel it; waiting for it to end` : status.message;
  return (await conclude(pass, provider, status)) ?? wait(message);
}

/** Polls a job, and asks it to stop if it should and has not ended. */
async function look(
  pass: RunPass,
  provider: JobProvider,
  job: Job,
  stop: boolean,
): Promise<JobStatus<unknown> | undefined> {
  const [attempt, io] = [pass.attempt(provider), pass.io(provider)];
  const status = await provider.poll(job, attempt, io);
  if (!stop || status === undefined || isFinal(status.state)) return status;
  const answer = await provider.cancel?.(job, attempt, io).catch((error) => {
    // Failing to cancel a job says nothing of how it ends.
    throw causeOfType(error, ThrottledError) ?? new Error(`cannot cancel job ${job.id}: ${messageOf(error)}`);
  });
  if (answer !== "finished") return status;
  const last = await provider.poll(job, attempt, io);
  return last !== undefined && isFinal(last.state) ? last : { state: "Canceled", message: status.message };
}

/** Records a job's state, and ends the run if that is final. */
export async function conclude(
  pass: RunPass,
  provider: JobProvider,
  status: JobStatus<unknown>,
): Promise<Outcome | undefined> {
  const { state, message } = status;
  if (state === "Succeeded") return pass.succeed(provider, status);
  if (isFinal(state)) return pass.end(state, message);
  pass.host.ctx.status.jobState = ["Pending", "Waiting", "Running"].includes(state) ? state : "Unknown";
  return undefined;
}
