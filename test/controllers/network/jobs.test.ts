import { describe, expect, it } from "vitest";
import { aap, Subnet, subnetController, virtualNetworkController } from "../../../lib/controllers/index.js";
import { ConfigMap } from "../../../lib/index.js";
import { act } from "../../../lib/targets/actions.js";
import { TargetRun } from "../../../lib/targets/index.js";
import { BOTH, configMap, EVPN, FABRIC, OSAC, subnet } from "./manifests.js";
import { FAILED, FOREVER, MINUTE, readyNetwork, record } from "./world.js";

const OUTPUTS = { l2_vni: "1", l3_vni: "16777215", fabric_reserved_range: " 10.0.1.0-10.0.1.3 " };
const outputMap = (changes = {}) => configMap("subnet-a-fabric-output", { ...OUTPUTS, ...changes });

describe("a launch", () => {
  it("sends the whole resource, naming the target's manager only in the copy, and is recorded", async () => {
    const world = await readyNetwork(EVPN);
    await world.add(subnet("a", {}, { tenant: "lab" }), outputMap());
    const { apiVersion, kind, metadata, spec } = await world.get(Subnet, "a");
    const [fabric, k8s] = world.launches("a");
    const sent = (manager) => ({
      osac_job_vars: {
        resource: {
          apiVersion,
          kind,
          spec,
          metadata: expect.objectContaining({
            name: "a",
            namespace: "default",
            uid: metadata.uid,
            annotations: { ...metadata.annotations, [`${OSAC}/implementation-strategy`]: manager },
          }),
          status: expect.objectContaining({ desiredConfigVersion: "6f4c3f616f166f14" }),
        },
      },
      levelset_launch_token: expect.any(String),
    });
    expect(fabric.extraVars).toEqual(sent("netris"));
    expect(k8s.extraVars).toEqual({ ...sent("cudn_evpn"), ...OUTPUTS, l2_vni: 1, l3_vni: 16777215 });
    expect(metadata.annotations[`${OSAC}/implementation-strategy`]).toBe("netris");

    const recorded = ({ id, at }, target) => ({
      jobID: String(id),
      type: "provision",
      timestamp: `${new Date(at).toISOString().slice(0, 19)}Z`,
      state: "Succeeded",
      message: "successful",
      configVersion: "6f4c3f616f166f14",
      target,
    });
    expect((await world.subnet("a")).jobs).toEqual([recorded(fabric, "fabric"), recorded(k8s, "k8s")]);
  });

  it("is on record from its first poll, and polls slow to the set interval", async () => {
    const world = await readyNetwork(FABRIC, { settings: { AAP_POLL_SECONDS: "10" } });
    world.aap.outcome = () => FOREVER;
    await world.apply(subnet());
    await world.run(2.5);
    expect((await world.subnet("a")).jobs).toMatchObject([{ state: "Running", message: "running" }]);
    await world.run(60);
    world.aap.requests.length = 0;
    await world.run(100);
    expect(world.aap.requests).toHaveLength(10);
  });

  it("is on record as Pending if its first poll fails", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.outcome = () => FOREVER;
    await world.apply(subnet());
    await world.run(0.5);
    world.plane.intercept(({ type }) => (type === "fetch" ? "http-503" : undefined));
    await world.run(2);
    expect((await world.subnet("a")).jobs).toMatchObject([{ state: "Pending" }]);
  });

  it("is polled at once when an event reports it", async () => {
    const world = await readyNetwork(FABRIC, { settings: { AAP_POLL_SECONDS: "3600" } });
    world.aap.outcome = () => FOREVER;
    await world.add(subnet());
    await world.run(10 * MINUTE);
    const [{ id }] = world.launches("a");
    world.aap.finish(id);
    await world.plane.emit("Levelset Job Changed", { provider: "aap", jobID: id });
    await world.run(1);
    expect((await world.subnet("a")).phase).toBe("Ready");
  });

  it("is not repeated after a lost reply, though AAP lists the job late", async () => {
    const world = await readyNetwork(BOTH, { aap: { listLagSeconds: 3 } });
    world.aap.fail({ on: /launch/, reply: "lost", times: 2 });
    await world.add(subnet());
    await world.run(10 * MINUTE);
    expect((await world.subnet("a")).phase).toBe("Ready");
    expect(world.launched("a")).toEqual(["create netris", "create localnet"]);
  });

  it("that AAP refuses shows in the message, leaves no record, and is retried", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.setTemplate({ name: "osac-create-subnet", askVariablesOnLaunch: false });
    await world.add(subnet());
    expect(await world.subnet("a")).toMatchObject({
      ready: "False",
      message: expect.stringContaining("ask_variables_on_launch"),
      jobs: [],
    });
    world.aap.setTemplate({ name: "osac-create-subnet" });
    await world.run(5 * MINUTE);
    expect([(await world.subnet("a")).phase, world.launched("a")]).toEqual(["Ready", ["create netris"]]);
  });

  it.each([
    ["within six minutes", (world) => world.run(6 * MINUTE)],
    [
      "at once on a retry",
      (world) => act(world.plane.plane.store, "retry", { ...Subnet, name: "a" }).then(() => world.run(5)),
    ],
  ])("of a misspelt template follows the mended setting %s", async (_, wait) => {
    const world = await readyNetwork(FABRIC, { settings: { AAP_TEMPLATE_CREATE_SUBNET: "osac-crate-subnet" } });
    await world.add(subnet());
    expect((await world.subnet("a")).message).toContain('named "osac-crate-subnet"');
    expect((await world.plane.why(Subnet, "a")).wayOut).toEqual([expect.stringContaining("levelset retry subnet/a")]);
    world.settings.AAP_TEMPLATE_CREATE_SUBNET = "";
    await wait(world);
    expect([(await world.subnet("a")).phase, world.launched("a")]).toEqual(["Ready", ["create netris"]]);
  });

  it("that is still being refused when its Subnet becomes unmanaged waits until it is managed again", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.fail({ on: /launch/, reply: 403, times: 100 });
    await world.add(subnet());
    await world.annotate("a", { "management-state": "unmanaged" });
    world.aap.heal();
    await world.run(20 * MINUTE);
    expect(world.launched("a")).toEqual([]);
    await world.annotate("a", { "management-state": null });
    expect((await world.subnet("a")).phase).toBe("Ready");
  });

  it("waits for its turn where the controllers are given a capped provider", async () => {
    const world = await readyNetwork(FABRIC);
    const providers = [{ ...aap, maxRunning: 1 }];
    const controllers = [virtualNetworkController, subnetController].map((one) => ({ ...one, providers }));
    world.plane.deploy({ controllers });
    world.aap.outcome = () => FOREVER;
    await world.add(subnet("a"));
    await world.add(subnet("b"));
    expect([world.launched("b"), (await world.subnet("b")).message]).toEqual([
      [],
      expect.stringContaining("at most 1"),
    ]);
    await world.finish("a");
    expect(world.launched("b")).toEqual(["create netris"]);
  });

  it("waits as long as a 429 asks", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.fail({ on: /launch/, reply: 429, retryAfter: 90 });
    await world.apply(subnet());
    await world.run(89);
    expect(world.launched("a")).toEqual([]);
    await world.run(2 * MINUTE);
    expect((await world.subnet("a")).phase).toBe("Ready");
  });

  it("takes a template's configured name over the prefix", async () => {
    const names = ["lab-create-virtual-network", "make-subnet", "lab-delete-subnet"];
    const world = await readyNetwork(FABRIC, {
      settings: { AAP_TEMPLATE_PREFIX: "lab", AAP_TEMPLATE_CREATE_SUBNET: "make-subnet" },
      aap: { templates: names.map((name) => ({ name, workflow: true })) },
    });
    await world.add(subnet("a"));
    await world.remove(Subnet, "a");
    expect(world.aap.launches.map(({ template }) => template)).toEqual(names);
  });

  it("reuses the template look-up of an earlier one", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.requests.length = 0;
    for (const name of "abcdef") await world.add(subnet(name));
    // Each execution environment has its own cache, and the simulation uses a few.
    expect(world.aap.requests.filter((line) => line.endsWith("_templates/")).length).toBeLessThan(6);
  });

  it("names a setting that is no number", async () => {
    const world = await readyNetwork(FABRIC);
    world.settings.AAP_POLL_SECONDS = "30s";
    await world.add(subnet());
    expect((await world.subnet("a")).message).toContain('AAP_POLL_SECONDS is "30s"');
  });
});

