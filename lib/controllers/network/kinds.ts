import * as z from "zod";
import { defineKind, getCondition, type Resource, type ResourceOf } from "../../index.js";
import { type CidrField, canonicalCidr, cidrsOf, type Ranges } from "./cidr.js";
import { annotation, GROUP, isManaged, LABEL } from "./keys.js";

const osac = { group: GROUP, version: "v1alpha1" };

function cidr(field: CidrField, family: string, example: string): z.ZodOptional<z.ZodString> {
  return z
    .string()
    .refine((text) => text === "" || canonicalCidr(field, text) !== undefined, {
      error: ({ input }) => `${JSON.stringify(input)} is not an ${family} CIDR; write one such as "${example}"`,
    })
    .overwrite((text) => canonicalCidr(field, text) ?? text)
    .optional()
    .describe(`The ${family} range, such as ${example}. Host bits are cleared.`);
}

const ranges = () => ({
  ipv4Cidr: cidr("ipv4Cidr", "IPv4", "10.0.1.0/24"),
  ipv6Cidr: cidr("ipv6Cidr", "IPv6", "fd00:1::/64"),
});

const hasRange = z.refine<Ranges>((spec) => cidrsOf(spec).length > 0, "set ipv4Cidr, ipv6Cidr or both");

const provisioningJob = () =>
  z.object({
    jobID: z.string().describe("The job's id in AAP."),
    type: z.enum(["provision", "deprovision"]),
    timestamp: z.iso.datetime({ offset: true }).describe("When it was launched."),
    state: z.enum(["Pending", "Waiting", "Running", "Succeeded", "Failed", "Canceled", "Unknown"]),
    message: z.string().optional().describe("AAP's status, and its traceback after a failure."),
    configVersion: z.string().optional().describe("The version that it applies. Without one it counts for any."),
    target: z.enum(["fabric", "k8s", ""]).optional().describe("Absent where one job does all the work."),
    blockDeletionOnFailure: z.boolean().optional().describe("Whether a failed deprovision is retried."),
  });

/** One entry of `status.provisioningJobs`. */
export type ProvisioningJob = z.output<ReturnType<typeof provisioningJob>>;

const status = () =>
  z.object({
    phase: z
      .enum(["Progressing", "Ready", "Failed", "Deleting"])
      .describe("Failed lasts until every job has succeeded."),
    desiredConfigVersion: z.string().describe("A hash of the spec and the managers. Jobs run again when it changes."),
    provisioningJobs: z.array(provisioningJob()).describe("The latest AAP jobs, oldest first."),
    unbuilt: z.boolean().describe("It was not imported, and no job is known to have started, so deletion needs none."),
    backendNetworkId: z.string().describe("The network's id in the fabric, if a playbook reports one."),
  });

/** Says which managers build a network. */
export const NetworkClass = defineKind({
  ...osac,
  kind: "NetworkClass",
  description: "Says which managers build a VirtualNetwork and its Subnets.",
  spec: () =>
    z
      .strictObject({
        fabricManager: z.string().optional().describe("The registered manager that configures the switches."),
        k8sManager: z.string().optional().describe("The registered manager that configures the cluster network."),
        vipPrefixLength: z
          .int()
          .min(1)
          .max(128)
          .optional()
          .describe("Reserves each Subnet's highest IPv4 block of this length for load balancers."),
      })
      .refine((spec) => Boolean(spec.fabricManager || spec.k8sManager), "set fabricManager, k8sManager or both"),
  columns: [
    { name: "Fabric", value: ({ spec }) => spec.fabricManager },
    { name: "K8s", value: ({ spec }) => spec.k8sManager },
    { name: "VIP-Prefix", value: ({ spec }) => spec.vipPrefixLength },
  ],
});

