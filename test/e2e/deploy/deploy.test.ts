import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { DynamoDBClient, ScanCommand } from "@aws-sdk/client-dynamodb";
import { PutEventsCommand } from "@aws-sdk/client-eventbridge";
import { ReceiveMessageCommand, SendMessageCommand } from "@aws-sdk/client-sqs";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { parseAllDocuments } from "yaml";
import { awsRuntime } from "../../../lib/aws/runtime.js";
import { DynamoTable } from "../../../lib/aws/table.js";
import { isReady } from "../../../lib/index.js";
import { SimulatedAap } from "../../../lib/testing/index.js";
import { serve } from "../../../lib/testing/serve.js";
import { tableContract } from "../../store/table-contract.js";
import { cli, scratch } from "../../support/cli.js";
import { deploy, NEW_ACCOUNT } from "./deployed-plane.js";

const SECRETS = { "aap-secret": "the-aap-token-value", reader: "the-bearer-token-value", fly: "the-fly-token-value" };
const SUBNETS = "/apis/osac.openshift.io/v1alpha1/namespaces/default/subnets";
const UNREACHABLE_APP = {
  apiVersion: "levelset.dev/v1alpha1",
  kind: "FlyApp",
  metadata: { name: "web" },
  spec: { app: { name: "web", org: "acme" }, stack: "test" },
};
const manifests = parseAllDocuments(readFileSync("docs/examples/network.yaml", "utf8")).map((doc) => doc.toJS());
const soon = <T>(probe: () => T) => expect.poll(probe, { timeout: 180_000, interval: 500 });

const aap = new SimulatedAap({ token: SECRETS["aap-secret"], jobSeconds: 1 });
const undos: (() => unknown)[] = [];
let plane: Awaited<ReturnType<typeof deploy>>;

beforeAll(async () => {
  const outside = await serve(aap);
  undos.push(outside.close);
  const context = {
    requestSources: ["test"],
    settings: { AAP_URL: outside.url, FLY_FLAPS_BASE_URL: "http://127.0.0.1:9" },
    secrets: { AAP_TOKEN: "aap-secret", FLY_API_TOKEN: "fly" },
    tokens: {
      reader: { secret: "reader", kinds: ["Subnet"], verbs: ["get", "list", "watch"], views: ["traefik"] },
      lost: { secret: "never-made", views: ["traefik"] },
    },
  };
  plane = await deploy(context, SECRETS, (undo) => undos.push(undo));
});
afterAll(async () => {
  for (const undo of undos.reverse()) await undo();
});

const api: typeof plane.functions.Api.request = (...args) => plane.functions.Api.request(...args);
const printed = (name: keyof typeof plane.functions) => plane.functions[name].lines.map((line) => JSON.parse(line));
async function emit(DetailType: string, detail: object) {
  const EventBusName = Object.entries<string>(plane.outputs).find(([key]) => key.includes("LevelsetBusName"))?.[1];
  await plane.events.send(
    new PutEventsCommand({ Entries: [{ EventBusName, Source: "test", DetailType, Detail: JSON.stringify(detail) }] }),
  );
}

it("keeps each bundle under 1 MB", () => {
  for (const [name, { file }] of Object.entries(plane.functions)) {
    const sizes = readdirSync(dirname(file)).map((part) => statSync(join(dirname(file), part)).size);
    expect(
      sizes.reduce((sum, size) => sum + size),
      name,
    ).toBeLessThan(1_000_000);
  }
});

it("names a release of the bundled code, which the API gives", async () => {
  const { code } = plane.deploymentOf("Reconcile");
  expect([code, plane.deploymentOf("Sweep").code]).toEqual([expect.stringMatching(/^[0-9a-f]{16}$/), code]);
  const { release } = awsRuntime(plane.deploymentOf("Reconcile")).environment;
  expect((await api("GET", "/levelset/release")).json()).toEqual({ release, rollouts: [] });
});

it("runs each bundle on the Node.js release that its function is deployed with", () => {
  for (const [name, { version }] of Object.entries(plane.functions)) {
    expect(`nodejs${version.split(".")[0]}.x`, name).toBe(plane.fn(name).Runtime);
  }
});

