import { describe, expect, it } from "vitest";
import { deliveryTimes, dueAfter } from "../../lib/engine/sweep/slack.js";
import { DEFAULT_TIMING } from "../../lib/store/ports.js";
import { named, once, passesOf, planeWith, Widget } from "./kinds.js";

const delivered = (waitMs: number, isResync: boolean) =>
  deliveryTimes(
    Array.from({ length: 25 }, (_, nth) => ({ dueAt: dueAfter(999 + nth * 2000, waitMs, isResync, DEFAULT_TIMING) })),
  );

it("delivers hourly resyncs in tens, and none of them late", () => {
  const times = delivered(3_600_000, true);
  expect([...new Set(times.map(([, at]) => at))]).toEqual([3_600_999, 3_620_999, 3_640_999]);
  expect(times.filter(([{ dueAt }, at]) => at > dueAt)).toEqual([]);
});

it("delivers a controller's timer, and a frequent resync, at its own time", () => {
  for (const times of [delivered(3_600_000, false), delivered(120_000, true)])
    expect(times.map(([{ dueAt }, at]) => at - dueAt)).toEqual(Array(25).fill(0));
});

describe("a short timer", () => {
  async function ticking() {
    const plane = planeWith({ reconcile: async (_, ctx) => ctx.wait("Ticking", "", { afterSeconds: 45 }) });
    await plane.apply(Widget, named("a"));
    await plane.advance(1);
    return plane;
  }

  it("has one hint, which the sweep does not repeat", async () => {
    const plane = await ticking();
    await plane.advance(900);
    const senders = plane.requests.filter(({ type }) => type === "send").map(({ actor }) => actor);
    expect([passesOf(plane, "a").length, senders.filter((actor) => actor.startsWith("sweep"))]).toEqual([21, []]);
  });

  it("is at most a minute late if that hint is lost", async () => {
    const plane = await ticking();
    const lost = once(plane, /^reconcile.* send /, () => "throttle");
    await plane.advance(2 * 45 + 60);
    expect(lost.fired).toBe(true);
    expect(passesOf(plane, "a").length).toBeGreaterThanOrEqual(3);
  });
});
