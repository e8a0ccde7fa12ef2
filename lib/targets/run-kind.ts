import * as z from "zod";
import { hash, isObject, type JsonObject } from "../resource/json.js";
import { defineKind, kindId, type ResourceOf } from "../resource/kind.js";
import type { ObjectRef, Ref, Resource } from "../resource/types.js";
import type { Store } from "../store/store.js";

/** Where the runs of a cluster-scoped resource live. */
const SYSTEM_NAMESPACE = "levelset-system";

/** How long after its launch a job is first polled. Few outside systems have news any sooner. */
export const FIRST_POLL_SECONDS = 2;

const ENDED = ["Succeeded", "Failed", "Canceled", "Withdrawn", "Abandoned"] as const;
const SETBACKS = ["LaunchRefused", "LaunchUnanswered", "PollFailed"] as const;
const ATOMIC = { "x-kubernetes-map-type": "atomic" };

// Unlike z.record, this keeps every key as it came.
const data = <T extends JsonObject>(): z.ZodType<T, T> => z.custom<T>(isObject, "expected an object").meta(ATOMIC);

const identity = z.strictObject({ scope: z.string(), name: z.string() });

const spec = z.strictObject({
  parent: z.strictObject({
    apiVersion: z.string(),
    kind: z.string(),
    namespace: z.string().optional(),
    name: z.string(),
    uid: z.string(),
  }),
  target: z.string(),
  attempt: z.int().min(1),
  operation: z.enum(["provision", "deprovision"]),
  provider: z.string(),
  version: z.string().optional(),
  config: z.unknown().meta(ATOMIC).optional(),
  identity: identity.optional().describe("The outside thing that it makes or removes."),
  location: data<JsonObject>().optional().describe("Where that thing is, such as its region."),
  throttleKey: z.string().optional().describe("Runs of one provider share a cap and a cooldown if this is the same."),
  inputs: data<Record<string, JsonObject>>().optional().describe("The outputs that it consumes, by target."),
  consumed: z.array(z.string()).optional().describe("Its own outputs that other targets consume."),
  previous: z
    .strictObject({
      config: z.unknown().meta(ATOMIC).optional(),
      outputs: data<JsonObject>(),
      location: data<JsonObject>().optional(),
      memo: data<JsonObject>().optional(),
    })
    .optional()
    .describe("The success that it replaces or removes."),
  memo: data<JsonObject>().optional().describe("What its provider noted in the last attempt at the same thing."),
  repair: z.literal(true).optional().describe("It undoes drift."),
  adopt: z
    .strictObject({ formerOwner: z.string().optional() })
    .optional()
    .describe("It takes over a thing that exists, and that has no owner or was left by this one."),
  unguarded: z.literal(true).optional().describe("Nothing that it does needs an approval."),
  approval: z
    .strictObject({ change: z.string(), by: z.string(), at: z.string(), losses: z.array(z.string()) })
    .optional()
    .describe("Who approved its change, and the losses that they approved."),
  imported: z
    .strictObject({ jobID: z.string(), launchedAt: z.string() })
    .optional()
    .describe("A job that was launched elsewhere, to follow instead of launching one."),
  pollSeconds: z.number().positive().optional(),
  timeoutSeconds: z.number().positive().optional(),
  stop: z
    .enum(["Withdraw", "Cancel", "Abandon"])
    .optional()
    .describe("Withdraw: launch nothing. Cancel: also cancel the job. Abandon: end now, whatever the job does."),
  resolution: z
    .strictObject({ id: z.string(), jobID: z.string().optional() })
    .optional()
    .describe("A person's answer to an uncertain launch: the job that it started, or that it started none."),
});

const status = () =>
  z.object({
    phase: z.enum(["Queued", "Launching", "LaunchUncertain", "Running", "Canceling", ...ENDED]),
    reason: z.enum([...SETBACKS, "RunRemoved"]).describe("Why it is in that phase, where that decides the way out."),
    identity: identity.describe("The outside thing, as the provider learned its name."),
    created: z.boolean().describe("Whether the job made its thing, rather than changing one that was there."),
    replaces: z.literal(true).describe("Its thing takes the place of the last success's, which may be torn down."),
    warning: z.string().describe("What a person should know of its success."),
    memo: data<JsonObject>().describe("What its provider has noted."),
    jobID: z.string(),
    jobState: z.enum(["Succeeded", "Failed", "Canceled", "Pending", "Waiting", "Running", "Unknown"]),
    message: z.string(),
    launchedAt: z.string(),
    endedAt: z.string(),
    settlesAt: z.string().describe("Until then, a call that got no answer may still take effect."),
    outputs: data<JsonObject>(),
    losses: z.array(z.string()).describe("What it would have lost with no approval, which is why it was withdrawn."),
    source: z.string().describe("What its config pointed to when it launched."),
    latestSource: z.string().describe("What its config pointed to at the last look, if that is something else."),
    drift: z.string().describe("How the outside differed when it was last observed."),
    unrepairable: z.literal(true).describe("A repair would not undo that drift at present."),
    observeError: z.string().describe("What could not be observed, and why."),
  });