it("takes a network that was applied through the bus to Ready, launching each job once", async () => {
  for (const manifest of manifests) await emit("Levelset Apply", { manifest });
  await soon(async () => (await api("GET", SUBNETS)).json().items.filter(isReady).length).toBe(2);
  const jobs = aap.launches.map(({ resource, manager }) => `${resource} ${manager}`);
  expect(jobs.filter((job) => job.includes("shop-apps"))).toHaveLength(2);
  expect(new Set(jobs).size).toBe(jobs.length);
});

it("works through the CLI in a new account whose watches leave two functions free", async () => {
  let throttled = 0;
  const url = await serve({
    async fetch(request) {
      const { pathname, search } = new URL(request.url);
      const body = await request.text();
      if (plane.account.free === 0) {
        throttled++;
        return Response.json({ message: "Rate Exceeded." }, { status: 429 });
      }
      const { status, text } = await plane.account.run(() =>
        api(
          request.method,
          pathname + search,
          body ? JSON.parse(body) : undefined,
          Object.fromEntries(request.headers),
        ),
      );
      return new Response(text, { status, headers: { "content-type": "application/json" } });
    },
  });
  const watches = new AbortController();
  const ended = once(watches.signal, "abort");
  for (let i = 0; i < NEW_ACCOUNT - 2; i++) void plane.account.run(() => ended);
  onTestFinished(() => url.close().then(() => watches.abort()));

  const network = manifests.find(({ kind }) => kind === "VirtualNetwork");
  const documents = [
    ...Array.from({ length: 20 }, (_, i) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: `c${i}` } })),
    { ...network, metadata: { name: "second", labels: { "osac.openshift.io/virtualnetwork-uuid": randomUUID() } } },
  ];
  const result = await cli(["apply", "-f", "-", "--wait", "--server", url.url], { stdin: JSON.stringify(documents) });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("1 resource Ready") });
  expect(throttled).toBeGreaterThan(0);
});

it("has reconcile answer a plan, with the secrets that api lacks", async () => {
  const planned = await api("POST", "/levelset/plan", { manifests: [UNREACHABLE_APP] });
  expect(planned.status, planned.text).toBe(200);
  expect(planned.text).toContain("FlyApp");
  expect((await api("POST", "/levelset/plan", { manifests: 1 })).status).toBe(400);
});

it("plans a config on this machine, from the stack's table and settings", async () => {
  const source =
    'import { builtInControllers as controllers } from "levelset/controllers"; export default { controllers };';
  const folder = scratch({ "config.ts": source });
  vi.stubEnv("AWS_ENDPOINT_URL", plane.endpoint);
  onTestFinished(() => void [folder.remove(), vi.unstubAllEnvs()]);
  const { stdout, stderr } = await cli(["plan", "--config", `${folder.path}/config.ts`, "--stack", "Levelset"]);
  expect([stdout, stderr]).toEqual([expect.stringMatching(/^Nothing to do for [1-9]\d* resources/m), ""]);
});

it("has target answer for providers, whose credentials reconcile lacks", async () => {
  const runs = (await api("GET", "/apis/levelset.dev/v1alpha1/targetruns")).json().items.slice(0, 1);
  const plan = { runs: runs.map(({ metadata: { name, namespace } }) => ({ name, namespace })), withinMs: 30_000 };
  expect(await plane.functions.Target.invoke({ plan })).toEqual({
    result: [{ error: expect.stringContaining("cannot observe") }],
  });
});

it("streams a watch, and keeps the status of a response with no body", async () => {
  const watched = await api("GET", `${SUBNETS}?watch=true&timeoutSeconds=1`);
  expect(
    watched.text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).type),
  ).toContain("ADDED");
  expect((await api("HEAD", `${SUBNETS}/missing`)).status).toBe(404);
});

it("lets a bearer token do what its scope names and nothing else, though another's secret is missing", async () => {
  const status = async (method: string, token: string) =>
    (
      await plane.functions.Token.request(method, `${SUBNETS}/shop-apps`, undefined, {
        authorization: `Bearer ${token}`,
      })
    ).status;
  expect(await status("GET", SECRETS.reader)).toBe(200);
  expect(await status("GET", SECRETS.fly)).toBe(401);
  expect(await status("DELETE", SECRETS.reader)).toBe(403);
  expect((await plane.functions.Token.request("GET", SUBNETS)).status).toBe(401);
  expect(printed("Token")).toContainEqual(expect.objectContaining({ level: "ERROR", token: "lost" }));
});

