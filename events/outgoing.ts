import * as z from "zod";

const subject = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  uid: z.string(),
  generation: z.int(),
  /** Orders the events of one name, which arrive at least once and in any order. */
  resourceVersion: z.string(),
});

/** The subject is the Rollout, and `of` is the kind whose resources it moves. */
const rollout = subject.extend({
  of: z.string(),
  release: z.string(),
  wave: z.int(),
  waves: z.int(),
  message: z.string(),
});

/** The detail of each event that a plane publishes, by its detail type. */
export const outgoingEvents = {
  /** `status.phase`, or the status of the `Ready` condition, changed. */
  "Resource Phase Changed": subject.extend({
    phase: z.string(),
    previousPhase: z.string().optional(),
    ready: z.boolean(),
    reason: z.string().optional(),
    message: z.string().optional(),
  }),
  /** A pass failed after one that did not, or an attempt at a target failed. */
  "Resource Failed": subject.extend({ reason: z.string(), message: z.string(), target: z.string().optional() }),
  /** The outside was found to differ from an unchanged declaration. */
  "Resource Drifted": subject.extend({ message: z.string() }),
  /** A change to a target is held until someone approves it. `losses` has the first ten of `lossCount`. */
  "Approval Needed": subject.extend({
    target: z.string(),
    change: z.string(),
    losses: z.array(z.string()),
    lossCount: z.int(),
  }),
  /** A release began to roll out, with its first wave. */
  "Rollout Started": rollout,
  /** A further wave began. */
  "Rollout Advanced": rollout,
  /** Too many resources failed, and the release reaches no others. `failed` names the first ten. */
  "Rollout Halted": rollout.extend({ failed: z.array(z.string()) }),
  /** The release has reached every resource. */
  "Rollout Completed": rollout,
  /** The resource is gone. */
  "Resource Removed": subject,
  /** An incoming event was not acted on, and will not be. */
  "Request Refused": z.object({
    eventId: z.string(),
    detailType: z.string(),
    reason: z.string(),
    message: z.string(),
  }),
};

/** The detail type of an event that a plane publishes. */
export type OutgoingType = keyof typeof outgoingEvents;

/** The detail of an event that a plane publishes. */
export type OutgoingDetail<T extends OutgoingType> = z.infer<(typeof outgoingEvents)[T]>;

/** The part of a detail that names the resource. */
export type Subject = z.infer<typeof subject>;
