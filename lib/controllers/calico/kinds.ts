import * as z from "zod";
import { defineKind, listMap, listSet } from "../../index.js";

const range = () => z.strictObject({ min: z.int(), max: z.int() });

/** Settings of Felix, Calico's node agent. People edit it, and so does the Installation controller. */
export const FelixConfiguration = defineKind({
  group: "projectcalico.org",
  version: "v3",
  kind: "FelixConfiguration",
  scope: "Cluster",
  shortNames: ["felixconfig"],
  description: "Settings of Felix, Calico's node agent. Fields that are not listed are kept as sent.",
  spec: () =>
    z
      .looseObject({
        healthPort: z.int().describe("The TCP port of the health server."),
        vxlanPort: z.int().describe("The UDP port of VXLAN traffic."),
        vxlanVNI: z.int().describe("The VXLAN network identifier."),
        bpfEnabled: z.boolean().describe("Whether Felix uses the BPF dataplane."),
        bpfHostConntrackBypass: z.boolean().describe("Whether BPF mode skips the host's connection tracking."),
        bpfKubeProxyHealthzPort: z.int().describe("The health port of the BPF kube-proxy; 0 turns it off."),
        nftablesMode: z.enum(["Disabled", "Enabled", "Auto"]).describe("Whether Felix programs nftables."),
        programClusterRoutes: z
          .enum(["Enabled", "Disabled", "EnabledIPIPOnly", "EnabledNoEncapOnly"])
          .describe("Which routes between nodes Felix programs."),
        policySyncPathPrefix: z.string().describe("The directory of the policy sync sockets."),
        routeTableRange: range().describe("The indexes of the routing tables that Calico may use."),
        routeTableRanges: z.array(range()).describe("Several such ranges. One manager owns the whole list."),
        externalNodesList: listSet(z.string()).describe("CIDRs of outside nodes that may send tunnel traffic."),
        healthTimeoutOverrides: listMap(z.strictObject({ name: z.string(), timeout: z.string().optional() }), [
          "name",
        ]).describe("Health timeouts, by component."),
        bpfLogFilters: z.record(z.string(), z.string()).describe("Packet filters for BPF logs, by interface."),
      })
      .partial()
      .prefault({}),
  columns: [
    { name: "Health Port", value: ({ spec }) => spec.healthPort },
    { name: "BPF", value: ({ spec }) => spec.bpfEnabled },
    { name: "Nftables", value: ({ spec }) => spec.nftablesMode },
    { name: "VXLAN Port", value: ({ spec }) => spec.vxlanPort, wide: true },
    { name: "VNI", value: ({ spec }) => spec.vxlanVNI, wide: true },
    {
      name: "Managers",
      value: ({ metadata }) => [...new Set(metadata.managedFields?.map(({ manager }) => manager))].join(),
      wide: true,
    },
  ],
});

/** How Calico is installed. The one named `default` drives the FelixConfiguration of that name. */
export const Installation = defineKind({
  group: "operator.tigera.io",
  version: "v1",
  kind: "Installation",
  scope: "Cluster",
  description: "How Calico is installed. Fields that are not listed are kept as sent, and have no effect.",
  spec: () =>
    z
      .looseObject({
        kubernetesProvider: z
          .enum(["", "AKS", "DockerEnterprise", "EKS", "GKE", "Kind", "OpenShift", "RKE2", "TKG"])
          .describe("The Kubernetes distribution."),
        cni: z.looseObject({
          type: z.enum(["Calico", "AmazonVPC", "AzureVNET", "GKE"]).optional().describe("The CNI plugin."),
        }),
        calicoNetwork: z
          .looseObject({
            linuxDataplane: z.enum(["Iptables", "Nftables", "BPF", "VPP"]).describe("What forwards packets."),
            kubeProxyManagement: z.enum(["Enabled", "Disabled"]).describe("Whether the operator manages kube-proxy."),
            clusterRoutingMode: z
              .enum(["Felix", "FelixIPIPOnly", "BIRD"])
              .describe("What programs routes between nodes."),
          })
          .partial(),
      })
      .partial()
      .prefault({}),
  columns: [
    { name: "Provider", value: ({ spec }) => spec.kubernetesProvider },
    { name: "CNI", value: ({ spec }) => spec.cni?.type },
    { name: "Dataplane", value: ({ spec }) => spec.calicoNetwork?.linuxDataplane },
    { name: "Routing", value: ({ spec }) => spec.calicoNetwork?.clusterRoutingMode, wide: true },
  ],
});
