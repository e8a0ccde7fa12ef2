import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { EventBridgeClient, PutEventsCommand } from "@aws-sdk/client-eventbridge";
import { SQSClient } from "@aws-sdk/client-sqs";
import type { Environment, Runtime } from "../engine/runtime.js";
import { hash } from "../resource/json.js";
import { homeIn } from "../store/home.js";
import { DEFAULT_TIMING, systemClock } from "../store/ports.js";
import { eventBridgeBus } from "./bus.js";
import { CLIENT_OPTIONS } from "./client.js";
import { type Deployment, settingsOf } from "./deployment.js";
import { surviveStrays } from "./lambda/strays.js";
import { sqsQueues } from "./queues.js";
import { DynamoTable } from "./table.js";
import { type BufferedTelemetry, powertoolsTelemetry } from "./telemetry.js";

/** The runtime of a deployed function. */
export interface AwsRuntime extends Runtime {
  telemetry: BufferedTelemetry;
}

/** Connects to the resources of a deployed plane. Unless `credentials` gives some, it has no secret and no cluster. */
export function awsRuntime(
  deployment: Deployment,
  credentials?: Pick<Environment, "secret" | "cluster" | "aws">,
): AwsRuntime {
  const events = new EventBridgeClient(CLIENT_OPTIONS);
  const settings = new Map(Object.entries(settingsOf(deployment)));
  const nothing = async (): Promise<undefined> => undefined;
  const table = new DynamoTable(new DynamoDBClient(CLIENT_OPTIONS), deployment.table);
  return {
    table,
    home: homeIn(table, deployment.table, deployment.tableVersion),
    queues: sqsQueues(
      new SQSClient({ ...CLIENT_OPTIONS, useQueueUrlAsEndpoint: false }),
      deployment.queues,
      systemClock,
    ),
    bus: eventBridgeBus((request) => events.send(new PutEventsCommand(request)), deployment.bus, systemClock),
    clock: systemClock,
    timing: { ...DEFAULT_TIMING, ...(deployment.historySeconds && { historyMs: deployment.historySeconds * 1000 }) },
    telemetry: powertoolsTelemetry(deployment.plane),
    environment: {
      version: hash([deployment.settings, deployment.given]),
      // Worked out here, since a setting that CloudFormation fills in has no value at synthesis.
      release: deployment.code && hash([deployment.code, deployment.settings ?? {}]),
      setting: (name) => settings.get(name),
      secret: nothing,
      cluster: nothing,
      fetch,
      ...credentials,
    },
  };
}

/** Makes a Lambda handler of a function, so that its metrics go out however it ends, and no stray error ends it. */
export function flushing<Event, Result>(
  { telemetry }: AwsRuntime,
  handle: (event: Event) => Promise<Result>,
): (event: Event) => Promise<Result> {
  // Unlike a request to the API, nearly every invocation of such a handler logs.
  telemetry.prepare();
  return (event) => {
    // Not at load, when the runtime may have yet to add its own listeners.
    surviveStrays(telemetry);
    return handle(event).finally(() => telemetry.flush());
  };
}
