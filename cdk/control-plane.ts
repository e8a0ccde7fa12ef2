import { CfnOutput, Names, RemovalPolicy, Stack, Stage } from "aws-cdk-lib";
import type { Dashboard, Metric, MetricOptions } from "aws-cdk-lib/aws-cloudwatch";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import type { IEventBus } from "aws-cdk-lib/aws-events";
import { Grant, type IGrantable, type IRole } from "aws-cdk-lib/aws-iam";
import { type FunctionUrl, FunctionUrlAuthType, type IFunction, InvokeMode } from "aws-cdk-lib/aws-lambda";
import { type ILogGroup, LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import { Construct } from "constructs";
import { builtInControllers } from "../lib/controllers/index.js";
import { checkScope } from "../lib/engine/grants.js";
import { eventPatterns } from "../lib/engine/ingest.js";
import { Registry } from "../lib/engine/registry.js";
import type { MetricName } from "../lib/engine/runtime.js";
import { Secret } from "../lib/resource/core-kinds.js";
import { kindId } from "../lib/resource/kind.js";
import { kindsIn, WHOLE_PLANE } from "../lib/store/admission/scope.js";
import { partitionOf } from "../lib/store/keys.js";
import type { QueueName } from "../lib/store/ports.js";
import { createAlarms } from "./alarms.js";
import { ApiGrants } from "./api-grants.js";
import { checkProps, configFileOf } from "./checks.js";
import { createDashboard } from "./dashboard.js";
import { grantEvents, type Intake } from "./event-grants.js";
import { createFunctions } from "./functions.js";
import type { ApiScope, ControlPlaneProps, EventScope } from "./props.js";
import { createBus, createRules } from "./rules.js";
import { ServiceRoles } from "./service-roles.js";
import { planeMetric } from "./signals.js";
import { createStorage, createTable, type Storage } from "./storage.js";
import { guardTable } from "./table-guard.js";
import { publishAssets } from "./templates/assets.js";
import { templatesOf } from "./templates/build.js";

/**
 * A Levelset control plane: its table, queues, bus, functions, dashboard and alarms. Nothing is public
 * unless it is given `tokens`.
 *
 * @example
 * import config from "./levelset.config.js";
 *
 * const plane = new ControlPlane(stack, "Plane", { config, secrets: { AAP_TOKEN: aapToken } });
 * plane.grantApi(platformTeam);
 * plane.grantApi(payments, { namespaces: ["payments"], kinds: ["Tenant"] });
 * bucket.grantReadWrite(plane.controllerRole);
 */
export class ControlPlane extends Construct {
  /** The plane's name, which is the `service` of its logs and metrics. */
  readonly planeName: string;
  /** The table that holds its resources. */
  readonly table: ITable;
  /** The bus on which it publishes and receives events. */
  readonly eventBus: IEventBus;
  /** The logs of all its functions. */
  readonly logGroup: ILogGroup;
  /** The URL of the API, which takes requests that are signed with IAM credentials. */
  readonly apiUrl: string;
  /** The URL of the API for bearer tokens, if the plane has `tokens`. */
  readonly tokenUrl: string | undefined;
  /** The role that controllers run as. Grant it whatever their `permissions` cannot name. */
  readonly controllerRole: IRole;
  /** The role that providers run as. */
  readonly providerRole: IRole;
  /** Its CloudWatch dashboard. */
  readonly dashboard: Dashboard;

  readonly #api: FunctionUrl;
  readonly #grants = new ApiGrants(this);
  readonly #registry: Registry;
  readonly #intake: Intake;
  readonly #sweep: IFunction;
  readonly #storage: Storage;

  constructor(scope: Construct, id: string, props: ControlPlaneProps = {}) {
    super(scope, id);
    const { config = { controllers: builtInControllers }, removalPolicy = RemovalPolicy.RETAIN } = props;
    const registry = new Registry(config);
    const { controllers, providers } = registry;
    const configFile = configFileOf(props);
    const stack = Stack.of(this);
    checkProps(stack, props, [...controllers, ...providers]);
    const templates = configFile && stack.bundlingRequired ? templatesOf(configFile, Stage.of(this)?.outdir) : {};
    publishAssets(stack, templates);

    const plane = props.name ?? Names.uniqueResourceName(this, { maxLength: 128, separator: "-" });
    const storage = createStorage(this, props.table ?? createTable(this, removalPolicy));
    const bus = props.eventBus ?? createBus(this, plane);
    const logGroup = new LogGroup(this, "Logs", {
      retention: props.logRetention ?? RetentionDays.ONE_MONTH,
      removalPolicy,
    });
    const urlsOf = (queue: QueueName) => ({
      url: storage.queues[queue].queueUrl,
      deadLetterUrl: storage.deadLetters[queue].queueUrl,
    });
    const serviceRoles = new ServiceRoles(this, providers, props.settings?.AWS_REGION);
    const functions = createFunctions(this, props, {
      serviceRoles,
      configFile,
      templates,
      controllers,
      providers,
      served: registry,
      grants: this.#grants,
      storage,
      bus,
      logGroup,
      memorySize: props.memorySize ?? 512,
      deployment: {
        plane,
        table: storage.table.tableName,
        tableVersion: props.tableVersion,
        queues: { reconcile: urlsOf("reconcile"), targets: urlsOf("targets") },
        bus: bus.eventBusName,
        historySeconds: props.historyRetention?.toSeconds(),
      },
    });
    const guard = guardTable(this, storage.table, props.tableVersion ?? 1);
    for (const { fn } of Object.values(functions)) fn.node.addDependency(guard);
    const patterns = eventPatterns(registry);
    const rules = createRules(this, functions, { bus, patterns, deadLetterQueue: storage.deadLetters.events });
    serviceRoles.keepFrom({ storage, functions, logGroup, bus, rules, props });

    const invokeMode = InvokeMode.RESPONSE_STREAM;
    this.#api = functions.api.fn.addFunctionUrl({ authType: FunctionUrlAuthType.AWS_IAM, invokeMode });
    this.#registry = registry;
    const detailTypes = patterns.flatMap((pattern) => pattern["detail-type"]);
    this.#intake = { bus, detailTypes, requestSources: props.requestSources ?? [] };
    this.#sweep = functions.sweep.fn;
    this.#storage = storage;
    this.planeName = plane;
    this.table = storage.table;
    this.eventBus = bus;
    this.logGroup = logGroup;
    this.apiUrl = this.#api.url;
    this.tokenUrl = functions.token?.fn.addFunctionUrl({ authType: FunctionUrlAuthType.NONE, invokeMode }).url;
    this.controllerRole = functions.reconcile.role;
    this.providerRole = functions.target.role;
    const rollouts = controllers.some(({ rollout }) => rollout !== undefined);
    const alarms = createAlarms(this, { plane, storage, rollouts, topic: props.alarmTopic });
    this.dashboard = createDashboard(this, { plane, storage, functions, logGroup, alarms, rollouts });

    // `levelset --stack` finds the first three by their ids.
    new CfnOutput(this, "LevelsetApiUrl", { value: this.apiUrl });
    new CfnOutput(this, "LevelsetBusName", { value: bus.eventBusName });
    new CfnOutput(this, "LevelsetSweepFunction", { value: this.#sweep.functionName });
    new CfnOutput(this, "LevelsetDashboard", { value: this.dashboard.dashboardName });
    new CfnOutput(this, "LevelsetEventsDeadLetters", { value: storage.deadLetters.events.queueUrl });
    if (this.tokenUrl) new CfnOutput(this, "LevelsetTokenUrl", { value: this.tokenUrl });
  }

  /**
   * Lets a principal use the API: all of it, or what a scope allows. Once any grant is scoped, the plane refuses every
   * principal that no grant names.
   */
  grantApi(grantee: IGrantable, scope: ApiScope = {}): Grant {
    const onlyViews = scope.views && !(scope.kinds ?? scope.verbs ?? scope.namespaces);
    const checked = checkScope(this.#registry, "grantApi", scope, onlyViews ? {} : WHOLE_PLANE);
    return this.#grants.add("grantApi", this.#api, grantee, checked);
  }

  /** Lets a principal get, list, watch and plan resources, and read their diagnoses and history. It is a scoped grant. */
  grantRead(grantee: IGrantable, scope: Omit<ApiScope, "verbs"> = {}): Grant {
    if ("verbs" in scope) throw new Error("grantRead takes no verbs; use grantApi");
    const checked = checkScope(this.#registry, "grantRead", scope, {
      kinds: WHOLE_PLANE.kinds,
      verbs: ["get", "list", "watch", "plan"],
    });
    if (kindsIn([checked], this.#registry.kinds).includes(Secret))
      throw new Error(
        'grantRead never covers Secrets; use grantApi with kinds: ["Secret"] and the verbs that you mean',
      );
    return this.#grants.add("grantRead", this.#api, grantee, checked);
  }

  /** Lets a principal run `levelset plan --config`. It can read every resource and setting, but no Secret or secret, and write nothing. */
  grantPlan(grantee: IGrantable): Grant {
    const grant = (actions: string[], arn: string, conditions = {}): Grant =>
      Grant.addToPrincipal({ grantee, actions, resourceArns: [arn], conditions });
    const noSecrets = { "ForAllValues:StringNotEquals": { "dynamodb:LeadingKeys": [partitionOf(kindId(Secret))] } };
    this.table.encryptionKey?.grantDecrypt(grantee);
    return grant(["dynamodb:GetItem", "dynamodb:Query"], this.table.tableArn, noSecrets)
      .combine(grant(["lambda:GetFunctionConfiguration"], this.#sweep.functionArn))
      .combine(grant(["cloudformation:DescribeStacks"], Stack.of(this).stackId));
  }

  /** Lets a principal put events on the bus. Without a scope it can send any type, in the name of any source. */
  grantPutEvents(grantee: IGrantable, scope: EventScope = {}): Grant {
    return grantEvents(this, this.#intake, grantee, scope);
  }

  /**
   * Returns one of the plane's own metrics. By default it covers five minutes, and is the sum for a metric that counts
   * events and the maximum for any other.
   */
  metric(name: MetricName, options?: MetricOptions): Metric {
    return planeMetric(this.planeName, name, options);
  }

  /** The age of a queue's oldest message, in seconds. */
  metricQueueAge(queue: QueueName, options?: MetricOptions): Metric {
    return this.#storage.queues[queue].metricApproximateAgeOfOldestMessage(options);
  }

  /** How many messages wait in a dead-letter queue. */
  metricDeadLetters(queue: QueueName | "events", options?: MetricOptions): Metric {
    return this.#storage.deadLetters[queue].metricApproximateNumberOfMessagesVisible(options);
  }
}
