import * as z from "zod";
import { type Attempt, type AttemptIo, defineProvider, isObject, type Provider } from "../../index.js";
import { awsProviderBase } from "../aws-estate.js";
import { configSchema } from "./config.js";
import { handlerRoles, planeGrants } from "./grants.js";
import { declaredIdentifier, fixedName, identityOf } from "./naming.js";
import type { AwsResourceConfig, AwsResourceOptions, Setup } from "./options.js";
import { checkResourceSchema } from "./schema/check.js";
import type { AwsResourceType } from "./schema/type.js";
import type { ResourceJob } from "./work/job.js";

const POLICY = /^arn:(\{partition\}|[a-z-]+):iam::(\{account\}|\d{12}|aws):policy\/[\w+=,.@/-]+$/;

/** An ARN or a pattern of them. Any braces are a policy's variable, or a part that the construct fills in. */
const ARN = /^(\*|arn:(?:[^{}]|\$\{[^{}]+\}|\{(?:partition|region|account)\})+)$/;

const OPTIONS: Record<keyof AwsResourceOptions, true> = {
  ...{ name: true, regions: true, assumeRoles: true, maxRunning: true, client: true },
  ...{ permissionsBoundary: true, passRoles: true, resources: true, permissions: true, references: true },
};

/**
 * A provider whose target is one AWS resource of a type, kept through Cloud Control. Its outputs are the resource's
 * `identifier` and its read-only properties.
 *
 * @param resourceType What `levelset schemas add` wrote for the type.
 *
 * @example
 * const queues = awsResource(Queue);
 * // in reconcile:
 * ctx.provision({ jobs: { provider: queues, config: { properties: { VisibilityTimeout: 60 } } } });
 */
export function awsResource<Properties, Attributes>(
  resourceType: AwsResourceType<Properties, Attributes>,
  options?: AwsResourceOptions,
): Provider<AwsResourceConfig<Properties>, Attributes & { identifier: string }, AwsResourceConfig<Properties>>;
export function awsResource(resourceType: AwsResourceType, options: AwsResourceOptions = {}): Provider {
  // Synthesis has checked it, and checking it again would add a tenth to every cold start.
  const type = globalThis.LEVELSET_FUNCTION ? resourceType : checkResourceSchema(resourceType);
  const sort = type.typeName.toLowerCase().replaceAll("::", "-");
  const setup: Setup = { type, options, name: options.name ?? sort.slice(-63).replace(/^-/, "") };
  checkOptions(setup);
  // The SDK loads on first use, so that a function that only reads the config does not wait for it.
  const open = async (attempt: Attempt<AwsResourceConfig>, io: AttemptIo): Promise<ResourceJob> =>
    new (await import("./work/job.js")).ResourceJob(setup, attempt, io);
  return defineProvider({
    config: configSchema(setup),
    outputs: z.looseObject({ identifier: z.string() }),
    teardown: true,
    // A teardown needs no property, and a schema that has been pinned again may refuse the old ones.
    lenientTeardown: true,
    adopts: true,
    remembers: true,
    dedupeSeconds: 36 * 3600,
    identity(config, location) {
      const identifier = declaredIdentifier(type, config);
      return identifier && identityOf(type, location, identifier);
    },
    isUnique: ({ properties }) => fixedName(type, properties) !== undefined,
    ...awsProviderBase(sort, { ...options, name: setup.name }, planeGrants(setup)),
    serviceRoles: handlerRoles(setup),
    plan: async (change, io) =>
      change.adopt && !change.previous
        ? (await import("./work/adoption.js")).planImport(setup, change, io)
        : (await import("./plan.js")).planChange(type, change),
    planTeardown: async (made) => (await import("./plan.js")).planRemoval(type, made),
    launch: async (attempt, io) => (await open(attempt, io)).launch(),
    find: async (attempt, io) => (await open(attempt, io)).find(),
    poll: async (job, attempt, io) => (await open(attempt, io)).poll(job),
    observe: async (attempt, _outputs, io, look) =>
      (await import("./work/observe.js")).observeResource(setup, attempt, io, look?.memo),
  });
}

function checkOptions({ type: { typeName }, options }: Setup): void {
  const { permissionsBoundary: boundary, passRoles, resources, references = {} } = options;
  const refuse = (problem: string): never => {
    throw new TypeError(`awsResource(${typeName}): ${problem}`);
  };
  // A misspelt `resources` would grant every resource.
  const stray = Object.keys(options).find((key) => !Object.hasOwn(OPTIONS, key));
  if (stray !== undefined) refuse(`"${stray}" is not an option; the options are ${Object.keys(OPTIONS).join(", ")}`);
  if (boundary === undefined ? typeName.startsWith("AWS::IAM::") : !POLICY.test(boundary)) {
    const example = '"arn:{partition}:iam::{account}:policy/TenantBoundary"';
    refuse(
      `give permissionsBoundary, the ARN of a policy such as ${example}, or the plane could make an administrator`,
    );
  }
  if (!isObject(references)) refuse('references must be an object, such as { secrets: ["tenant/*"] }');
  for (const [key, list = []] of Object.entries({ passRoles, resources, ...references })) {
    if (!["passRoles", "resources", "secrets", "parameters"].includes(key)) refuse(`references has no "${key}"`);
    if (!Array.isArray(list) || !list.every((one) => typeof one === "string" && one !== ""))
      refuse(`${key} must be a list of text`);
  }
  for (const [key, list = []] of Object.entries({ passRoles, resources })) {
    const wrong = list.find((one) => !ARN.test(one));
    if (wrong) refuse(`${key} takes ARNs, which may hold {partition}, {region} and {account}, and not "${wrong}"`);
  }
}
