import * as z from "zod";
import { defineKind, getCondition, listMap, observedStatus, type ResourceOf } from "../../index.js";

/** The secret that holds the Fly token, unless a FlyApp names another. */
export const DEFAULT_TOKEN = "FLY_API_TOKEN";

const word = z
  .string()
  .max(63)
  .regex(/^[A-Za-z0-9][A-Za-z0-9_.-]*$/, 'use letters, digits, "_", "." and "-", starting with a letter or digit');
const region = z.string().regex(/^[a-z][a-z0-9-]{0,31}$/, 'use a Fly region code, such as "ams"');
const planeSecret = z
  .string()
  .max(128)
  .regex(/^[A-Za-z_][A-Za-z0-9_-]*$/, "give the name of one of the plane's secrets, such as FLY_DB_URL, not a value");
const strings = z.record(z.string(), z.string());
const whole = z.int().nullish();
const service = () => z.looseObject({ internal_port: whole, ports: z.array(z.looseObject({ port: whole })).nullish() });

const config = () =>
  z
    .looseObject({
      image: z.string().min(1),
      env: strings.optional(),
      metadata: strings.optional(),
      guest: z.looseObject({ cpus: whole, memory_mb: whole }).nullish(),
      services: z.array(service()).nullish(),
      mounts: z
        .array(z.looseObject({ volume: word.describe("The name of a declared volume."), path: z.string().optional() }))
        .max(1, "a Fly machine can mount only one volume")
        .optional(),
    })
    .refine((value) => !Object.hasOwn(value, "size"), {
      path: ["size"],
      message: "Fly does not return size, so it cannot be kept as declared; use guest: {cpu_kind, cpus, memory_mb}",
    })
    .describe("Fly's machine config.");

const machine = () =>
  z.strictObject({
    name: word,
    region,
    config: config(),
    skipLaunch: z.boolean().optional().describe("Create the machine without starting it."),
  });

const hostname = z
  .string()
  .max(253)
  .regex(/^(\*\.)?[a-zA-Z0-9_][a-zA-Z0-9_-]*(\.[a-zA-Z0-9_][a-zA-Z0-9_-]*)*$/, 'use a name such as "*.example.com"');

const secret = () =>
  z.strictObject({
    name: z.string().regex(/^[A-Za-z_][A-Za-z0-9_]{0,254}$/, 'use letters, digits and "_", not starting with a digit'),
    valueFrom: planeSecret
      .refine(
        (name) => name !== DEFAULT_TOKEN,
        "a machine may not have the plane's own Fly token; give it another secret",
      )
      .describe("The plane's secret that holds the value. A spec never holds one."),
  });

const fields = () =>
  z.strictObject({
    app: z.strictObject({
      name: z.string().regex(/^[a-z0-9][a-z0-9-]{0,62}$/, 'use at most 63 lower-case letters, digits and "-"'),
      org: word.describe("The organization to create the app in."),
      network: word.optional(),
    }),
    stack: word.describe("Stamped on each machine. Only machines with the same stack and env are ours."),
    env: word.optional(),
    tokenRef: planeSecret.optional().describe("The plane's secret that holds the Fly token. Default: FLY_API_TOKEN."),
    machines: listMap(machine(), ["name"]).optional(),
    volumes: listMap(z.strictObject({ name: word, region, sizeGb: z.int().min(1).max(500) }), ["name"]).optional(),
    ips: listMap(z.strictObject({ type: z.enum(["shared_v4", "v4", "v6", "private_v6"]) }), ["type"]).optional(),
    certificates: listMap(z.strictObject({ hostname }), ["hostname"]).optional(),
    secrets: listMap(secret(), ["name"]).optional(),
    prune: z.boolean().optional().describe("Delete what is ours and no longer declared."),
    pruneVolumes: z.boolean().optional().describe("Allow volumes, and so their data, to be deleted."),
    adopt: z
      .boolean()
      .optional()
      .describe("Take over declared secrets, declared machines of no stack, and the app with what is in it now."),
    deletionPolicy: z
      .enum(["Retain", "Delete"])
      .optional()
      .describe("What deleting this does to Fly. Default: Retain."),
  });

/** What a FlyApp declares. */
export type FlySpec = z.output<ReturnType<typeof fields>>;
/** A declared machine. */
export type MachineSpec = z.output<ReturnType<typeof machine>>;

