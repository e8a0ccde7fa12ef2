import { describe, expect, test } from "vitest";
import * as z from "zod";
import { ConfigMap, defineProvider, TerminalError, ThrottledError } from "../../lib/index.js";
import { isLaunch, strikeOnce, targetsPlane } from "../support/targets.js";

const polls = (t) => t.jobs.requests.filter(({ line }) => line === "GET /jobs/1");

describe("a launch in doubt", () => {
  test.each(["lose-reply", "crash-after", "crash-before", "throttle"])("starts one job: %s", async (fault) => {
    const t = targetsPlane({ system: { lagSeconds: 45 } });
    const struck = strikeOnce(t.plane, isLaunch, fault);
    await t.apply({ a: {} });
    await t.untilReady();
    expect(struck()).toBe(true);
    expect(t.launched()).toEqual(["a"]);
  });

  test("is looked for until the grace is over, however many times it happens", async () => {
    const t = targetsPlane({ system: { lagSeconds: 55 } });
    const faults = ["crash-before", "crash-after"];
    t.plane.intercept((request) => (isLaunch(request) ? faults.shift() : undefined));
    await t.apply({ a: {} });
    await t.untilReady();
    expect([faults, t.launched()]).toEqual([[], ["a"]]);
  });

  test("is never repeated on the strength of a search that failed", async () => {
    const t = targetsPlane();
    strikeOnce(t.plane, isLaunch, "lose-reply");
    t.jobs.intercept = (line) => (line.startsWith("GET /tokens") ? new Response("down", { status: 503 }) : undefined);
    await t.apply({ a: {} });
    await t.plane.advance(1000);
    expect((await t.ready()).message).toContain("cannot tell whether a job was launched");
    t.jobs.intercept = undefined;
    await t.untilReady();
    expect(t.launched()).toEqual(["a"]);
  });

  const deduplicating = (seconds) => ({
    provider: { find: undefined, dedupeSeconds: seconds },
    system: { dedupeSeconds: seconds },
  });

  test("is repeated at once while its token lasts", async () => {
    const t = targetsPlane(deduplicating(300));
    strikeOnce(t.plane, isLaunch, "lose-reply");
    await t.apply({ a: {} });
    await t.untilReady(10);
    expect(t.launched()).toEqual(["a"]);
  });

  test("is not repeated once its token may have run out", async () => {
    const t = targetsPlane(deduplicating(130));
    strikeOnce(t.plane, isLaunch, "crash-after");
    await t.apply({ a: {} });
    await t.plane.advance(3000);
    expect(t.launched()).toEqual(["a"]);
    expect(await t.ready()).toMatchObject({
      reason: "LaunchUncertain",
      message: expect.stringContaining(t.jobs.started[0].token),
    });
  });

  test("stays in doubt when a repeat is refused", async () => {
    const t = targetsPlane(deduplicating(300));
    const replies = ["lost"];
    t.jobs.intercept = () => replies.shift() ?? new Response("full", { status: 400 });
    await t.apply({ a: {} });
    await t.plane.advance(400);
    t.jobs.intercept = undefined;
    await t.plane.advance(400);
    expect([t.launched(), await t.states()]).toEqual([["a"], { a: "LaunchUncertain" }]);
  });
});

describe("a refused launch", () => {
  test("shows, leaves no record and is tried again with the same token", async () => {
    const t = targetsPlane();
    t.jobs.intercept = () => new Response("no such template", { status: 400 });
    await t.apply({ a: { maxAttempts: 1 } });
    await t.plane.advance(100);
    expect((await t.ready()).message).toMatch(/a target: launch refused: .*no such template/);
    expect((await t.get()).status.jobs).toEqual([]);
    t.jobs.intercept = undefined;
    await t.untilReady(70);
    expect(await t.runs()).toHaveLength(1);
  });

  test("gives way to a new config, and leaves what was applied applied", async () => {
    const t = targetsPlane();
    await t.apply({ a: { config: { n: 1 } } });
    await t.untilReady();
    t.jobs.intercept = () => new Response("bad", { status: 400 });
    await t.apply({ a: { config: { n: 2 } } });
    await t.plane.advance(100);
    await t.apply({ a: { config: { n: 1 } } });
    await t.untilReady(2);
    await t.plane.settle();
    expect([t.launched(), (await t.runs()).length]).toEqual([["a"], 1]);
  });

  test("fails the attempt if it is terminal, and leaves nothing to tear down", async () => {
    const t = targetsPlane({
      provider: { launch: () => Promise.reject(new TerminalError("NotOurs", "a stranger's stack")) },
    });
    await t.apply({ a: {} });
    await t.plane.advance(3);
    expect((await t.ready()).message).toContain("a stranger's stack; next attempt");
    await t.remove();
    await t.untilGone(2);
  });
});

