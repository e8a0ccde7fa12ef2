import { expect, test } from "vitest";
import { ConfigMap, defineController } from "../../lib/index.js";
import { createTestPlane, SimulatedJobs, simulatedJobProvider } from "../../lib/testing/index.js";
import { Env, JOBS_URL } from "../support/targets.js";

test.each([
  ["info", "has declared its targets", {}],
  ["warn", "has not", { options: "edited" }],
])("a deletion whose input went first logs at %s if the spec %s", async (level, _, edit) => {
  const provider = simulatedJobProvider(JOBS_URL);
  const controller = defineController(Env, {
    providers: [provider],
    plannable: true,
    async reconcile(_, ctx) {
      if (!(await ctx.get(ConfigMap, "input"))) throw new Error("no input");
      return ctx.provision({ a: { provider, config: {} } });
    },
  });
  const jobs = new SimulatedJobs({ now: () => plane.now() });
  const plane = createTestPlane({ controllers: [controller], servers: { [JOBS_URL]: jobs } });
  await plane.apply(ConfigMap, { metadata: { name: "input" } });
  await plane.apply(Env, { metadata: { name: "env" }, spec: { targets: {} } });
  await plane.settle();
  await plane.delete(ConfigMap, "input");
  await plane.patch(Env, "env", { spec: edit });
  await plane.delete(Env, "env");
  await plane.advance(1);
  const lines = plane.logs.filter(({ message }) => message.includes("could not be asked"));
  expect(new Set(lines.map((line) => line.level))).toEqual(new Set([level]));
});