function checkReferences(spec: FlySpec, issues: z.RefinementCtx): void {
  const refuse = (path: PropertyKey[], message: string): void => issues.addIssue({ code: "custom", path, message });
  const mountedBy = new Map<string, string>();
  spec.machines?.forEach(({ name, region, config }, i) => {
    const wanted = config.mounts?.[0]?.volume;
    if (wanted === undefined) return;
    const path = ["machines", i, "config", "mounts", 0, "volume"];
    const volume = spec.volumes?.find((candidate) => candidate.name === wanted);
    const other = mountedBy.get(wanted);
    if (!volume) refuse(path, `volume "${wanted}" is not declared; add it to spec.volumes`);
    else if (other) refuse(path, `volume "${wanted}" is mounted by machine "${other}"; give each machine its own`);
    else if (volume.region !== region) refuse(path, `volume "${wanted}" is in ${volume.region}, not in ${region}`);
    mountedBy.set(wanted, name);
  });
  spec.certificates?.forEach(({ hostname }, i, all) => {
    const first = all.find((other) => other.hostname.toLowerCase() === hostname.toLowerCase())?.hostname;
    if (first !== hostname) refuse(["certificates", i, "hostname"], `duplicate of "${first}": case does not count`);
  });
}

const ids = z.array(z.string()).optional();
const unmarked = () => z.object({ volume: ids, ip: ids, certificate: ids });
const made = () =>
  unmarked().extend({
    app: z.boolean().optional().describe("Whether this FlyApp created the app. Absent if that is not known."),
    appId: z.string().optional().describe("Tells the app from a later one of the same name."),
    adopted: unmarked().optional().describe("What was in the app, and no other FlyApp's, when adopt was turned on."),
    pending: z
      .array(
        z.object({
          part: unmarked().keyof(),
          key: z.string(),
          sentAt: z.number(),
          id: z.string().optional(),
          missed: z.boolean().optional().describe("A read has not shown it."),
        }),
      )
      .optional()
      .describe("Creates that may have been sent, and whose objects no read has shown."),
  });

/** What a FlyApp made or adopted, of the things that carry no mark. */
export type Made = z.output<ReturnType<typeof made>>;

const status = () =>
  observedStatus.extend({
    made: made().describe("What this FlyApp made or adopted. Nothing else that carries no mark is deleted."),
    app: z.string().describe("The Fly app that was last read or created, to which the other fields belong."),
    machines: z.string().describe("How many of the declared machines are started, such as 2/3."),
    addresses: z.array(z.string()),
    claim: z.string().describe("The app, stack and env that only this FlyApp may manage."),
    secrets: z
      .array(z.object({ name: z.string(), source: z.string().optional() }))
      .describe("The secrets that this FlyApp set, each with a digest of its source's name and version."),
    secretsVersion: z.number().describe("The version that Fly gave the last secret set."),
    rollout: z
      .object({
        machine: z.string(),
        until: z.enum(["started", "destroyed"]),
        since: z.number(),
        declaration: z.string(),
        id: z.string().optional(),
        instanceId: z.string().optional(),
        replaces: z.string().optional(),
      })
      .describe("The machine write that must finish before the next."),
    written: z
      .array(z.object({ machine: z.string(), declaration: z.string(), instanceId: z.string() }))
      .describe("Machine writes that no read has confirmed."),
    unlisted: z
      .array(z.object({ key: z.string(), id: z.string(), declaration: z.string() }))
      .describe("Volumes and addresses that were created, and that no read has shown as they were asked for."),
    launching: z.array(z.string()).describe("Machines that were told to start, and that Fly still shows as created."),
    pruning: z.array(z.string()).describe("Volumes and addresses that were ours when the last machine was destroyed."),
  });

/** A Fly.io app with its machines, volumes, addresses, certificates and secrets. */
export const FlyApp = defineKind({
  group: "levelset.dev",
  version: "v1alpha1",
  kind: "FlyApp",
  shortNames: ["fly"],
  description: "A Fly.io app with its machines, volumes, addresses, certificates and secrets.",
  spec: () => fields().superRefine(checkReferences),
  status,
  // An edit of any of these would leave the machines that run now with no FlyApp to answer for them.
  immutable: ["spec.app", "spec.stack", "spec.env"],
  indexes: { app: { values: ({ spec }) => [spec.app.name], global: true } },
  columns: [
    { name: "App", value: ({ spec }) => spec.app.name },
    { name: "Machines", value: ({ status }) => status?.machines },
    { name: "Drifted", value: (app) => getCondition(app, "Drifted")?.status },
    { name: "Stack", value: ({ spec }) => [spec.stack, spec.env].filter(Boolean).join("/"), wide: true },
    { name: "Addresses", value: ({ status }) => status?.addresses?.join(","), wide: true },
    { name: "Changes", value: ({ status }) => status?.changeSet?.summary, wide: true },
  ],
});

/** A stored FlyApp. */
export type FlyApp = ResourceOf<typeof FlyApp>;
/** The status of a FlyApp. */
export type FlyStatus = NonNullable<FlyApp["status"]>;
