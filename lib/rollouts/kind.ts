import * as z from "zod";
import { defineKind, type Kind, kindId, type ResourceOf } from "../resource/kind.js";
import { ENGINE } from "../store/admission/actor.js";
import { ENGINE_MANAGER } from "../store/lease/lease.js";
import type { Store } from "../store/store.js";

/** What a person can ask of a rollout. */
export const ROLLOUT_ACTIONS = ["pause", "resume", "promote"] as const;

/** A way to steer a rollout. */
export type RolloutAction = (typeof ROLLOUT_ACTIONS)[number];

const spec = () =>
  z.strictObject({
    kind: z.string().describe("The kind whose resources it moves."),
    request: z
      .strictObject({
        action: z.enum(ROLLOUT_ACTIONS),
        id: z.string(),
        release: z.string(),
        wave: z.int(),
        by: z.string(),
      })
      .optional()
      .describe("What someone last asked of it, and the release and wave that they meant."),
  });

const listed = (what: string) =>
  z
    .array(
      z.object({
        name: z.string(),
        namespace: z.string().optional(),
        reason: z.string(),
        message: z.string().optional(),
      }),
    )
    .describe(`The first 20 ${what}.`);

const status = () =>
  z.object({
    phase: z.enum(["Progressing", "Baking", "Paused", "Halted", "Complete"]),
    message: z.string(),
    release: z.string().describe("The deployed code and settings that it brings."),
    number: z.int().describe("Counts the kind's rollouts, from 1."),
    completed: z.int().describe("The number of the latest rollout that completed."),
    completedAt: z.string(),
    startedAt: z.string(),
    wave: z.int().describe("The latest wave that has begun, from 1."),
    waveStartedAt: z.string(),
    waves: z
      .array(z.object({ rule: z.string(), size: z.int(), ready: z.int() }))
      .describe("Each wave, how many resources it adds, and how many of those are Ready on the release."),
    frontier: z.string().describe("The youngest resource that a count or a share has let through."),
    includesFailing: z.boolean().describe("Every resource was failing already, so the waves are made of those."),
    bakesUntil: z.string(),
    counts: z.object({
      total: z.int(),
      updated: z.int(),
      pending: z.int(),
      waiting: z.int(),
      failed: z.int(),
      skipped: z.int(),
    }),
    failed: listed("resources that count as failed"),
    pending: listed("resources that the wave waits for"),
    skipped: listed("resources that count toward no wave"),
    request: z.string().describe("The id of the last request that it acted on."),
    resumedAt: z.string().describe("Failures from before this have been given another chance."),
    promotedAt: z.string().describe("Failures that began before this have been accepted."),
  });

/** The progress of the deployed release through the resources of one kind. */
export const Rollout = defineKind({
  group: "levelset.dev",
  version: "v1alpha1",
  kind: "Rollout",
  scope: "Cluster",
  description: "How far the deployed release has got through the resources of one kind.",
  spec,
  status,
  immutable: ["spec.kind"],
  columns: [
    { name: "Phase", value: ({ status }) => status?.phase },
    { name: "Wave", value: ({ status }) => status?.waves && `${status.wave}/${status.waves.length}` },
    { name: "Updated", value: ({ status }) => status?.counts && `${status.counts.updated}/${status.counts.total}` },
    { name: "Failed", value: ({ status }) => status?.counts?.failed },
    { name: "Release", value: ({ status }) => status?.release, wide: true },
    { name: "Message", value: ({ status }) => status?.message, wide: true },
  ],
});

/** A stored {@link Rollout}. */
export type RolloutResource = ResourceOf<typeof Rollout>;
/** Where a rollout stands. */
export type RolloutStatus = Partial<z.output<ReturnType<typeof status>>>;

/** A time as a status has it. */
export function isoOf(ms: number): string {
  return new Date(ms).toISOString();
}

/** Whether the first wave's resources have been Ready on the release, though perhaps not for long. */
export function hasPassedFirstWave({ phase, wave = 1 }: RolloutStatus): boolean {
  return wave > 1 || phase === "Baking";
}

/** The name of a kind's Rollout. */
export function rolloutName(kind: Kind): string {
  return kindId(kind).toLowerCase();
}

/** A kind's Rollout, read without subscribing. */
export async function readRollout(store: Store, kind: Kind): Promise<RolloutResource | undefined> {
  return (await store.get(Rollout, { name: rolloutName(kind) })) as RolloutResource | undefined;
}

/** Makes a kind's Rollout if it has none, and has it look at the release that is deployed. */
export async function summonRollout(store: Store, kind: Kind, exists: boolean): Promise<void> {
  const [metadata, engine] = [{ name: rolloutName(kind) }, store.as(ENGINE)];
  if (exists) return void (await engine.wake(Rollout, metadata));
  const manifest = { apiVersion: Rollout.apiVersion, kind: Rollout.kind, metadata, spec: { kind: kindId(kind) } };
  await engine.ensure(Rollout, manifest, { manager: ENGINE_MANAGER });
}
