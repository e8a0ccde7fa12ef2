import { Names, Stack, Token, Validations } from "aws-cdk-lib";
import type { IEventBus, Rule } from "aws-cdk-lib/aws-events";
import { Effect, type IRole, PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import type { Deployment } from "../lib/aws/deployment.js";
import { serviceRoleSuffix } from "../lib/contract/aws.js";
import { awsGrants, hash, type Provider, type ServiceRole } from "../lib/index.js";
import { allow, arnOfSecret, filledIn } from "./access.js";
import type { Functions } from "./functions.js";
import type { ControlPlaneProps } from "./props.js";
import type { Storage } from "./storage.js";

type Grantee = Pick<Provider, "name" | "regions" | "permissions" | "serviceRoles">;

/** What a plane is made of. */
interface Plane {
  storage: Storage;
  functions: Functions;
  logGroup: ILogGroup;
  bus: IEventBus;
  rules: readonly Rule[];
  props: ControlPlaneProps;
}

/** CDK moves whole statements to managed policies when a role's own is full, and one of those holds 6,144 characters. */
const ACTIONS_PER_STATEMENT = 50;

/** The roles that a plane's providers pass to AWS services. A plane whose providers have none gets nothing from this. */
export class ServiceRoles {
  readonly #roles: Role[] = [];
  /** How their ARNs start. */
  readonly #prefix: string;

  /** @param usual The region that the plane's settings make the default, if they do. */
  constructor(scope: Construct, providers: readonly Grantee[], usual: string | undefined) {
    const stack = Stack.of(scope);
    // A role's name is the account's, and one stack may be deployed to several regions.
    const name = `levelset-${hash([Token.isUnresolved(stack.stackName) || stack.stackName, Names.uniqueId(scope)]).slice(0, 10)}-${stack.region}-`;
    this.#prefix = filledIn(stack, `arn:{partition}:iam::{account}:role/${name}`);
    for (const provider of providers) {
      for (const [key, { service, permissions }] of Object.entries(provider.serviceRoles ?? {})) {
        const role = new Role(scope, `ServiceRole-${provider.name}-${key}`, {
          roleName: name + serviceRoleSuffix(provider.name, key),
          description: `Levelset: the ${key} role of the provider ${provider.name}`,
          assumedBy: new ServicePrincipal(service),
        });
        grantAll(role, permissions, [...(usual ? [usual] : []), ...(provider.regions ?? [])]);
        this.#roles.push(role);
      }
    }
  }

  /** Lets a role pass them, and gives what its function must know of that. */
  grantPass(role: IRole): Pick<Deployment, "serviceRoles"> {
    if (this.#roles.length === 0) return {};
    allow(role, ["iam:PassRole"], [`${this.#prefix}*`]);
    return { serviceRoles: this.#prefix };
  }

  /** Keeps them from the plane's own resources and from each other, whatever they are granted. */
  keepFrom({ storage, functions, logGroup, bus, rules, props }: Plane): void {
    if (this.#roles.length === 0) return;
    const holders = [...Object.values(props.tokens ?? {}), ...Object.values(props.clusters ?? {})];
    const secrets = [
      ...Object.values(props.secrets ?? {}),
      ...holders.flatMap((one) => ("secret" in one ? [one.secret] : [])),
    ];
    // A rule on the bus would hear of every namespace. A bus that the plane was given has other uses too.
    const anyRule = Stack.of(bus).formatArn({
      service: "events",
      resource: "rule",
      resourceName: `${bus.eventBusName}/*`,
    });
    const resources = [
      storage.table.tableArn,
      `${storage.table.tableArn}/*`,
      ...(props.eventBus ? [] : [bus.eventBusArn, anyRule]),
      ...rules.map(({ ruleArn }) => ruleArn),
      logGroup.logGroupArn,
      ...[storage.queues, storage.deadLetters].flatMap((queues) =>
        Object.values(queues).map(({ queueArn }) => queueArn),
      ),
      ...Object.values(functions).flatMap(({ fn, role }) => [fn.functionArn, `${fn.functionArn}:*`, role.roleArn]),
      ...secrets.map(arnOfSecret),
      `${this.#prefix}*`,
    ];
    for (const role of this.#roles)
      role.addToPrincipalPolicy(new PolicyStatement({ effect: Effect.DENY, actions: ["*"], resources }));
  }
}

/**
 * Grants a role in another account what a provider needs there, so that it can be one of the provider's `assumeRoles`.
 * A plane cannot pass its service roles to another account, so this role gets their rights itself.
 *
 * @example
 * grantProvider(tenantAdmin, queues);
 */
export function grantProvider(role: IRole, provider: Grantee): void {
  const served = Object.values(provider.serviceRoles ?? {}).flatMap(({ permissions }) => permissions);
  grantAll(role, [...(provider.permissions ?? []), ...served], provider.regions ?? []);
}

function grantAll(role: IRole, permissions: ServiceRole["permissions"], regions: readonly string[]): void {
  const fill = (text: string): string => filledIn(Stack.of(role), text);
  for (const { condition, ...permission } of permissions) {
    const resources = awsGrants({ permissions: [permission], regions }).flatMap((one) => one.resources.map(fill));
    const conditions = condition && mapValues(condition, (keys) => mapValues(keys, fill));
    for (let start = 0; start < permission.actions.length; start += ACTIONS_PER_STATEMENT) {
      // Schemas spell some services in upper case, which IAM takes and CDK does not.
      const actions = permission.actions
        .slice(start, start + ACTIONS_PER_STATEMENT)
        .map((action) => action.replace(/^[^:]+/, (service) => service.toLowerCase()));
      role.addToPrincipalPolicy(new PolicyStatement({ actions, resources, conditions }));
    }
  }
  Validations.of(role).acknowledge({
    id: "AwsSolutions-IAM5[Resource::*]",
    reason: "A resource type's schema lists actions and no resources, and what a target makes is named at run time.",
  });
}

function mapValues<A, B>(record: Record<string, A>, change: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}