describe("a new version", () => {
  it("reverts Ready to Progressing and reruns both targets, also on going back", async () => {
    const world = await readyNetwork(BOTH);
    await world.add(subnet());
    world.aap.outcome = ({ resource }) => (resource === "a" ? { seconds: 45 } : {});
    for (const spec of [EVPN, BOTH]) {
      await world.setClass(spec);
      expect(await world.subnet("a")).toMatchObject({ phase: "Progressing", ready: "False" });
      await world.run(3 * MINUTE);
      expect((await world.subnet("a")).phase).toBe("Ready");
    }
    expect(world.launched("a")).toEqual([
      "create netris",
      "create localnet",
      "create netris",
      "create cudn_evpn",
      "delete localnet",
      "create netris",
      "create localnet",
      "delete cudn_evpn",
    ]);
  });

  it("does not come from the VIP range", async () => {
    const world = await readyNetwork(FABRIC);
    await world.add(subnet());
    await world.setClass({ ...FABRIC, vipPrefixLength: 28 });
    expect(await world.subnet("a")).toMatchObject({
      version: "24481e291c049274",
      annotations: { "vip-cidr": "10.0.1.240/28" },
    });
    expect(world.launched("a")).toHaveLength(1);
  });

  it("neither cancels nor overlaps a running job", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.outcome = () => FOREVER;
    await world.add(subnet());
    await world.setClass({ fabricManager: "apstra" });
    expect(world.launched("a")).toEqual(["create netris"]);
    await world.finish("a");
    expect(world.launched("a")).toEqual(["create netris", "create apstra"]);
    expect(world.aap.requests.join()).not.toContain("cancel");
  });

  it("does not wait out the backoff of the old one", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.outcome = ({ manager }) => (manager === "netris" ? FAILED : {});
    await world.add(subnet());
    await world.setClass({ fabricManager: "apstra" });
    expect((await world.subnet("a")).phase).toBe("Ready");
  });
});