it("serves lists, watches and views to a token on a role that can only read", async () => {
  for (const path of [`${SUBNETS}?labelSelector=a%3Db`, `${SUBNETS}?watch=true&timeoutSeconds=2`, "/traefik"]) {
    const headers = { authorization: `Bearer ${SECRETS.reader}` };
    expect((await plane.functions.Token.request("GET", path, undefined, headers)).status, path).toBe(200);
  }
});

it("has the sweep queue a resource that is backing off", async () => {
  const before = plane.calls.length;
  const created = await api("POST", "/apis/levelset.dev/v1alpha1/namespaces/default/flyapps", UNREACHABLE_APP);
  expect(created.status, created.text).toBe(201);
  await soon(() => plane.calls.slice(before).map(({ caller, action }) => `${caller} ${action}`)).toContain(
    "Sweep sqs:SendMessage",
  );
});

it("counts a refused event, and dead-letters a message that cannot be parsed", async () => {
  await emit("Levelset Apply", { manifest: "none" });
  await soon(() => printed("Ingest").some((line) => line.EventsRefused === 1)).toBe(true);
  for (const { url, deadLetterUrl } of Object.values(plane.deploymentOf("Api").queues)) {
    await plane.sqs.send(new SendMessageCommand({ QueueUrl: url, MessageBody: "not json" }));
    await soon(
      async () => (await plane.sqs.send(new ReceiveMessageCommand({ QueueUrl: deadLetterUrl }))).Messages?.[0]?.Body,
    ).toBe("not json");
  }
});

it("tears a Subnet down", async () => {
  const remove = (body: object) => api("POST", `${SUBNETS}/shop-data`, body, { "x-http-method-override": "DELETE" });
  const lost = await api("DELETE", `${SUBNETS}/shop-data`, undefined, { "user-agent": "kubectl/v1.34 kubernetes/1" });
  expect([lost.status, lost.json().message]).toEqual([400, expect.stringContaining("lost its body")]);
  expect((await remove({ preconditions: { uid: "another" } })).status).toBe(409);
  expect((await remove({})).status).toBeLessThan(300);
  await soon(async () => (await api("GET", `${SUBNETS}/shop-data`)).status).toBe(404);
  expect(aap.launches.at(-1)?.template).toContain("delete");
  expect(plane.errors).toEqual([]);
});

it("made only calls that each function's policy allows", () => {
  const made = [...new Set(plane.calls.map(({ caller, action, resource }) => `${caller} ${action} ${resource}`))];
  const granted = Object.keys(plane.functions).flatMap((name) =>
    plane.grantsOf(name).map((grant) => `${name} ${grant}`),
  );
  const allows = (grant: string, call: string) =>
    new RegExp(`^${grant.replaceAll(".", "\\.").replaceAll("?", ".")}$`).test(call);
  expect(made.filter((call) => !granted.some((grant) => allows(grant, call)))).toEqual([]);
  expect(granted.filter((grant) => grant.includes("*"))).toEqual([]);

  const exercised = new Set(plane.calls.map(({ caller, action }) => `${caller} ${action.split(":")[0]}`));
  const expected = {
    Api: "dynamodb lambda sqs",
    Token: "dynamodb secretsmanager",
    Ingest: "dynamodb events sqs",
    Sweep: "dynamodb sqs",
    Reconcile: "dynamodb events secretsmanager sqs",
    Target: "dynamodb secretsmanager sqs",
  };
  for (const [name, services] of Object.entries(expected)) {
    for (const service of services.split(" ")) expect(exercised).toContain(`${name} ${service}`);
  }
});

it("logs only JSON, flushes metrics, and keeps secrets out of the template, the logs and the table", async () => {
  expect(printed("Sweep").some((line) => line._aws && line.service === "Levelset" && "OverdueSeconds" in line)).toBe(
    true,
  );
  const logs = (Object.keys(plane.functions) as (keyof typeof plane.functions)[]).map(printed);
  const { Items } = await new DynamoDBClient({ endpoint: plane.endpoint }).send(
    new ScanCommand({ TableName: plane.deploymentOf("Api").table }),
  );
  const everything = JSON.stringify([plane.template, logs, Items]);
  for (const secret of Object.values(SECRETS)) expect(everything).not.toContain(secret);
});

tableContract(
  "the deployed table on moto",
  () => new DynamoTable(new DynamoDBClient({ endpoint: plane.endpoint }), plane.deploymentOf("Api").table),
);
