import { describe, expect, it } from "vitest";
import {
  BareMetalInstance,
  ComputeInstance,
  NetworkClass,
  Subnet,
  VirtualNetwork,
} from "../../../lib/controllers/index.js";
import {
  BOTH,
  FABRIC,
  inNamespace,
  instance,
  MANAGERS,
  network,
  networkClass,
  OSAC,
  prefixed,
  subnet,
} from "./manifests.js";
import { createWorld, FAILED, FOREVER, MINUTE, readyNetwork, record } from "./world.js";

describe("deleting a Subnet", () => {
  it("is not held up by a large annotation, which its jobs do without", async () => {
    const world = await readyNetwork(FABRIC);
    await world.add(subnet("a", {}, { note: "kept", essay: "x".repeat(90_000) }));
    await world.remove(Subnet, "a");
    expect(world.launched("a")).toEqual(["create netris", "delete netris"]);
    const { annotations } = world.launches("a")[1].extraVars.osac_job_vars.resource.metadata;
    expect(annotations).toEqual(prefixed({ note: "kept", "implementation-strategy": "netris" }));
  });

  it.each([ComputeInstance, BareMetalInstance])(
    "waits even for a terminating $kind, then tears both targets down at once, with no class or parent",
    async (kind) => {
      const world = await readyNetwork({ ...BOTH, vipPrefixLength: 28 });
      await world.add(subnet(), instance(kind.kind, "a"), inNamespace("other", instance(kind.kind, "a")));
      await world.patch(kind, "host", { metadata: { finalizers: ["example.com/hold"] } });
      await world.remove(kind, "host");
      await world.remove(Subnet, "a");
      await world.remove(NetworkClass, "standard");
      await world.patch(VirtualNetwork, "net", { metadata: { labels: null } });
      expect(await world.subnet("a")).toMatchObject({
        phase: "Deleting",
        ready: "False",
        message: expect.stringContaining("host"),
      });
      expect([world.launched("a").length, world.pools().length]).toEqual([2, 1]);

      world.aap.outcome = () => FOREVER;
      await world.patch(kind, "host", { metadata: { finalizers: null } });
      await world.run(0.5);
      expect(world.launched("a").slice(2).sort()).toEqual(["delete localnet", "delete netris"]);
      expect(world.pools()).toEqual([]);
      await world.run(2);
      const launched = { type: "deprovision", state: "Running", blockDeletionOnFailure: true };
      expect((await world.subnet("a")).jobs.slice(2)).toMatchObject([launched, launched]);

      await world.finish("a");
      expect((await world.subnet("a")).phase).toBe("Deleting");
      world.aap.finish(world.launches("a")[2].id);
      await world.run(MINUTE);
      expect(await world.get(Subnet, "a")).toBeUndefined();
    },
  );

  it("tears down an unmanaged one too, and tags its untagged records", async () => {
    const world = await readyNetwork(undefined, { network: { implementationStrategy: "legacy" } });
    await world.add(subnet());
    await world.annotate("a", { "management-state": "unmanaged" });
    world.aap.outcome = () => FOREVER;
    await world.remove(Subnet, "a");
    expect(await world.subnet("a")).toMatchObject({
      phase: "Deleting",
      jobs: [{ target: "fabric" }, { target: "fabric" }],
    });
    expect(world.launched("a")).toEqual(["create legacy", "delete legacy"]);
  });

  it.each([
    [
      "finalizer",
      { finalizers: ["example.com/hold"], annotations: prefixed({ "management-state": "unmanaged" }) },
      ["example.com/hold"],
    ],
    [
      "strategy annotation",
      { annotations: prefixed({ "management-state": "unmanaged", "implementation-strategy": null }) },
      undefined,
    ],
  ])("runs no job without the %s", async (_name, metadata, finalizers) => {
    const world = await readyNetwork(BOTH);
    await world.add(subnet());
    await world.patch(Subnet, "a", { metadata });
    await world.remove(Subnet, "a");
    expect((await world.get(Subnet, "a"))?.metadata.finalizers).toEqual(finalizers);
    expect(world.launched("a")).toHaveLength(2);
  });

  it("cancels a running job and waits for it to stop", async () => {
    const world = await readyNetwork(FABRIC, { aap: { cancelSeconds: 90 } });
    world.aap.outcome = ({ template }) => (template === "osac-create-subnet" ? FOREVER : {});
    await world.add(subnet());
    await world.remove(Subnet, "a");
    expect(world.aap.requests).toContain("POST /v2/jobs/2/cancel/");
    expect(world.launched("a")).toEqual(["create netris"]);
    await world.run(2 * MINUTE);
    expect([world.launched("a"), await world.get(Subnet, "a")]).toEqual([
      ["create netris", "delete netris"],
      undefined,
    ]);
  });

  it.each([
    ["answers the cancel with 405", (aap) => aap.fail({ on: /cancel/, reply: 405, times: 99 })],
    ["has purged the job", (aap) => aap.purge(2)],
  ])("goes on when AAP %s", async (_name, arrange) => {
    const world = await readyNetwork(FABRIC);
    world.aap.outcome = ({ template }) => (template === "osac-create-subnet" ? FOREVER : {});
    await world.add(subnet());
    await world.run(5 * MINUTE);
    arrange(world.aap);
    await world.remove(Subnet, "a");
    expect([world.launched("a"), await world.get(Subnet, "a")]).toEqual([
      ["create netris", "delete netris"],
      undefined,
    ]);
  });

  it("retries a failed teardown for ever with backoff, while the other target finishes", async () => {
    const world = await readyNetwork(BOTH);
    await world.add(subnet());
    world.aap.outcome = ({ manager }) => (manager === "netris" ? FAILED : {});
    await world.remove(Subnet, "a");
    await world.run(65 * MINUTE);
    expect(world.gapsInMinutes("a", "delete netris")).toEqual([2, 4, 8, 16, 30]);
    expect(world.launched("a").filter((job) => job === "delete localnet")).toHaveLength(1);
    expect(await world.subnet("a")).toMatchObject({ phase: "Deleting", reason: "TeardownFailed" });
    world.aap.outcome = undefined;
    await world.run(30 * MINUTE);
    expect(await world.get(Subnet, "a")).toBeUndefined();
  });

  it.each([
    ["no record", [], 1],
    ["a deprovision from before the latest provision", [{ type: "deprovision" }, {}], 1],
    ["a deprovision that succeeded", [{}, { type: "deprovision" }], 0],
    [
      "a failed deprovision that blocks",
      [{}, { type: "deprovision", state: "Failed", blockDeletionOnFailure: true }],
      1,
    ],
    ["a failed deprovision that does not block", [{}, { type: "deprovision", state: "Failed" }], 0],
  ])("that was imported with %s launches only what is left to do", async (_name, records, launches) => {
    const world = createWorld();
    const manifest = subnet("a", {}, { "management-state": "unmanaged", "implementation-strategy": "netris" });
    await world.apply({ ...manifest, metadata: { ...manifest.metadata, finalizers: [`${OSAC}/subnet-finalizer`] } });
    await world.setStatus("a", { provisioningJobs: records.map(record) });
    await world.remove(Subnet, "a");
    expect([world.launched("a").length, await world.get(Subnet, "a")]).toEqual([launches, undefined]);
  });
});

