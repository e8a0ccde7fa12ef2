import type { BatchResponse } from "../events/queue.js";
import { readDeployment } from "../lib/aws/deployment.js";
import { type PlanReply, replyWith } from "../lib/aws/planner.js";
import { awsRuntime, flushing } from "../lib/aws/runtime.js";
import { observe } from "../lib/engine/plan/observe.js";
import { createPlane } from "../lib/engine/plane.js";
import { handleBatch } from "../lib/engine/queue/batch.js";
import type { Config } from "../lib/index.js";
import { TargetRun } from "../lib/targets/index.js";
import { credentialsOf } from "./credentials.js";

/** Launches and polls jobs, for a batch from the targets queue, or asks providers what a plan needs to know. */
export function createHandler(config: Config): (event: object) => Promise<BatchResponse | PlanReply> {
  const deployment = readDeployment();
  const runtime = awsRuntime(deployment, credentialsOf(deployment));
  const plane = createPlane(config, runtime);
  // Every pass here needs this schema, and Lambda gives a function more CPU as it starts than in an invocation.
  void TargetRun.schema;
  return flushing(runtime, async (event) =>
    "plan" in event ? replyWith(observe(plane, event.plan)) : handleBatch(plane, "targets", event, deployment.slots),
  );
}
