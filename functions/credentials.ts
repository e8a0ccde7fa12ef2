import { SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { cached } from "../lib/aws/cache.js";
import { CLIENT_OPTIONS } from "../lib/aws/client.js";
import type { Deployment } from "../lib/aws/deployment.js";
import { awsHost } from "../lib/aws/outside/host.js";
import { secretsManager } from "../lib/aws/secrets.js";
import type { Environment } from "../lib/engine/runtime.js";
import { type Cluster, TerminalError } from "../lib/index.js";
import { systemClock } from "../lib/store/ports.js";

/** The secrets and clusters that the construct gave this function, and AWS as its role. */
export function credentialsOf(
  deployment: Pick<Deployment, "secrets" | "clusters">,
): Pick<Environment, "secret" | "cluster" | "aws"> {
  const read = secretsManager(new SecretsManagerClient(CLIENT_OPTIONS), systemClock);
  const describe = cached(async (eks) => (await import("../lib/aws/eks.js")).describeEks(JSON.parse(eks)), systemClock);
  const secrets = new Map(Object.entries(deployment.secrets ?? {}));
  const sources = new Map(Object.entries(deployment.clusters ?? {}));
  const clients = new Map<string, { version: string; cluster: Cluster }>();

  /** A cluster's client remembers discovery, so it is kept until its secret is rotated or its endpoint changes. */
  function kept(name: string, version: string, create: () => Cluster): Cluster {
    const known = clients.get(name);
    const cluster = known?.version === version ? known.cluster : create();
    clients.set(name, { version, cluster });
    return cluster;
  }

  return {
    aws: awsHost(),
    async secret(name) {
      const id = secrets.get(name);
      return id === undefined ? undefined : read(id);
    },
    async cluster(name) {
      const source = sources.get(name);
      if (source === undefined) return undefined;
      if (source === null) {
        throw new TerminalError(
          "ClusterNotShared",
          `providers may not use cluster "${name}"; set its "providers: true"`,
        );
      }
      if ("eks" in source) {
        // A cluster that is deleted and made again keeps its name, but not its address or its certificate.
        const eks = await describe(JSON.stringify(source.eks));
        const { clusterFromEks } = await import("../lib/kube/eks.js");
        return kept(name, `${eks.server} ${eks.ca}`, () => clusterFromEks(eks));
      }
      const { value, version } = await read(source.secret);
      const { clusterFromSecret } = await import("../lib/kube/secret.js");
      return kept(name, version, () => clusterFromSecret(value));
    },
  };
}
