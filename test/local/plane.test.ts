import { mkdtemp, readFile, rm } from "node:fs/promises";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { type ControllerOptions, defineController, defineKind, isReady, type ResourceOf } from "../../lib/index.js";
import type { DeliveredEvent, LocalOptions, LocalPlane, SdkCall } from "../../lib/local/index.js";
import { LANE_WIDTH } from "../../lib/local/pump.js";
import { startLocal } from "../support/local.js";

const Thing = defineKind({
  group: "acme.dev",
  version: "v1",
  kind: "Thing",
  spec: z.strictObject({}),
  status: z.object({ seen: z.unknown() }),
});
const THINGS = "/apis/acme.dev/v1/namespaces/default/things";
const thing = (name: string) => ({ apiVersion: "acme.dev/v1", kind: "Thing", metadata: { name }, spec: {} });
const soon = <T>(probe: () => T) => expect.poll(probe, { timeout: 60_000 });

async function start(
  controller: Partial<ControllerOptions<ResourceOf<typeof Thing>>> = {},
  options: LocalOptions = {},
) {
  const config = { controllers: [defineController(Thing, { reconcile: async () => {}, ...controller })] };
  const local = await startLocal({ config, ...options });
  onTestFinished(local.close);
  return local;
}

async function folder() {
  const path = await mkdtemp(join(tmpdir(), "levelset-test-"));
  onTestFinished(() => rm(path, { recursive: true }));
  return path;
}

