import { describe, expect, expectTypeOf, it } from "vitest";
import * as z from "zod";
import {
  defineKind,
  defineObservedController,
  getCondition,
  OBSERVE_ONLY,
  observedStatus,
  UnobservedError,
} from "../../lib/index.js";
import { createTestPlane } from "../../lib/testing/test-plane.js";

const definition = {
  group: "acme.dev",
  version: "v1",
  kind: "Zone",
  spec: z.strictObject({ records: z.record(z.string(), z.string()) }),
};
const Zone = defineKind({ ...definition, status: observedStatus });
const observing = { [OBSERVE_ONLY]: "true" };

/** A zone of records in a map. One whose address starts with "theirs" is foreign. */
function setUp(options = {}) {
  const dns = { records: new Map<string, string>(), writes: [], error: undefined, deaf: false };
  const controller = defineObservedController(Zone, {
    declare: ({ spec }) =>
      Object.fromEntries(
        Object.entries(spec.records).map(([host, address]) => [host, { type: "Record", attributes: { address } }]),
      ),
    async observe() {
      if (dns.error) throw dns.error;
      const found = [...dns.records].map(([host, address]) => {
        const ownership = address.startsWith("theirs") ? "foreign" : "owned";
        return [host, { type: "Record", physicalId: host, status: "present", ownership, attributes: { address } }];
      });
      return { resources: Object.fromEntries(found), count: found.length };
    },
    async apply(changes, { resource, reading }) {
      expectTypeOf(reading.count).toEqualTypeOf<number>();
      if (changes.length > 0) dns.writes.push(changes.map(({ action, name }) => `${action} ${name}`));
      for (const { action, name } of dns.deaf ? [] : changes) {
        if (action === "delete") dns.records.delete(name);
        else dns.records.set(name, resource.spec.records[name]);
      }
    },
    prune: () => true,
    destroy: () => true,
    ...options,
  });
  const plane = createTestPlane({ controllers: [controller] });
  const get = () => plane.get(Zone, "z");
  return {
    dns,
    plane,
    get,
    async apply(records, annotations = undefined) {
      dns.writes.length = 0;
      await plane.apply(Zone, { metadata: { name: "z", annotations }, spec: { records } });
      await plane.advance(30);
    },
    condition: async (type = "Ready") => getCondition(await get(), type),
    drifts: () =>
      plane.events.filter(({ detailType }) => detailType === "Resource Drifted").map(({ detail }) => detail.message),
  };
}

describe("an observed controller", () => {
  it("is planned without being applied, and builds before it deletes", async () => {
    const { dns, plane, apply } = setUp();
    dns.records.set("a", "old").set("b", "old").set("x", "theirs");
    const records = { b: "new", c: "new" };
    const { resources } = await plane.plan({
      manifests: [{ apiVersion: "acme.dev/v1", kind: "Zone", metadata: { name: "z" }, spec: { records } }],
    });
    expect(resources[0].changes.entries.map(({ action }) => action)).toEqual(["delete", "update", "create", "adopt"]);
    expect(dns.writes).toEqual([]);
    await apply(records);
    expect(dns.writes).toEqual([["update b", "create c", "delete a"]]);
  });

  it("repairs drift at its resync and reports it each time, but never a change of spec", async () => {
    const { dns, plane, apply, drifts } = setUp({ resyncSeconds: 120 });
    for (const address of ["1", "2", "1"]) await apply({ a: address });
    expect(drifts()).toEqual([]);
    for (let time = 0; time < 2; time++) {
      dns.records.set("a", "by hand");
      await plane.advance(140);
      expect(dns.records.get("a")).toBe("1");
    }
    expect(drifts()).toEqual(["update a (address)", "update a (address)"]);
  });

  it("under observe-only reports lasting drift once, even across a failed read, and never writes", async () => {
    const { dns, plane, apply, get, condition, drifts } = setUp();
    await apply({ a: "1" });
    await apply({ a: "1" }, observing);
    dns.records.set("a", "by hand");
    for (const error of [undefined, new Error("down"), undefined]) {
      dns.error = error;
      await plane.advance(700);
      expect((await condition("Drifted")).status).toBe("True");
    }
    const before = await get();
    expect(before.status.changeSet.entries).toEqual([
      {
        name: "a",
        type: "Record",
        action: "update",
        ownership: "owned",
        skipped: "observe-only",
        deltas: [{ path: "address", oldValue: "by hand", newValue: "1" }],
      },
    ]);
    await plane.advance(1800);
    expect([await get(), drifts().length, (await condition()).reason]).toEqual([before, 1, "ObserveOnly"]);
    await plane.delete(Zone, "z");
    await plane.settle();
    expect([await get(), dns.writes]).toEqual([undefined, []]);
  });

  it("prunes no more than its cap in a pass, and pauses between", async () => {
    const { dns, plane, apply, condition } = setUp({ maxDeletions: 2 });
    for (const host of "abcde") dns.records.set(host, "old");
    await apply({});
    expect([dns.records.size, (await condition()).reason]).toEqual([3, "DeletionsCapped"]);
    await plane.advance(120);
    expect(dns.writes.map((pass) => pass.length)).toEqual([2, 2, 1]);
  });

  it.each([
    [new Error("down"), "ReadFailed"],
    [new UnobservedError("no-credentials", "no token"), "NoCredentials"],
    [new UnobservedError("no-binding", "no server is set"), "NoBinding"],
  ])("takes %s for nothing known, and holds a deletion until it can read", async (error, reason) => {
    const { dns, plane, apply, get, condition } = setUp();
    dns.records.set("a", "old").set("x", "theirs");
    dns.error = error;
    await apply({});
    expect([dns.writes, (await condition()).reason]).toEqual([[], reason]);
    await plane.delete(Zone, "z");
    await plane.advance(100);
    expect(await get()).toBeDefined();
    dns.error = undefined;
    await plane.advance(700);
    expect([await get(), [...dns.records.keys()]]).toEqual([undefined, ["x"]]);
  });

  it("does not repeat at once a write that the next read does not show", async () => {
    const { dns, plane, apply, condition } = setUp();
    dns.deaf = true;
    await apply({ a: "1" });
    expect([dns.writes.length, (await condition()).reason]).toEqual([1, "NotConverging"]);
    dns.deaf = false;
    await plane.advance(60);
    expect((await condition()).status).toBe("True");
  });

  it("keeps its status small however much is outside", async () => {
    const { dns, apply, get } = setUp();
    for (let i = 0; i < 3000; i++) dns.records.set(`host-${i}`, `theirs ${"x".repeat(200)}`);
    await apply({ a: "1" });
    const { status } = await get();
    expect(status.changeSet.summary).toContain("3000 adopt");
    expect(JSON.stringify(status).length).toBeLessThan(56_000);
  });

  it("is refused a kind that cannot store what it needs, or a cap of nothing", () => {
    expect(() => defineObservedController(defineKind(definition), {})).toThrow(/give Zone the status observedStatus/);
    const deferred = defineKind({ ...definition, status: () => z.object({}) });
    expect(() => defineObservedController(deferred, {})).toThrow(/give Zone the status observedStatus/);
    expect(() => setUp({ maxDeletions: 0 })).toThrow(/maxDeletions is 0/);
  });
});