/** A tenant's address space. */
export const VirtualNetwork = defineKind({
  ...osac,
  kind: "VirtualNetwork",
  shortNames: ["vnet"],
  description: `A tenant's address space. Subnets name it by its label ${LABEL.uuid}.`,
  spec: () =>
    z
      .strictObject({
        region: z.string().min(1).describe("Where the network lives."),
        ...ranges(),
        networkClass: z.string().optional().describe("The name of a NetworkClass in this namespace."),
        implementationStrategy: z.string().optional().describe("The manager to use when there is no class."),
      })
      .check(hasRange),
  status: () =>
    status().extend({
      uuids: z
        .array(z.string())
        .describe("The latest uuid labels that it has had. Subnets of each hold back its deletion."),
    }),
  immutable: ["spec.region", "spec.ipv4Cidr", "spec.ipv6Cidr", "spec.networkClass", "spec.implementationStrategy"],
  columns: [
    { name: "Phase", value: ({ status }) => status?.phase },
    { name: "CIDR", value: ({ spec }) => cidrsOf(spec).join(",") },
    { name: "Region", value: ({ spec }) => spec.region },
    { name: "Class", value: ({ spec }) => spec.networkClass },
    { name: "Strategy", value: (network) => annotation(network, "strategy"), wide: true },
    { name: "UUID", value: ({ metadata }) => metadata.labels?.[LABEL.uuid], wide: true },
  ],
});
/** A stored VirtualNetwork. */
export type VirtualNetwork = ResourceOf<typeof VirtualNetwork>;

/** Whether a Subnet may stand outside though no pass has claimed its ranges: it is unmanaged, or was just imported. */
function standsUnclaimed(subnet: Resource & { status?: { provisioningJobs?: unknown[] } }): boolean {
  const { status } = subnet;
  if (status?.targets?.length) return false;
  const refused = ["Overlap", "OutsideParent"].includes(getCondition(subnet, "Ready")?.reason ?? "");
  return (!isManaged(subnet) && !refused) || Boolean(status?.provisioningJobs?.length);
}

/** A range within a VirtualNetwork. */
export const Subnet = defineKind({
  ...osac,
  kind: "Subnet",
  description: "A range within a VirtualNetwork, built on the fabric and in the cluster.",
  spec: () =>
    z
      .strictObject({
        virtualNetwork: z.string().min(1).describe(`The value of the parent's label ${LABEL.uuid}, not its name.`),
        ...ranges(),
      })
      .check(hasRange),
  status,
  immutable: ["spec.virtualNetwork", "spec.ipv4Cidr", "spec.ipv6Cidr"],
  indexes: {
    virtualNetwork: { values: ({ spec }) => [spec.virtualNetwork] },
    unclaimedIn: { values: (subnet) => (standsUnclaimed(subnet) ? [subnet.spec.virtualNetwork] : []) },
  },
  columns: [
    { name: "Phase", value: ({ status }) => status?.phase },
    { name: "CIDR", value: ({ spec }) => cidrsOf(spec).join(",") },
    { name: "VIPs", value: (subnet) => annotation(subnet, "vipCidr") },
    { name: "Strategy", value: (subnet) => annotation(subnet, "strategy"), wide: true },
    { name: "K8s", value: (subnet) => annotation(subnet, "k8sStrategy"), wide: true },
    { name: "Network", value: ({ spec }) => spec.virtualNetwork, wide: true },
  ],
});
/** A stored Subnet. */
export type Subnet = ResourceOf<typeof Subnet>;

const instanceSpec = () =>
  z.looseObject({
    networkAttachments: z
      .array(z.looseObject({ subnetRef: z.string().optional().describe("The name of a Subnet in this namespace.") }))
      .optional()
      .describe("The Subnets that it uses. They are not torn down while it exists."),
  });

function attachedSubnets({ spec }: { spec: z.output<ReturnType<typeof instanceSpec>> }): string[] {
  return [...new Set(spec.networkAttachments?.flatMap(({ subnetRef }) => subnetRef || []))];
}

const instance = {
  ...osac,
  spec: instanceSpec,
  status: z.looseObject({}),
  references: [{ to: Subnet, names: attachedSubnets }],
  columns: [
    {
      name: "Subnets",
      value: (it: { spec: z.output<ReturnType<typeof instanceSpec>> }) => attachedSubnets(it).join(","),
    },
  ],
};

/** A virtual machine. Levelset does not run it, but keeps its Subnets while it exists. */
export const ComputeInstance = defineKind({
  ...instance,
  kind: "ComputeInstance",
  description: "A virtual machine. It holds back the deletion of its Subnets; other fields are kept as sent.",
});

/** A physical host. Levelset does not run it, but keeps its Subnets while it exists. */
export const BareMetalInstance = defineKind({
  ...instance,
  kind: "BareMetalInstance",
  description: "A physical host. It holds back the deletion of its Subnets; other fields are kept as sent.",
});