const post = ({ url }: LocalPlane, path: string, body: unknown) =>
  fetch(url + path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
const read = async ({ url }: LocalPlane, name: string) => (await fetch(`${url}${THINGS}/${name}`)).json();
const becomesReady = (local: LocalPlane, name: string) => soon(async () => isReady(await read(local, name))).toBe(true);

it("takes resources to Ready through the table, the queue and the bus, and reports each call", async () => {
  const calls: SdkCall[] = [];
  const events: DeliveredEvent[] = [];
  const local = await start({}, { onCall: (call) => calls.push(call), onEvent: (event) => events.push(event) });
  const names = Array.from({ length: 25 }, (_, i) => `t${i}`);
  await Promise.all(names.map((name) => post(local, THINGS, thing(name))));
  for (const name of names) await becomesReady(local, name);

  await soon(() => events.filter(({ source }) => source === "levelset").length).toBeGreaterThanOrEqual(25);
  const entries = (operation: string) =>
    calls.flatMap((call) => (call.operation === operation ? (call.input as { Entries: unknown[] }).Entries : []))
      .length;
  await soon(() => entries("SendMessageBatch") - entries("DeleteMessageBatch")).toBe(0);
  expect(new Set(calls.map(({ service }) => service))).toEqual(new Set(["dynamodb", "sqs", "events"]));
  expect(parse(await readFile(local.kubeconfig, "utf8")).clusters[0].cluster.server).toBe(local.url);
});

it("serves a kind while more passes of another hang than it runs at once", async () => {
  const Hung = defineKind({ group: "acme.dev", version: "v1", kind: "Hung", spec: z.strictObject({}) });
  let [begun, release] = [0, () => {}];
  const released = new Promise<void>((resolve) => (release = resolve));
  const controllers = [
    defineController(Thing, { reconcile: async () => {} }),
    defineController(Hung, { reconcile: () => (++begun ? released : undefined) }),
  ];
  const local = await start({}, { config: { controllers } });
  const hung = Array.from({ length: LANE_WIDTH + 20 }, (_, i) => ({ ...thing(`h${i}`), kind: "Hung" }));
  await Promise.all(hung.map((one) => post(local, THINGS.replace("things", "hungs"), one)));
  await post(local, THINGS, thing("a"));
  await becomesReady(local, "a");
  expect(begun).toBeLessThanOrEqual(LANE_WIDTH);
  release();
  await soon(() => begun).toBeGreaterThanOrEqual(hung.length);
});

it("routes events by the rules' patterns, and says so when none matches", async () => {
  const local = await start();
  const emit = (type: string) =>
    post(local, "/levelset/events", { source: "ci", "detail-type": type, detail: { manifest: thing("sent") } });
  const refused = await emit("Levelset Aply");
  expect(refused.status).toBe(400);
  expect((await refused.json()).message).toContain('did you mean "Levelset Apply"');
  expect((await emit("Levelset Apply")).ok).toBe(true);
  await becomesReady(local, "sent");
});

it("reads a body whether it is small, large or sent in chunks, and under a token's context", async () => {
  const { url } = await start(
    {},
    { tokens: [{ name: "team", token: "t".repeat(16), kinds: ["Thing"], verbs: ["create"] }] },
  );
  const create = async (name: string, padding: number, chunked = false, server = url) => {
    const text = " ".repeat(padding) + JSON.stringify(thing(name));
    const init = { method: "POST", headers: { "content-type": "application/json" }, duplex: "half" };
    const reply = await fetch(server + THINGS, { ...init, body: chunked ? new Blob([text]).stream() : text });
    return (await reply.json()).metadata.name;
  };
  const names = await Promise.all([create("small", 60_000), create("large", 200_000), create("chunked", 0, true)]);
  expect(names).toEqual(["small", "large", "chunked"]);
  expect(await create("copied", 0, false, `${url}/levelset/as/team`)).toBe("copied");
});

it("refuses another site's host name or origin", async () => {
  const { url } = await start();
  const { port } = new URL(url);
  const status = (headers: Record<string, string>, path = "/readyz") =>
    new Promise((resolve) => request(url + path, { headers }, (reply) => resolve(reply.resume().statusCode)).end());
  expect(await status({})).toBe(200);
  expect(await status({ host: `localhost:${port}`, origin: `http://localhost:${port}` })).toBe(200);
  expect(await status({ host: `127.0.0.1.example.test:${port}` })).toBe(403);
  expect(await status({ host: "example.test" }, "/ui")).toBe(403);
  expect(await status({ origin: "http://example.test" })).toBe(403);
  expect(await status({ origin: "http://127.0.0.1:1" })).toBe(403);
  expect(await status({ origin: "null" })).toBe(403);
});

it("lets one plane at a time have a folder or a port, and frees the folder after a failed start", async () => {
  const first = await start();
  const data = await folder();
  await expect(start({}, { data: first.data })).rejects.toThrow(/another levelset dev is using .* --data/);
  await expect(start({}, { data, port: Number(new URL(first.url).port) })).rejects.toThrow(/is in use.*--port/);
  await (await start({}, { data })).close();
});

it("resumes at once a pass that a stop cut short, though its lease had minutes to run", async () => {
  const data = await folder();
  let began = false;
  const stuck = () => new Promise<void>(() => (began = true));
  const first = await start({ reconcile: stuck }, { data });
  await post(first, THINGS, thing("a"));
  await soon(() => began).toBe(true);
  await first.close();

  const second = await start({}, { data, timing: { sweepMs: 600_000 } });
  await becomesReady(second, "a");
  await second.close();
});

it("cuts a pass off at the timeout, so that it can write nothing more, and runs another", async () => {
  const logs: unknown[] = [];
  let resume: (() => void) | undefined;
  let late: unknown;
  const local = await start(
    {
      async reconcile(_, ctx) {
        if (resume) return;
        await new Promise<void>((resolve) => (resume = resolve));
        late = await ctx.get(Thing, "other").catch((error) => error);
      },
    },
    { timing: { timeoutMs: 2000, leaseMs: 2500, sweepMs: 500 }, log: (_, __, fields) => logs.push(fields?.detail) },
  );
  await post(local, THINGS, thing("a"));
  await becomesReady(local, "a");
  expect(logs).toContainEqual(expect.stringContaining("did not end within"));
  resume?.();
  await soon(() => String(late)).toContain("did not end within");
});

it("gives settings and secrets from the environment, with versions that outlast a restart", async () => {
  const data = await folder();
  async function seen(name: string, env: Record<string, string>) {
    const local = await start(
      {
        secrets: ["TOKEN"],
        async reconcile(_, ctx) {
          const settings = ["URL", "EMPTY", "toString"].map((setting) => ctx.setting(setting) ?? null);
          ctx.status.seen = { settings, ...(await ctx.secret("TOKEN")) };
        },
      },
      { data, env },
    );
    await post(local, THINGS, thing(name));
    await becomesReady(local, name);
    const { status } = await read(local, name);
    await local.close();
    return status.seen;
  }
  const first = await seen("a", { URL: "u", EMPTY: "", TOKEN: "one" });
  expect(first).toMatchObject({ settings: ["u", null, null], value: "one" });
  expect((await seen("b", { TOKEN: "one" })).version).toBe(first.version);
  expect((await seen("c", { TOKEN: "two" })).version).not.toBe(first.version);
});

it("gives every resource a pass when it starts with other settings", async () => {
  const data = await folder();
  const controller = {
    reconcile: async (_thing, ctx) => (ctx.setting("REGION") ? ctx.ready() : ctx.wait("NoRegion", "")),
  };
  const first = await start(controller, { data, env: {} });
  await post(first, THINGS, thing("a"));
  await soon(async () => (await read(first, "a")).status?.conditions[0].reason).toBe("NoRegion");
  await first.close();
  await becomesReady(await start(controller, { data, env: { REGION: "north" } }), "a");
});

it("has a watcher list again when it starts with no data, but not when it starts with the data that it had", async () => {
  const data = await folder();
  const first = await start({}, { data });
  await post(first, THINGS, thing("a"));
  const { resourceVersion } = (await (await fetch(first.url + THINGS)).json()).metadata;
  await first.close();
  const resumed = async ({ url }: LocalPlane) =>
    (await fetch(`${url}${THINGS}?watch=true&timeoutSeconds=1&resourceVersion=${resourceVersion}`)).text();
  const [same, empty] = await Promise.all([start({}, { data }).then(resumed), start().then(resumed)]);
  expect(same).not.toContain("ERROR");
  expect(JSON.parse(empty)).toMatchObject({ type: "ERROR", object: { code: 410 } });
});
