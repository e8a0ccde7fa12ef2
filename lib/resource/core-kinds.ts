import * as z from "zod";
import { buildKind, type Kind } from "./kind.js";
import { commonStatusShape, metadataSchema, namespaceSchema } from "./schemas.js";
import { isDeleting, type Resource } from "./types.js";

function coreKind<Shape extends z.ZodRawShape>(
  options: Parameters<typeof buildKind<Resource & z.output<z.ZodObject<NoInfer<Shape>>>, never>>[0],
  fields: () => Shape,
): Kind<Resource & z.output<z.ZodObject<Shape>>, z.input<z.ZodObject<Shape>>, never> {
  return buildKind(options, fields);
}

/** Kubernetes' ConfigMap: named strings. */
export const ConfigMap = coreKind(
  {
    group: "",
    version: "v1",
    kind: "ConfigMap",
    shortNames: ["cm"],
    description: "Named strings for controllers to read.",
    columns: [{ name: "Data", value: (map) => Object.keys({ ...map.data, ...map.binaryData }).length }],
  },
  () => ({
    data: z.record(z.string(), z.string()).optional(),
    binaryData: z.record(z.string(), z.base64()).optional(),
    immutable: z.boolean().optional().describe("Once true, only the metadata can change."),
  }),
);

const secretKey = z.string().regex(/^[-._a-zA-Z0-9]{1,253}$/, 'use at most 253 letters, digits, "-", "_" or "."');

/** Kubernetes' Secret: named values, which stay out of history, events, plans and logs. */
export const Secret = coreKind(
  {
    group: "",
    version: "v1",
    kind: "Secret",
    description: "Named values that only a grant for Secrets can read.",
    immutable: ["type"],
    confidential: ["data"],
    columns: [
      { name: "Type", value: (secret) => secret.type },
      { name: "Data", value: (secret) => Object.keys(secret.data ?? {}).length },
    ],
  },
  () => ({
    data: z.record(secretKey, z.base64("must be base64; put plain text under stringData")).optional(),
    stringData: z
      .record(secretKey, z.string("must be text; quote it"))
      .optional()
      .describe("Values as plain text. A write moves them into data."),
    type: z.string().optional().describe("What the values are for. It is Opaque unless given, and cannot change."),
    immutable: z.boolean().optional().describe("Once true, only the metadata can change."),
  }),
);

/** Kubernetes' Lease: a lock that clients take by a conditional write. */
export const Lease = coreKind(
  {
    group: "coordination.k8s.io",
    version: "v1",
    kind: "Lease",
    description: "A lock that clients take by a conditional write.",
    columns: [{ name: "Holder", value: (lease) => lease.spec.holderIdentity }],
  },
  () => ({
    spec: z.object({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.int().min(1).optional(),
      acquireTime: z.string().nullish(),
      renewTime: z.string().nullish(),
      leaseTransitions: z.int().min(0).optional(),
      preferredHolder: z.string().optional(),
      strategy: z.string().optional(),
    }),
  }),
);

/** Kubernetes' Event: a note on something that happened to a resource. */
export const Event = coreKind(
  {
    group: "",
    version: "v1",
    kind: "Event",
    shortNames: ["ev"],
    description: "Something that happened to a resource.",
  },
  () => ({
    involvedObject: z.record(z.string(), z.string()),
    type: z.string().optional(),
    reason: z.string().optional(),
    message: z.string().optional(),
    count: z.int().optional(),
    firstTimestamp: z.string().nullish(),
    lastTimestamp: z.string().nullish(),
    eventTime: z.string().nullish(),
    action: z.string().optional(),
    source: z.record(z.string(), z.string()).optional(),
    reportingComponent: z.string().optional(),
    reportingInstance: z.string().optional(),
  }),
);

/** Kubernetes' Namespace. A namespace needs none, and one only keeps its labels and annotations. */
export const Namespace: Kind = buildKind(
  {
    group: "",
    version: "v1",
    kind: "Namespace",
    scope: "Cluster",
    shortNames: ["ns"],
    description: "The labels and annotations of a namespace. Deleting it deletes nothing in it.",
    columns: [{ name: "Status", value: namespacePhase }],
  },
  () => ({
    metadata: metadataSchema.extend({ name: namespaceSchema }),
    spec: z
      .object({ finalizers: z.array(z.string()).optional().describe("Kept as given, and holds nothing.") })
      .optional(),
  }),
  () => z.object({ ...commonStatusShape, phase: z.string().optional() }).optional(),
);

/** The `status.phase` of a Namespace. */
export function namespacePhase(namespace: Resource): "Active" | "Terminating" {
  return isDeleting(namespace) ? "Terminating" : "Active";
}

/** Whether a dependent goes when an owner of this kind has gone. Nothing goes with a Namespace. */
export function canOwn(owner: Kind, dependentIsNamespaced: boolean): boolean {
  return owner !== Namespace && (dependentIsNamespaced || !owner.namespaced);
}

/** The kinds that Kubernetes itself defines, which its clients know without a schema. */
export const KUBERNETES_KINDS: readonly Kind[] = [ConfigMap, Event, Lease, Namespace, Secret];

/** The kinds that give way to a config's own kind of the same name, wherever a name is written without its group. */
export const YIELDING_KINDS: readonly Kind[] = [Namespace, Secret];
