import * as z from "zod";
import { defineKind, type ResourceOf } from "../../index.js";

/** The most pods that a round can list: their UIDs and ranks must fit in one resource. */
export const MAX_PODS = 5000;

const LABEL_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const labelKey = z.string().regex(new RegExp(`^([a-z0-9][-a-z0-9.]{0,252}/)?${LABEL_WORD}$`), "not a label's key");
const labelValue = z.string().regex(new RegExp(`^(${LABEL_WORD})?$`), "not a label's value");

/** The error for a choice that has `on` or `off` among its values. */
function quoted({ values }: { values: unknown[] }): string {
  const choices = values.map((value) => JSON.stringify(value)).join(", ");
  return `use one of ${choices}, in quotes: kubectl reads a bare on or off as a boolean`;
}

const spec = () =>
  z
    .strictObject({
      cluster: z.string().min(1).max(253).describe("The name of a cluster that the plane was given."),
      namespace: z
        .string()
        .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, "not a Kubernetes namespace")
        .describe("The pods' namespace in that cluster."),
      selector: z
        .record(labelKey, labelValue)
        .refine((labels) => Object.keys(labels).length > 0, "give at least one label, or every pod would match")
        .describe("The labels that all of the gang's pods carry, and no others."),
      replicas: z.int().min(1).max(MAX_PODS).describe("How many pods the gang has."),
      minAvailable: z.int().min(1).optional().describe("How many sound pods end a recovery. The default is replicas."),
      rankAnnotation: z.string().min(1).default("hccl/rankIndex").describe("The annotation that holds a pod's rank."),
      strategy: z
        .enum(["off", "grace", "force"], { error: quoted })
        .default("off")
        .describe("Whether to only report faults, evict pods, or delete them at once."),
      podRescheduling: z
        .enum(["off", "on"], { error: quoted })
        .default("off")
        .describe("Whether the job survives the loss of single pods."),
      processRecovery: z
        .enum(["off", "on", "pause"], { error: quoted })
        .default("off")
        .describe("Whether the trainer recovers in place; pause if it gave up."),
      profile: z.enum(["rack", "standard"]).default("rack").describe("The standard ladder has no rack rung."),
      rackSize: z.int().min(1).optional().describe("Pods in a rack."),
      superPodSize: z.int().min(1).optional().describe("Pods in a super pod; a multiple of rackSize."),
      maxScope: z.enum(["job", "pod"]).default("job").describe("With pod, only faulty ranks are ever removed."),
      retryLimit: z
        .int()
        .min(0)
        .default(0)
        .describe("How many rounds may answer failed pods. With 0 they are no fault."),
      graceSeconds: z.int().min(2).max(3600).default(900).describe("How long evictions may take before force is used."),
      overrideBudgets: z.boolean().optional().describe("Whether force is then used against a disruption budget too."),
      periodSeconds: z.int().min(1).max(300).default(10).describe("The length of a step, and the gap between polls."),
    })
    .refine(({ minAvailable = 0, replicas }) => minAvailable <= replicas, {
      path: ["minAvailable"],
      error: "must not exceed replicas",
    })
    .refine(({ rackSize = 1, superPodSize = 0 }) => superPodSize % rackSize === 0, {
      path: ["superPodSize"],
      error: "must be a multiple of rackSize; both count pods, not chips",
    });

const recovery = () =>
  z.object({
    gang: z.string().describe("The cluster, namespace and selector that this record is about."),
    faultyRanks: z.array(z.int()),
    nodeFault: z.boolean().describe("Whether a node was at fault, which makes rounds free."),
    counter: z.int().describe("The position on the ladder."),
    deleteExecuted: z.boolean().describe("False while a round is owed."),
    pauseReset: z.boolean(),
    uids: z.array(z.string()).describe("The pods that rounds have listed and that are not gone yet."),
    roundStartedAt: z.iso.datetime().optional(),
    held: z.boolean().optional().describe("The grace has run out, and evictions are still refused."),
    clock: z.iso.datetime().optional().describe("When the current step began. Unset until the listed pods are gone."),
  });

const round = () =>
  z.object({
    time: z.iso.datetime(),
    scope: z.enum(["pod", "rack", "superPod", "job"]),
    reason: z.string(),
    pods: z.int().describe("How many pods were in scope."),
    faultyPods: z.array(z.string()).describe("Up to 10 of them."),
  });

/** A gang of pods on a Kubernetes cluster, and how to recover it from faults. */
export const TrainingJob = defineKind({
  group: "levelset.dev",
  version: "v1alpha1",
  kind: "TrainingJob",
  shortNames: ["tj"],
  description: "Guards a gang of pods: removes the faulty ones, and more while their replacements stay unscheduled.",
  spec,
  status: () =>
    z.object({
      phase: z.enum(["Healthy", "Faulted", "Evicting", "Waiting", "RetriesExhausted", "TimedOut"]),
      available: z.int().describe("Pods that are bound to a node, and not faulty, failed or terminating."),
      retriesUsed: z.int(),
      retriesLeft: z.int(),
      totalRounds: z.int(),
      rounds: z.array(round()).describe("The last 10, newest first."),
      recovery: recovery().describe("The recovery in progress."),
      lastRecovery: z
        .object({ outcome: z.enum(["Recovered", "TimedOut", "Dropped"]), time: z.iso.datetime() })
        .describe("How the latest recovery ended."),
    }),
  columns: [
    { name: "Cluster", value: (job) => job.spec.cluster },
    { name: "Phase", value: (job) => job.status?.phase },
    { name: "Available", value: (job) => `${job.status?.available ?? 0}/${job.spec.replicas}` },
    { name: "Rounds", value: (job) => job.status?.totalRounds },
    { name: "Counter", value: (job) => job.status?.recovery?.counter, wide: true },
    { name: "Last scope", value: (job) => job.status?.rounds?.[0]?.scope, wide: true },
    { name: "Retries left", value: (job) => job.status?.retriesLeft, wide: true },
  ],
});

/** A stored TrainingJob. */
export type Job = ResourceOf<typeof TrainingJob>;
/** Its spec, with defaults filled in. */
export type Spec = Job["spec"];
/** Its status. */
export type Status = NonNullable<Job["status"]>;
/** The record of a recovery in progress. */
export type Recovery = z.output<ReturnType<typeof recovery>>;
/** One removal, as the history shows it. */
export type Round = z.output<ReturnType<typeof round>>;
