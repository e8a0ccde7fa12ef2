import { Duration } from "aws-cdk-lib";
import { EventBus, type IEventBus, Rule, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import type { Construct } from "constructs";
import type { EventPattern } from "../lib/engine/ingest.js";
import { hash } from "../lib/resource/json.js";
import { DEFAULT_TIMING } from "../lib/store/ports.js";
import type { Functions } from "./functions.js";

/** Makes a bus, and gives it by its literal name: moto cannot follow a rule's reference to one. */
export function createBus(scope: Construct, name: string): IEventBus {
  const bus = new EventBus(scope, "Bus", { eventBusName: name });
  const named = EventBus.fromEventBusName(scope, "NamedBus", name);
  named.node.addDependency(bus);
  return named;
}

/** Runs `sweep` on its schedule, and sends `ingest` the events that match each pattern. Gives the rules. */
export function createRules(
  scope: Construct,
  { sweep, ingest }: Functions,
  { bus, patterns, deadLetterQueue }: { bus: IEventBus; patterns: readonly EventPattern[]; deadLetterQueue: IQueue },
): Rule[] {
  const gap = Duration.millis(DEFAULT_TIMING.sweepMs);
  // The next sweep does all that a late one would.
  const noRetries = { maxEventAge: gap, retryAttempts: 0 };
  const schedule = new Rule(scope, "Schedule", {
    schedule: Schedule.rate(Duration.minutes(gap.toMinutes())),
    targets: [new LambdaFunction(sweep.fn, noRetries)],
  });
  // The rule's policy ends when Lambda accepts the event. Lambda's own queue would then retry it for six hours.
  sweep.fn.configureAsyncInvoke(noRetries);

  const rules = patterns.map((pattern) => {
    const { source, "detail-type": detailType } = pattern;
    const id = `Events${hash(source ?? []).slice(0, 8)}`;
    const rule = new Rule(scope, id, {
      description: `Levelset: ${detailType.join(", ")}`.slice(0, 512),
      eventBus: busFor(scope, id, source?.[0], bus),
      eventPattern: { source, detailType },
      targets: [new LambdaFunction(ingest.fn, { deadLetterQueue })],
    });
    rule.node.addDependency(bus, ...bus.node.dependencies);
    return rule;
  });
  return [schedule, ...rules];
}

/** Where a source's events arrive: a partner's on a bus of the source's name, and AWS's own on the default bus. */
function busFor(scope: Construct, id: string, source: string | undefined, own: IEventBus): IEventBus | undefined {
  if (source?.startsWith("aws.partner/")) return EventBus.fromEventBusName(scope, `${id}Bus`, source);
  return source?.startsWith("aws.") ? undefined : own;
}
