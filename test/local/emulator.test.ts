import { Server } from "node:net";
import { DynamoDBClient, ListTablesCommand } from "@aws-sdk/client-dynamodb";
import { ReceiveMessageCommand } from "@aws-sdk/client-sqs";
import { expect, it, onTestFinished, vi } from "vitest";
import { EMULATOR_OPTIONS, forEmulator } from "../../lib/local/emulator.js";
import { mergingSends, startQueues } from "../../lib/local/queues.js";
import { startTable } from "../../lib/local/table.js";
import { DEFAULT_TIMING, type Outgoing, type Queues } from "../../lib/store/ports.js";
import { is } from "../../lib/store/table.js";
import { scratch } from "../support/cli.js";

it("opens no port for the queues", async () => {
  const listen = vi.spyOn(Server.prototype, "listen");
  onTestFinished(() => listen.mockRestore());
  await (await startQueues(DEFAULT_TIMING)).close();
  expect(listen).not.toHaveBeenCalled();
});

it("ends a long poll when it is aborted", async () => {
  const { client, urls, close } = await startQueues(DEFAULT_TIMING);
  onTestFinished(close);
  const poll = new ReceiveMessageCommand({ QueueUrl: urls.reconcile.url, WaitTimeSeconds: 20 });
  await expect(client.send(poll, { abortSignal: AbortSignal.timeout(50) })).rejects.toThrow(/aborted/);
  await expect(client.send(poll, { abortSignal: AbortSignal.abort() })).rejects.toThrow(/aborted/);
});

it("merges the sends of one turn by queue, and tells each sender how its own queue answered", async () => {
  const [a, b, c, d] = [1, 2, 3, 4].map((delaySeconds) => ({ delaySeconds }) as Outgoing);
  const send = vi.fn<Queues["send"]>(async (queue) => {
    if (queue === "targets") throw new Error("refused");
  });
  const queues = mergingSends({ send, deadLetter: vi.fn() });
  const sends = [queues.send("reconcile", [a]), queues.send("targets", [b]), queues.send("reconcile", [c])];
  expect((await Promise.allSettled(sends)).map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  await queues.send("reconcile", [d]);
  expect(send.mock.calls).toEqual([
    ["reconcile", [a, c]],
    ["targets", [b]],
    ["reconcile", [d]],
  ]);
});

it("fails calls to a table that has stopped, and does not leave them waiting", async () => {
  const { table, close } = await startTable();
  await close();
  await expect(table.get({ pk: "p", sk: "s" })).rejects.toThrow("the local table has stopped");
});

it("retries a call that an emulator fails, as a deployed function does", async () => {
  const statuses = [500, 200];
  const handle = async () => ({ response: { statusCode: statuses.shift(), headers: {}, body: Buffer.from("{}") } });
  const options = { ...EMULATOR_OPTIONS, endpoint: "http://dynalite.invalid", requestHandler: { handle } };
  const { $metadata } = await forEmulator(new DynamoDBClient(options), "dynamodb").send(new ListTablesCommand());
  expect($metadata).toMatchObject({ attempts: 2, httpStatusCode: 200 });
});

it("works whatever the user's AWS settings are", async () => {
  const settings = {
    AWS_PROFILE: "missing",
    AWS_USE_FIPS_ENDPOINT: "true",
    AWS_USE_DUALSTACK_ENDPOINT: "true",
    AWS_REGION: "",
  };
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { client, close } = await startTable();
  onTestFinished(close);
  expect((await client.send(new ListTablesCommand())).TableNames).toEqual(["levelset"]);
  expect((await client.config.credentials()).accessKeyId).toBe("levelset");
});

it("keeps nothing of a query once it is answered", async () => {
  const folder = scratch();
  onTestFinished(folder.remove);
  const { table, close } = await startTable(folder.path);
  onTestFinished(close);
  for (const sk of ["a", "b"]) await table.update({ pk: "p", sk }, { set: { doc: "x".repeat(15_000) } });
  async function memoryAfter(queries: number) {
    for (let query = 0; query < queries; query++) await table.query("p", { filter: is.present("nothing") });
    return process.memoryUsage.rss();
  }
  const warm = await memoryAfter(2000);
  // Iterators that stayed open would hold about twice this.
  expect((await memoryAfter(2000)) - warm).toBeLessThan(60_000_000);
});