describe.each([
  { kind: VirtualNetwork, name: "net", noun: "virtual-network", manifest: network() },
  { kind: Subnet, name: "a", noun: "subnet", manifest: subnet() },
])("a $noun whose create never answered with a job", ({ kind, name, noun, manifest }) => {
  async function before(arrange, annotations = {}) {
    const world = createWorld();
    await world.add(...MANAGERS, networkClass(BOTH), ...(kind === Subnet ? [network()] : []));
    arrange(world);
    await world.apply({ ...manifest, metadata: { ...manifest.metadata, annotations: prefixed(annotations) } });
    return world;
  }
  const noTemplate = ({ aap }) => aap.deleteTemplate(`osac-create-${noun}`);

  describe.each([10, 12 * MINUTE])("for %i s", (seconds) => {
    it.each([
      ["a wrong token", ({ aap }) => aap.fail({ on: /./, reply: 401, times: 9999 })],
      ["a bad URL", ({ settings }) => Object.assign(settings, { AAP_URL: "aap.test/api" })],
      ["a missing template", noTemplate],
    ])("because of %s goes with no job", async (_name, arrange) => {
      const world = await before(arrange);
      await world.run(seconds);
      await world.remove(kind, name);
      expect([await world.get(kind, name), world.launched(name)]).toEqual([undefined, []]);
    });
  });

  it("runs no job for a manager that its class has dropped", async () => {
    const world = await before(noTemplate);
    await world.run(10);
    await world.setClass({ fabricManager: "apstra" });
    await world.remove(kind, name);
    expect([await world.get(kind, name), world.launched(name)]).toEqual([undefined, []]);
  });

  it("is torn down if it was imported", async () => {
    const world = await before(noTemplate, { "implementation-strategy": "netris" });
    await world.run(10);
    await world.remove(kind, name);
    expect([await world.get(kind, name), world.launched(name)[0]]).toEqual([
      undefined,
      expect.stringMatching(/^delete/),
    ]);
  });

  it("waits for AAP and is torn down if the reply to its launch was lost", async () => {
    const world = await before(({ aap }) => {
      aap.fail({ on: /launch/, reply: "lost" });
      aap.fail({ on: /templates\/\d+\/jobs/, reply: 503, times: 6 });
    });
    await world.run(1);
    await world.remove(kind, name);
    expect((await world.get(kind, name)).status.provisioningJobs).toEqual([]);
    await world.run(30 * MINUTE);
    expect(await world.get(kind, name)).toBeUndefined();
    expect(world.launched(name).filter((job) => job.endsWith("netris"))).toEqual(["create netris", "delete netris"]);
  });
});