describe("a failure", () => {
  it.each([
    [FABRIC, "netris", "fabric target: failed: no route"],
    [BOTH, "localnet", "k8s target: failed: no route"],
    [{ k8sManager: "localnet" }, "localnet", "failed: no route"],
  ])("under %j of %s reads %j, and lasts until the retry succeeds", async (spec, failing, message) => {
    const world = await readyNetwork(spec);
    world.aap.outcome = ({ manager }) => (manager === failing ? { ...FAILED, traceback: "no route" } : {});
    await world.add(subnet());
    const failed = { phase: "Failed", ready: "False", reason: "ProvisioningFailed" };
    expect(await world.subnet("a")).toMatchObject({ ...failed, message });

    world.aap.outcome = () => FOREVER;
    await world.run(2 * MINUTE);
    expect((await world.subnet("a")).jobs.at(-1).state).toBe("Running");
    expect(await world.subnet("a")).toMatchObject({ ...failed, message: expect.stringContaining(message) });
    await world.finish("a");
    expect(await world.subnet("a")).toMatchObject({ phase: "Ready", reason: "AsExpected" });
  });

  it("is retried after 2, 4, 8, 16, 30 and 30 minutes", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.outcome = () => FAILED;
    await world.add(subnet());
    await world.run(95 * MINUTE);
    expect(world.gapsInMinutes("a")).toEqual([2, 4, 8, 16, 30, 30]);
  });

  it("counts its backoff from the launch", async () => {
    const world = await readyNetwork(FABRIC, { settings: { AAP_POLL_SECONDS: "5" } });
    world.aap.outcome = () => ({ status: "error", seconds: 100 });
    await world.add(subnet());
    await world.run(4 * MINUTE);
    expect(world.gapsInMinutes("a")).toEqual([2]);
  });

  it("is not what a cancel is, though that backs off too", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.outcome = () => ({ status: "canceled" });
    await world.add(subnet());
    expect(await world.subnet("a")).toMatchObject({
      phase: "Progressing",
      ready: "False",
      jobs: [{ state: "Canceled" }],
    });
    await world.run(2 * MINUTE);
    expect(world.gapsInMinutes("a")).toEqual([2]);
  });

  it("is not what a poll error or an unknown status is, but a purged job is", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.outcome = () => ({ status: "new", seconds: 0 });
    await world.add(subnet());
    world.aap.fail({ reply: 503, times: Number.POSITIVE_INFINITY });
    await world.run(MINUTE);
    expect(await world.subnet("a")).toMatchObject({
      phase: "Progressing",
      jobs: [{ state: "Unknown", message: expect.stringContaining("503") }],
    });
    world.aap.heal();
    world.aap.purge(world.launches("a")[0].id);
    await world.run(MINUTE);
    expect((await world.subnet("a")).phase).toBe("Failed");
    expect((await world.subnet("a")).jobs[0].state).toBe("Failed");
  });
});

