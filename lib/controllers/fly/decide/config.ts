import { type Delta, deltasBetween, isObject, type JsonObject } from "../../../index.js";
import type { FlySpec, MachineSpec } from "../kind.js";
import { STAMPS } from "../ownership.js";

/** Maps whose every value counts. A response header that is false is stripped. */
const VERBATIM = new Set(["env", "metadata", "headers"]);
/** Keys for which Fly's default is not the empty value, so that an empty one says something. */
const SET_BY_DEFAULT = new Set(["autostart", "compress", "idle_timeout", "headers_read_timeout"]);
const DURATIONS = new Set(["interval", "timeout", "grace_period", "kill_timeout"]);
const NANOSECONDS: Record<string, number> = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 6e10, h: 3.6e12 };
// A bundle keeps a pattern as written, and one character beyond ASCII makes Node slower to read all of it.
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|\u00b5s|ms|s|m|h)/g;
const GUEST_DEFAULTS: JsonObject = { cpu_kind: "shared", cpus: 1, memory_mb: 256 };
const RESTART_DEFAULTS: JsonObject = { policy: "on-failure", max_retries: 10 };
const MOUNT_EXTRAS = ["name", "size_gb", "encrypted"];

/** What a declared config needs from outside its machine. */
export interface Resolved {
  /** The id of the volume that it mounts. */
  volumeId: string | undefined;
  /** A digest of the names and source versions of the declared secrets. */
  secrets: string | undefined;
}

/** The config to send: stamped, and with its mount's volume named by id. */
export function desiredConfig(spec: FlySpec, { config }: MachineSpec, resolved: Resolved): JsonObject {
  const stamped = {
    ...config.metadata,
    [STAMPS.manager]: "levelset",
    [STAMPS.stack]: spec.stack,
    [STAMPS.env]: spec.env,
    [STAMPS.secrets]: resolved.secrets,
  };
  const mounts = config.mounts?.map((mount) => ({ ...mount, volume: resolved.volumeId ?? mount.volume }));
  return { ...config, metadata: without(stamped, (_key, value) => value === undefined), ...(mounts && { mounts }) };
}

/** A config for an update, which replaces the whole: the metadata that Fly's own tools set is carried over. */
export function keepingFlyMetadata(desired: JsonObject, live: JsonObject): JsonObject {
  const flys = without(objectAt(live.metadata), (key) => !isFlys(key));
  return { ...desired, metadata: { ...flys, ...objectAt(desired.metadata) } };
}

/** How a live config is unlike a desired one, once spelling and Fly's defaults are set aside. */
export function configDeltas(live: JsonObject, desired: JsonObject): Delta[] {
  const want = objectAt(normalize(desired));
  const have = objectAt(normalize(live));
  const declaredOnly = (actual: unknown, declared: unknown, ignorable: (key: string, value: unknown) => boolean) =>
    without(objectAt(actual), (key, value) => !Object.hasOwn(objectAt(declared), key) && ignorable(key, value));
  const trimmed = {
    ...have,
    guest: declaredOnly(have.guest, want.guest, (key, value) => GUEST_DEFAULTS[key] === value),
    restart: declaredOnly(have.restart, want.restart, (key, value) => RESTART_DEFAULTS[key] === value),
    metadata: declaredOnly(have.metadata, want.metadata, isFlys),
    mounts: mountsOf(have).map((mount, i) =>
      declaredOnly(mount, mountsOf(want)[i], (key) => MOUNT_EXTRAS.includes(key)),
    ),
  };
  return deltasBetween("config", objectAt(normalize(trimmed)), want);
}

/** The mounts of a config. */
export function mountsOf(config: JsonObject): JsonObject[] {
  return Array.isArray(config.mounts) ? config.mounts.map(objectAt) : [];
}

/** One spelling for equal values, and undefined for an empty one. */
function normalize(value: unknown, key = ""): unknown {
  if (Array.isArray(value)) {
    // A scalar keeps its place: an empty argument of a command is still an argument.
    const items = value.map((item) => (typeof item === "object" ? normalize(item) : item));
    const kept = items.filter((item) => item !== undefined);
    return kept.length > 0 ? kept : undefined;
  }
  if (isObject(value)) {
    const pairs = Object.entries(value).map(([name, item]) => [name, VERBATIM.has(key) ? item : normalize(item, name)]);
    const kept = pairs.filter(([, item]) => item !== undefined);
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  }
  if (key === "autostop" && (value === "stop" || value === "off")) return value === "stop" || undefined;
  if (SET_BY_DEFAULT.has(key) && (value === false || value === 0)) return value;
  if (key === "autostart" && value === true) return undefined;
  const length = DURATIONS.has(key) ? nanoseconds(value) : undefined;
  if (length !== undefined) return length === 0 ? undefined : `${length / 1e9}s`;
  return value || undefined;
}

/** The length of a duration as Go writes or reads it. */
function nanoseconds(value: unknown): number | undefined {
  if (typeof value === "number") return value;
  if (value === "0") return 0;
  if (typeof value !== "string" || value.length > 64 || value.replace(DURATION_PART, "") !== "") return undefined;
  let total = 0;
  for (const [, amount, unit = ""] of value.matchAll(DURATION_PART)) total += Number(amount) * (NANOSECONDS[unit] ?? 0);
  return Math.round(total);
}

function isFlys(key: string): boolean {
  return /^fly[_-]/.test(key);
}

function objectAt(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

function without(object: JsonObject, drop: (key: string, value: unknown) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([key, value]) => !drop(key, value)));
}
