import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../../cdk/bundle.js";
import { requireBuiltIns, shrinkLibraries } from "../../cdk/shrink.js";
import { BUILD_OPTIONS, ownModule } from "../../lib/aws/bundling.js";
import { DEPLOYMENT_VARIABLE } from "../../lib/aws/deployment.js";
import { cleanEnv, scratch } from "../support/cli.js";

const TENANT = fileURLToPath(new URL("../../docs/examples/tenant/levelset.config.ts", import.meta.url));

const CONFIG = `
import { cloudFormation } from "levelset/controllers";
const stacks = cloudFormation({ stackPrefix: "t-" });
const config = { stackName: "t-a", template: "Resources: { A: { Type: AWS::S3::Bucket } }" };
const refusal = "<ErrorResponse><Error><Code>ValidationError</Code><Message>does not exist</Message></Error></ErrorResponse>";
const handle = async () => ({ response: { statusCode: 400, headers: {}, body: Buffer.from(refusal) } });
const credentials = { accessKeyId: "a", secretAccessKey: "b" };
const io = { setting() {}, aws: (Client) => new Client({ region: "us-east-1", credentials, requestHandler: { handle } }) };
globalThis.tryIt = async () => [
  await stacks.planTeardown({ config }),
  await stacks.launch({ operation: "deprovision", config }, io).then((job) => job.status.message, (error) => error.message),
];
export default { controllers: [] };`;

function folder(files = {}) {
  const { path, remove } = scratch(files);
  onTestFinished(remove);
  return path;
}

const codeIn = (path) =>
  readdirSync(path)
    .map((file) => readFileSync(join(path, file), "utf8"))
    .join("");

/** Bundles a config, imports the bundle in a new process, and gives what the config's `tryIt` returns. */
function tryBundled(name, files) {
  const cwd = folder(files);
  bundle(name, join(cwd, "levelset.config.ts"), cwd, {});
  const queue = { url: "none", deadLetterUrl: "none" };
  const deployment = { plane: "test", table: "none", bus: "none", queues: { reconcile: queue, targets: queue } };
  const env = cleanEnv({ [DEPLOYMENT_VARIABLE]: JSON.stringify(deployment) });
  const script = `globalThis.awslambda = { streamifyResponse: (handler) => handler };
    await import("./index.mjs");
    console.log(JSON.stringify(await tryIt()))`;
  return JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd, env }).toString());
}

test.each([
  ["target", "stack t-a is already gone"],
  ["reconcile", expect.stringContaining("the reconcile function was bundled without")],
] as const)("%s plans stacks, and only target launches them", (name, launched) => {
  expect(tryBundled(name, { "levelset.config.ts": CONFIG })).toEqual([
    [{ action: "delete", subject: "A (AWS::S3::Bucket)", losesData: true }],
    launched,
  ]);
});

test("a function makes a kind's schema once, when it first needs it", () => {
  const config = `
    import { defineKind } from "levelset";
    import * as z from "zod";
    let calls = 0;
    const spec = () => (calls++, z.object({ size: z.int().default(3) }));
    const Disk = defineKind({ group: "acme.dev", version: "v1", kind: "Disk", spec });
    globalThis.tryIt = () => [calls, Disk.schema.shape.spec.parse({}), Object.keys(Disk.schema.shape), calls];
    export default { controllers: [], kinds: [Disk] };`;
  const fields = ["apiVersion", "kind", "metadata", "spec", "status"];
  expect(tryBundled("api", { "levelset.config.ts": config })).toEqual([0, { size: 3 }, fields, 1]);
});

test("a module that two parts share may await another as it loads", () => {
  const files = {
    "levelset.config.ts": `import { word } from "./shared.js";
      globalThis.tryIt = async () => [word, (await import("./later.js")).loud];
      export default { controllers: [] };`,
    "shared.js": 'export const { word } = await import("./word.js");',
    "word.js": 'export const word = "ready";',
    "later.js": 'import { word } from "./shared.js"; export const loud = word.toUpperCase();',
  };
  expect(tryBundled("sweep", files)).toEqual(["ready", "READY"]);
});

test("only this package and AWS's libraries have their imports of Node's modules rewritten", () => {
  const imports = 'import { a as b, c } from "node:fs";\nimport * as d from "zlib";\nimport { e } from "./e.mjs";\n';
  const required = 'var { a: b, c } = require("node:fs");\nvar d = require("zlib");\nimport { e } from "./e.mjs";\n';
  const paths = ["node_modules/@smithy/core/a.js", ownModule("lib/aws/bus"), "node_modules/other/a.js", "src/a.ts"];
  const code = (...bodies) => paths.map((path, index) => `// ${path}\n${bodies[index]}`).join("");
  expect(requireBuiltIns(code(imports, imports, imports, imports))).toBe(code(required, required, imports, imports));
});

test("the tenant example's largest function is under 1 MB, without CDK or operations that it never sends", () => {
  const path = folder();
  bundle("target", TENANT, path);
  const code = codeIn(path);
  expect(Buffer.byteLength(code)).toBeLessThan(1_000_000);
  const found = ["aws-cdk-lib", "CreateStackSet", "DescribeCluster", "CreateChangeSet"].filter((word) =>
    code.includes(`"${word}"`),
  );
  expect(found).toEqual(["CreateChangeSet"]);
  const started = readFileSync(join(path, "index.mjs"), "utf8").match(/(?<=(from|import)"\.\/)[^"]+/g);
  expect(started).toHaveLength(1);
  expect(readFileSync(join(path, started[0]), "utf8")).not.toContain('"CreateChangeSet"');
});

test("the EKS client is bundled for a function that is given such a cluster, and each build gives the same files", () => {
  const [path, again] = [folder(), folder()];
  for (const to of [path, again]) bundle("target", undefined, to, {}, { eks: true });
  expect(codeIn(path).includes('"DescribeCluster"')).toBe(true);
  expect([readdirSync(again), codeIn(again) === codeIn(path)]).toEqual([readdirSync(path), true]);
});

test("the SDK's error classes are written more briefly, and behave as before", () => {
  const contents = 'export * from "@aws-sdk/client-lambda/dist-es/models/errors.js"';
  const stdin = { contents, resolveDir: dirname(TENANT) };
  const [{ text }] = buildSync({ ...BUILD_OPTIONS, stdin, write: false }).outputFiles;
  const shrunk = shrinkLibraries(text);
  expect(shrunk.length).toBeLessThan(text.length / 2);
  const path = folder({ "whole.mjs": text, "shrunk.mjs": shrunk });
  const script = `for (const file of ["./whole.mjs", "./shrunk.mjs"]) {
    const classes = Object.values(await import(file));
    console.log(JSON.stringify(classes.map((Class) => {
      const error = new Class({ message: "no", $metadata: {}, Type: "User", retryAfterSeconds: "1", other: 1 });
      const fields = Object.entries(error).map(([key, value]) => [key, value ?? null]);
      return [Class.shapeId, String(error), fields, classes.map((Other) => error instanceof Other)];
    })));
  }`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: path });
  const [before, after] = printed.toString().split("\n");
  expect(before).toContain("TooManyRequestsException: no");
  expect(JSON.parse(after)).toEqual(JSON.parse(before));
});