describe("following a job", () => {
  test("polls come after 2 s, then further apart, up to pollSeconds, and wake the parent only on a change", async () => {
    const t = targetsPlane({ system: { plan: () => ({ seconds: 100 }) } });
    await t.apply({ a: { pollSeconds: 20 } });
    await t.untilReady();
    const times = [t.jobs.started[0].startedAt, ...polls(t).map(({ at }) => at)];
    expect(times.slice(1).map((at, i) => Math.floor((at - times[i]) / 1000))).toEqual([2, 2, 4, 8, 16, 20, 20, 20, 20]);
    expect(t.plane.logs.filter(({ message, kind }) => message === "pass" && kind === "Env").length).toBeLessThanOrEqual(
      4,
    );
  });

  test.each([{ pollSeconds: 1 }, { timeoutSeconds: 1 }])("the first poll comes sooner with %j", async (target) => {
    const t = targetsPlane({ system: { plan: () => ({ seconds: 100 }) } });
    await t.apply({ a: target });
    await t.plane.advance(1.7);
    expect(polls(t)).toHaveLength(1);
  });

  test.each([
    ["runs", undefined],
    ["cannot be polled", () => new Response("", { status: 500 })],
    ["is not found yet", () => new Response("", { status: 404 })],
  ])("its run shows its id at once, and its parent at the first poll, if it %s", async (_, intercept) => {
    const t = targetsPlane({ system: { plan: () => ({ seconds: 100 }) } });
    await t.apply({ a: {} });
    await t.plane.advance(1);
    expect((await t.runs())[0].status.jobID).toBe("1");
    t.jobs.intercept = intercept;
    await t.plane.advance(2);
    expect((await t.get()).status.jobs).toMatchObject([{ target: "a", jobID: "1" }]);
    expect(t.plane.logs.filter(({ message, kind }) => message === "pass" && kind === "Env")).toHaveLength(2);
  });

  test("one that is abandoned before its first poll is on record with its id", async () => {
    const t = targetsPlane({ system: { plan: () => ({ seconds: 100 }) } });
    await t.apply({ a: {} });
    await t.plane.advance(1);
    await t.act("abandon", { target: "a" });
    await t.plane.advance(1);
    const [record] = await t.plane.list(ConfigMap);
    expect(JSON.parse(record.data.jobs)).toMatchObject([{ jobID: "1" }]);
  });

  test("one that is abandoned as it changes a thing has its own config on that thing's record", async () => {
    const plan = ({ config }) => ({ seconds: config.size === 1 ? 2 : 100 });
    const t = targetsPlane({ provider: { identity: () => "db" }, system: { plan } });
    await t.apply({ a: { config: { size: 1 } } });
    await t.untilReady();
    await t.apply({ a: { config: { size: 2 } } });
    await t.plane.advance(5);
    await t.act("abandon", { target: "a" });
    await t.plane.advance(1);
    expect(await t.plane.list(ConfigMap)).toMatchObject([
      { data: { config: '{"size":1}', unfinishedConfig: '{"size":2}' } },
    ]);
  });

  test.each(["abandon", "cancel"])("none starts if %s comes just before the launch is stamped", async (action) => {
    const t = targetsPlane();
    const struck = strikeOnce(t.plane, ({ label }) => /^r#TargetRun.*\(save\)$/.test(label), { stallSeconds: 5 });
    await t.apply({ a: { maxAttempts: 1 } });
    await t.plane.advance(1);
    await t.act(action, { target: "a" });
    await t.plane.advance(4.5);
    expect([struck(), t.launched()]).toEqual([true, []]);
    expect((await t.runs())[0].status.phase).toMatch(/Abandoned|Canceled/);
  });

  test("a notification has it polled at once", async () => {
    const t = targetsPlane({ system: { plan: () => ({ seconds: 9999 }) } });
    await t.apply({ a: { pollSeconds: 600 } });
    await t.plane.advance(1100);
    t.jobs.finish("1");
    await t.plane.emit("Job Changed", { id: "1" });
    await t.untilReady(1);
  });

  test("a job that cannot be read yet has not failed, but one that is purged has", async () => {
    const t = targetsPlane({ system: { lagSeconds: 40, plan: () => ({ seconds: 500 }) } });
    await t.apply({ a: { maxAttempts: 1 } });
    await t.plane.advance(200);
    expect(await t.states()).toEqual({ a: "Running" });
    t.jobs.intercept = () => new Response("", { status: 404 });
    await t.plane.advance(40);
    expect((await t.ready()).message).toContain("job 1 was not found");
  });

  test("a job that cannot be read yet has not failed, however long its launch took", async () => {
    const t = targetsPlane({ system: { lagSeconds: 10 } });
    strikeOnce(t.plane, isLaunch, { stallSeconds: 90 });
    await t.apply({ a: {} });
    await t.untilReady();
    expect(t.launched()).toEqual(["a"]);
  });

  test("a poll that fails changes only the message", async () => {
    const t = targetsPlane({ system: { plan: () => ({ seconds: 50 }) } });
    await t.apply({ a: {} });
    await t.plane.advance(5);
    t.jobs.intercept = () => new Response("down", { status: 502 });
    await t.plane.advance(500);
    expect((await t.get()).status.jobs).toMatchObject([{ state: "Running", message: expect.stringContaining("502") }]);
    t.jobs.intercept = undefined;
    await t.untilReady(35);
  });

  test("a job that runs out of time is canceled and fails, and the next waits for it to stop", async () => {
    const t = targetsPlane({
      provider: { timeoutSeconds: 9999 },
      system: { cancelSeconds: 40, plan: () => ({ seconds: 5000 }) },
    });
    await t.apply({ a: { timeoutSeconds: 100, maxAttempts: 2 } });
    await t.plane.advance(105);
    expect(await t.states()).toEqual({ a: "Canceling" });
    await t.plane.advance(500);
    expect((await t.ready()).message).toBe("a target: job 2 timed out after 100 s; gave up after 2 attempts");
    expect(t.jobs.peak).toBe(1);
  });

  test("a launch that had nothing to do is never polled", async () => {
    const launch = async () => ({ id: "same", status: { state: "Succeeded", outputs: { url: "u" } } });
    const t = targetsPlane({ provider: { launch } });
    await t.apply({ a: {} });
    await t.untilReady(1);
    expect([(await t.runs())[0].status.outputs, t.jobs.requests]).toEqual([{ url: "u" }, []]);
  });

  test("outputs that break the provider's schema fail the attempt", async () => {
    const t = targetsPlane({ provider: { outputs: z.object({ url: z.string() }) } });
    await t.apply({ a: {} });
    await t.plane.advance(5);
    expect((await t.ready()).message).toMatch(/gave bad outputs: url/);
  });
});

describe("a call provider", () => {
  function calls(errors = []) {
    const made = [];
    const call = async ({ operation, config, previous }, io) => {
      await io.fetch("http://dns.test/");
      made.push({ operation, config, previous, at: io.now() });
      const error = errors.shift();
      if (error) throw error;
      return { url: `https://${config.host}` };
    };
    const config = z.object({ host: z.string(), ttl: z.int().default(60) });
    const providers = [defineProvider({ name: "dns", config, apply: call, destroy: call })];
    const t = targetsPlane({ providers, servers: { "http://dns.test": { fetch: () => new Response() } } });
    return { ...t, made, start: (rest = {}) => t.apply({ a: { provider: "dns", config: { host: "h" }, ...rest } }) };
  }

  test("is called once, and destroys what it made", async () => {
    const t = calls();
    await t.start();
    await t.untilReady(1);
    await t.remove();
    await t.untilGone(1);
    const config = { host: "h", ttl: 60 };
    expect(t.made).toMatchObject([
      { operation: "provision", config },
      { operation: "deprovision", config, previous: { config, outputs: { url: "https://h" } } },
    ]);
  });

  test("is called again after a crash, and after throttling, at no cost in attempts", async () => {
    const t = calls([new ThrottledError(20)]);
    strikeOnce(t.plane, ({ type }) => type === "fetch", "crash-after");
    await t.start({ maxAttempts: 1 });
    await t.untilReady();
    expect([t.made.length, (await t.runs()).length]).toEqual([2, 1]);
  });

  test("that failed without an answer is torn down, but only once the call can no longer land", async () => {
    const t = calls([new Error("timed out")]);
    await t.start();
    await t.plane.advance(2);
    await t.remove();
    await t.untilGone();
    expect(t.made.map(({ operation }) => operation)).toEqual(["provision", "deprovision"]);
    expect(t.made[1].at - t.made[0].at).toBeGreaterThanOrEqual(60_000);
  });
});

test.each([
  [{ name: "a/b", apply() {} }, "needs a name"],
  [{ name: "a", launch() {} }, "either apply"],
  [{ name: "a", apply() {}, maxRunning: 0 }, "from 1 to 1000"],
  [{ name: "a", launch() {}, poll() {}, pollSeconds: 0 }, "above 0"],
])("a provider that cannot work is refused when it is defined (%#)", (provider, message) => {
  expect(() => defineProvider(provider)).toThrow(message);
});
