import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { bundle, FUNCTION_NAMES, type FunctionName } from "../../../cdk/bundle.js";
import { BUILD_OPTIONS } from "../../../lib/aws/bundling.js";
import { DEPLOYMENT_VARIABLE, type Deployment } from "../../../lib/aws/deployment.js";
import { cleanEnv, scratch } from "../../support/cli.js";
import { type Figure, median, type Row, repeat } from "../report.js";
import { run } from "./systems.js";

const ROUNDS = 7;
const TENANT = fileURLToPath(new URL("../../../docs/examples/tenant/levelset.config.ts", import.meta.url));
const RESOURCES = fileURLToPath(new URL("../../../docs/examples/resources/levelset.config.ts", import.meta.url));
const QUEUE = { url: "none", deadLetterUrl: "none" };
const DEPLOYMENT: Deployment = {
  plane: "bench",
  table: "none",
  bus: "none",
  queues: { reconcile: QUEUE, targets: QUEUE },
  planner: "none",
  observer: "none",
};

/** Importing a bundle also makes its handler and its SDK clients, as Lambda's init phase does. It calls nothing. */
const TIME_IMPORT = `
  globalThis.awslambda = { streamifyResponse: (handler) => handler };
  const start = performance.now();
  const { handler } = await import("./index.mjs");
  if (typeof handler === "function") process.stdout.write(String(performance.now() - start));
`;

/** The SDK's clients that a function may make as it starts: the service's package, its client and one of its commands. */
const CLIENTS = [
  ["dynamodb", "DynamoDBClient", "UpdateItemCommand"],
  ["eventbridge", "EventBridgeClient", "PutEventsCommand"],
  ["sqs", "SQSClient", "SendMessageBatchCommand"],
  ["lambda", "LambdaClient", "InvokeCommand"],
  ["secrets-manager", "SecretsManagerClient", "GetSecretValueCommand"],
];

/** Those that each function makes, beside the first three. */
const FURTHER: Record<FunctionName, string[]> = {
  api: ["lambda"],
  token: ["lambda", "secrets-manager"],
  ingest: [],
  sweep: [],
  reconcile: ["lambda", "secrets-manager"],
  target: ["secrets-manager"],
};

/** Bundles only the clients that a function makes, with the same options of esbuild. */
function bundleBare(name: FunctionName, folder: string): void {
  const used = CLIENTS.filter(([service], index) => index < 3 || FURTHER[name].includes(service));
  const contents = `
    ${used.map(([service, ...names]) => `import { ${names} } from "@aws-sdk/client-${service}";`).join("\n")}
    const calls = [${used.map(([, client, command]) => `[new ${client}(), ${command}]`)}];
    export const handler = (input) => Promise.all(calls.map(([client, Command]) => client.send(new Command(input))));`;
  const [stdin, outfile] = [{ contents, resolveDir: dirname(TENANT) }, join(folder, "index.mjs")];
  buildSync({ ...BUILD_OPTIONS, stdin, outfile, target: "node24", minify: true });
}

/** Bundles a function as the construct does, and gives `use` its folder and the code of all its files. */
async function withBundle<T>(
  name: FunctionName,
  config: string | undefined,
  use: (folder: string, code: Buffer) => Promise<T>,
): Promise<T> {
  const { path, remove } = scratch();
  try {
    bundle(name, config, path);
    return await use(path, Buffer.concat(readdirSync(path).map((file) => readFileSync(join(path, file)))));
  } finally {
    remove();
  }
}

async function importMs(cwd: string): Promise<number> {
  const env = cleanEnv({ AWS_REGION: "us-east-1", [DEPLOYMENT_VARIABLE]: JSON.stringify(DEPLOYMENT) });
  const { stdout } = await run(process.execPath, ["--input-type=module", "--eval", TIME_IMPORT], { cwd, env });
  return Number.parseFloat(stdout);
}

/** The size of each function, and the time that a new process takes to import it, against that for its bare SDK clients. */
export const bundles: Row = {
  title: "Lambda bundles, with the built-in controllers and with the examples",
  basis: "timed",
  async measure() {
    const figures: Figure[] = [];
    let withCdk = 0;
    for (const [title, config] of Object.entries({ "built in": undefined, tenant: TENANT, resources: RESOURCES })) {
      for (const name of FUNCTION_NAMES) {
        await withBundle(name, config, async (folder, code) => {
          const bare = join(folder, "bare");
          bundleBare(name, bare);
          // The two take turns, so that a change in the machine's load falls on both.
          const rounds = await repeat(ROUNDS, async () => [await importMs(folder), await importMs(bare)]);
          const [ms, bareMs] = [0, 1].map((side) => median(rounds.map((round) => round[side])));
          figures.push({ name: `${title}, ${name}, size`, value: code.length / 1000, unit: "kB", under: 1000 });
          figures.push({ name: `${title}, ${name}, import`, value: ms, unit: "ms" });
          figures.push({ name: `${title}, ${name}, import of its bare clients`, value: bareMs, unit: "ms" });
          figures.push({ name: `${title}, ${name}, ratio`, value: ms / bareMs, unit: "x", atMost: 1.5 });
          // Every construct of the library carries its name.
          if (code.includes("aws-cdk-lib")) withCdk++;
        });
      }
    }
    return [...figures, { name: "bundles that hold aws-cdk-lib", value: withCdk, atMost: 0 }];
  },
};