describe("a VirtualNetwork", () => {
  const relabel = (uuid) => ({ metadata: { labels: prefixed({ "virtualnetwork-uuid": uuid }) } });

  it("waits for the Subnets of a uuid that it used to have", async () => {
    const world = await readyNetwork(FABRIC);
    await world.add(subnet());
    await world.patch(VirtualNetwork, "net", relabel("other"));
    await world.remove(VirtualNetwork, "net");
    expect([(await world.network()).reason, world.launched("net")]).toEqual(["InUse", ["create netris"]]);
    await world.remove(Subnet, "a");
    expect(await world.get(VirtualNetwork, "net")).toBeUndefined();
  });

  it("does not wait for them if it only shared that uuid by mistake", async () => {
    const world = await readyNetwork(FABRIC);
    await world.add(subnet(), network({}, "copy"));
    await world.patch(VirtualNetwork, "copy", relabel("other"));
    await world.remove(VirtualNetwork, "copy");
    expect(await world.get(VirtualNetwork, "copy")).toBeUndefined();
  });

  it("tells a Subnet that arrives during its deletion to go too", async () => {
    const world = await readyNetwork(FABRIC);
    await world.add(subnet());
    await world.remove(VirtualNetwork, "net");
    await world.add(subnet("b"));
    expect((await world.subnet("b")).message).toMatch(/is being deleted.*delete it too/);
    expect(world.launched("b")).toEqual([]);
  });

  it.each([
    [BOTH, "netris"],
    [{ k8sManager: "localnet" }, "localnet"],
    [undefined, "legacy"],
  ])("of the class %j runs one untagged job by %s", async (spec, manager) => {
    const world = await readyNetwork(spec, { network: { implementationStrategy: "legacy" } });
    const { phase, annotations, jobs, version } = await world.network();
    expect([phase, annotations]).toEqual(["Ready", { "implementation-strategy": manager }]);
    expect(jobs.map(({ target, configVersion }) => [target, configVersion])).toEqual([[undefined, version]]);
    expect(world.aap.launches).toMatchObject([{ template: "osac-create-virtual-network", manager }]);
    expect((await world.get(VirtualNetwork, "net")).metadata.finalizers).toEqual([`${OSAC}/virtualnetwork-finalizer`]);
  });

  it("fails, backs off and reruns as a Subnet does, unless it is unmanaged", async () => {
    const world = createWorld({ aap: { outcome: ({ manager }) => (manager === "netris" ? FAILED : {}) } });
    await world.add(...MANAGERS, networkClass(FABRIC), network());
    await world.run(7 * MINUTE);
    expect(await world.network()).toMatchObject({ phase: "Failed", reason: "ProvisioningFailed", message: "failed" });
    expect(world.gapsInMinutes("net")).toEqual([2, 4]);
    const manage = (state) =>
      world.patch(VirtualNetwork, "net", { metadata: { annotations: prefixed({ "management-state": state }) } });
    await manage("unmanaged");
    await world.setClass({ fabricManager: "apstra" });
    expect(world.launched("net")).toHaveLength(3);
    await manage(null);
    await world.run(10);
    expect([(await world.network()).phase, ...world.launched("net").slice(3)]).toEqual([
      "Ready",
      "create apstra",
      "delete netris",
    ]);
  });

  it("without a strategy waits, and goes without a job", async () => {
    const world = await readyNetwork(undefined);
    expect(await world.network()).toMatchObject({ phase: "Progressing", reason: "NoStrategy" });
    await world.remove(VirtualNetwork, "net");
    expect([await world.get(VirtualNetwork, "net"), world.aap.launches]).toEqual([undefined, []]);
  });

  it("is torn down only after its last Subnet has gone, and admits none meanwhile", async () => {
    const world = await readyNetwork(FABRIC);
    await world.add(subnet("a"));
    await world.remove(VirtualNetwork, "net");
    await world.add(subnet("b"));
    expect(world.launched("b")).toEqual([]);
    world.aap.outcome = ({ resource }) => (resource === "a" ? FOREVER : {});
    await world.remove(Subnet, "a");
    await world.remove(Subnet, "b");
    expect(await world.network()).toMatchObject({ phase: "Deleting", reason: "InUse" });
    expect(world.launched("net")).toEqual(["create netris"]);
    await world.finish("a");
    expect(world.aap.launches.at(-1)).toMatchObject({ template: "osac-delete-virtual-network", manager: "netris" });
    expect(await world.get(VirtualNetwork, "net")).toBeUndefined();
  });
});