describe("the history", () => {
  it.each([
    [undefined, 10],
    ["3", 3],
  ])("with the setting %s keeps %i records, among them each target's latest", async (AAP_JOB_HISTORY, limit) => {
    const world = await readyNetwork(BOTH, { settings: { AAP_JOB_HISTORY } });
    world.aap.outcome = ({ manager }) => (manager === "localnet" ? FAILED : {});
    await world.add(subnet());
    await world.run(5 * 60 * MINUTE);
    const ids = world.launches("a").map(({ id }) => String(id));
    expect(ids.length).toBeGreaterThan(12);
    expect((await world.subnet("a")).jobs.map(({ jobID }) => jobID)).toEqual([ids[0], ...ids.slice(1 - limit)]);
  });

  it("tags untagged records once there is a fabric target, which waits for their job", async () => {
    const world = await readyNetwork({ k8sManager: "localnet" });
    world.aap.outcome = ({ resource }) => (resource === "a" ? FOREVER : {});
    await world.add(subnet());
    await world.setClass(BOTH);
    expect((await world.subnet("a")).jobs).toMatchObject([{ target: "fabric", state: "Running" }]);
    await world.finish("a");
    expect(world.launched("a")).toEqual(["create localnet", "create netris"]);
  });

  it("lets a Subnet become Ready again after its class loses the fabric", async () => {
    const world = await readyNetwork(BOTH);
    await world.add(subnet());
    await world.setClass({ k8sManager: "localnet" });
    expect((await world.subnet("a")).phase).toBe("Ready");
    expect(world.launched("a").slice(2)).toEqual(["create localnet"]);
    await world.setClass(BOTH);
    expect(world.launched("a").slice(3, 4)).toEqual(["create netris"]);
  });

  it.each([
    ["the desired version", [{ configVersion: "24481e291c049274" }], 0],
    ["no version", [{ configVersion: "" }], 0],
    ["no target", [{ target: undefined }], 0],
    ["another version", [{ configVersion: "old" }], 1],
    ["a later success at another version", [{}, { configVersion: "old" }], 1],
    ["a later deprovision", [{}, { type: "deprovision" }], 1],
  ])("with an imported success and %s launches only what is not applied", async (_name, records, launches) => {
    const world = await readyNetwork(FABRIC);
    await world.import(
      subnet(),
      records.map((fields, i) => record({ target: "fabric", ...fields }, i)),
    );
    expect((await world.subnet("a")).phase).toBe("Ready");
    expect(world.launched("a")).toHaveLength(launches);
    expect((await world.subnet("a")).jobs).toHaveLength(records.length + launches);
  });

  it("polls an imported job that is unfinished, even a k8s one behind a failing fabric", async () => {
    const world = await readyNetwork(BOTH);
    world.aap.outcome = ({ resource }) => (resource ? FAILED : { seconds: 5 });
    const jobID = String(world.aap.launch("osac-create-subnet").id);
    await world.import(subnet(), [record({ jobID, target: "k8s", state: "Running" })]);
    await world.run(MINUTE);
    expect((await world.subnet("a")).jobs).toMatchObject([
      { jobID, state: "Succeeded" },
      { target: "fabric", state: "Failed" },
    ]);
    expect(world.launched("a")).toEqual(["create netris"]);
  });
});