/** The value under which the `job` index of {@link TargetRun} lists the run of a job. */
export function jobTerm(provider: string, jobID: string): string {
  return `${provider}/${jobID}`;
}

/** One attempt at one target. Its parent creates it, and it launches and follows the outside job. */
export const TargetRun = defineKind({
  group: "levelset.dev",
  version: "v1alpha1",
  kind: "TargetRun",
  shortNames: ["tr"],
  description: "One attempt to provision or tear down one target of a resource.",
  spec,
  status,
  immutable: Object.keys(spec.shape)
    .filter((field) => field !== "stop" && field !== "resolution")
    .map((field) => `spec.${field}`),
  indexes: {
    job: {
      global: true,
      values: ({ spec, status }) =>
        status?.jobID === undefined || hasEnded(status.phase) ? [] : [jobTerm(spec.provider, status.jobID)],
    },
  },
  columns: [
    { name: "Parent", value: ({ spec }) => `${spec.parent.kind}/${spec.parent.name}` },
    { name: "Target", value: ({ spec }) => spec.target },
    { name: "Operation", value: ({ spec }) => spec.operation },
    { name: "Phase", value: ({ status }) => status?.phase },
    { name: "Job", value: ({ status }) => status?.jobID },
    { name: "Provider", value: ({ spec }) => spec.provider, wide: true },
    { name: "Version", value: ({ spec }) => spec.version, wide: true },
    { name: "Message", value: ({ status }) => status?.message, wide: true },
  ],
});

/** A stored {@link TargetRun}. */
export type Run = ResourceOf<typeof TargetRun>;
/** What a run is to do. */
export type RunSpec = Run["spec"];
/** Where a run stands. */
export type RunPhase = z.output<ReturnType<typeof status>>["phase"];
/** The phases that a run never leaves. */
export type EndPhase = (typeof ENDED)[number];

/** What a run can be told, short of going on. */
export type Stop = NonNullable<RunSpec["stop"]>;
/** What a run tells its parent: its status, without the memo and what every resource has. */
export type Report = Partial<Omit<z.output<ReturnType<typeof status>>, "memo">>;

/** The report in a run's status. */
export function reportOf(status: Run["status"]): Report {
  const { conditions: _conditions, observedGeneration: _generation, memo: _memo, ...report } = status ?? {};
  return report;
}

/** What a run's provider last noted, in it or before it. */
export function memoOf(run: Pick<Run, "spec" | "status"> | undefined): JsonObject | undefined {
  return run?.status?.memo ?? run?.spec.memo;
}

/** Whether a resource is a TargetRun. */
export function isRun(resource: Resource): resource is Run {
  return kindId(resource) === kindId(TargetRun);
}

/** Whether a run in this phase is over: it will launch nothing, and follows no job. */
export function hasEnded(phase: string | undefined): phase is EndPhase {
  return ENDED.some((ended) => ended === phase);
}

/** Whether a reason says that an open run's last call to its provider came to nothing, and will be made again. */
export function isSetback(reason: string | undefined): boolean {
  return SETBACKS.some((setback) => setback === reason);
}

/** Where a parent's run of this name is. */
export function runRef(parent: Pick<Ref, "namespace">, name: string): ObjectRef {
  const { apiVersion, kind } = TargetRun;
  return { apiVersion, kind, namespace: parent.namespace ?? SYSTEM_NAMESPACE, name };
}

/** A parent's run of this name, read without subscribing. */
export async function readRun(
  store: Store,
  parent: Pick<Ref, "namespace"> & { uid: string },
  name: string | undefined,
): Promise<Run | undefined> {
  const run = name === undefined ? undefined : ((await store.get(TargetRun, runRef(parent, name))) as Run | undefined);
  return run?.spec.parent.uid === parent.uid ? run : undefined;
}

/**
 * A run's name. `unique` is never used twice by one parent, so neither is the name. What follows the dot is the
 * provider, which gives the run its lane in the queue.
 */
export function runName(
  parent: { name: string; uid: string },
  target: string,
  attempt: number,
  unique: string,
  provider: string,
): string {
  const slug = (text: string): string =>
    text
      .toLowerCase()
      .slice(0, 40)
      .replace(/[^a-z0-9]+/g, "-")
      .replace(/^-|-$/g, "");
  return `${slug(parent.name)}-${slug(target)}-${attempt}-${hash([parent.uid, unique]).slice(0, 8)}.${slug(provider)}`;
}