describe("the k8s target", () => {
  it("launches only after the fabric has succeeded, with its artifacts", async () => {
    const world = await readyNetwork(BOTH);
    world.aap.outcome = () => FOREVER;
    await world.add(subnet(), outputMap());
    expect(world.launched("a")).toEqual(["create netris"]);
    await world.remove(ConfigMap, "subnet-a-fabric-output");
    await world.finish("a", { artifacts: { ...OUTPUTS, l2_vni: 77, other: "x" } });
    const { osac_job_vars, levelset_launch_token, ...outputs } = world.launches("a")[1].extraVars;
    expect(outputs).toEqual({ ...OUTPUTS, l2_vni: 77, l3_vni: 16777215 });
    expect((await world.subnet("a")).phase).toBe("Progressing");
  });

  it.each([
    ["l2_vni", "0"],
    ["l2_vni", "0x10"],
    ["l3_vni", "16777216"],
    ["l3_vni", undefined],
    ["fabric_reserved_range", " "],
  ])("stays gated by %s = %j until the map is mended", async (key, value) => {
    const world = await readyNetwork(BOTH);
    await world.add(subnet(), outputMap({ [key]: value }));
    expect(await world.subnet("a")).toMatchObject({
      phase: "Failed",
      reason: "ProvisioningFailed",
      message: expect.stringMatching(`^fabric target: ConfigMap subnet-a-fabric-output must give ${key} `),
      jobs: [{ target: "fabric", state: "Succeeded" }],
    });
    await world.add(outputMap());
    expect([(await world.subnet("a")).phase, world.launched("a")]).toEqual([
      "Ready",
      ["create netris", "create localnet"],
    ]);
  });

  it("gets its outputs from among artifacts of any size, of which no other is stored", async () => {
    const world = await readyNetwork(BOTH);
    world.aap.outcome = () => ({ artifacts: { ...OUTPUTS, password: "hunter2", inventory: "x".repeat(100_000) } });
    await world.add(subnet());
    expect((await world.subnet("a")).phase).toBe("Ready");
    expect(JSON.stringify(await world.plane.list(TargetRun))).not.toContain("hunter2");
  });

  it("is the only reason to need outputs, and names the map when there are none", async () => {
    const world = await readyNetwork(FABRIC);
    world.aap.outcome = () => ({ artifacts: {} });
    await world.add(subnet());
    expect((await world.subnet("a")).phase).toBe("Ready");
    await world.setClass(BOTH);
    expect((await world.subnet("a")).message).toMatch(/^fabric target: there is no ConfigMap subnet-a-fabric-output/);
  });

  it("is not retried while the outputs are invalid", async () => {
    const world = await readyNetwork(BOTH);
    world.aap.outcome = ({ manager }) => (manager === "localnet" ? FAILED : {});
    await world.add(subnet());
    await world.add(outputMap({ l2_vni: "" }));
    await world.run(10 * MINUTE);
    expect(world.launched("a")).toHaveLength(2);
    await world.add(outputMap({ l2_vni: "5" }));
    expect(world.launches("a")[2].extraVars.l2_vni).toBe(5);
  });
});
