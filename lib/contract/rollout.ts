import * as z from "zod";
import { parseLabelSelector } from "../resource/selectors.js";
import { didYouMean, formatPath, messageOf } from "../resource/text.js";

/** How far a wave goes: to so many resources in all, to a share of them such as `"20%"`, or to those with some labels. */
export type Wave = number | `${number}%` | { labels: Record<string, string> } | { selector: string };

/** How a release reaches the resources that a controller has. */
export interface RolloutOptions {
  /** From 1 to 20 waves. The oldest resources go first, and whatever the waves leave out goes last. */
  waves: readonly Wave[];
  /** How long each resource of a wave must stay Ready before the next wave starts. @default 600 */
  bakeSeconds?: number;
  /** More failed resources than this halt the rollout. @default 0 */
  maxFailures?: number;
  /** How long a controller may keep a resource waiting, with no job under way, before it counts as failed. @default 600 */
  progressDeadlineSeconds?: number;
}

const WEEK_SECONDS = 7 * 86_400;
const FORMS =
  'use a count such as 2, a share such as "20%", { labels: { tier: "free" } } or { selector: "tier!=gold" }';

const schema = z.object({
  waves: z.array(z.unknown(), 'give a list, such as [2, "20%", "100%"]').min(1, "give at least one wave").max(20),
  bakeSeconds: z.number().min(0).max(WEEK_SECONDS).default(600),
  maxFailures: z.int().min(0).default(0),
  progressDeadlineSeconds: z.number().min(1).max(WEEK_SECONDS).default(600),
});

const waveSchema = z.lazy(() =>
  z.union([
    z.int().min(1),
    z
      .string()
      .refine((text) => /^\d+(\.\d+)?%$/.test(text) && Number.parseFloat(text) > 0 && Number.parseFloat(text) <= 100),
    z.strictObject({ labels: z.record(z.string(), z.string()).refine((labels) => Object.keys(labels).length > 0) }),
    z.strictObject({ selector: z.string().trim().min(1) }),
  ]),
);

/** A wave's label selector as text, if it has one. */
export function selectorOf(wave: Wave): string | undefined {
  if (typeof wave !== "object") return undefined;
  return "selector" in wave
    ? wave.selector
    : Object.entries(wave.labels)
        .map(([key, value]) => `${key}=${value}`)
        .join(",");
}

/** A controller's `rollout`, with its defaults and a last wave of everything. Throws a `TypeError` if it is unsound. */
export function checkRollout(kind: string, given: RolloutOptions): Required<RolloutOptions> {
  const refuse = (path: readonly PropertyKey[], problem: string): never => {
    throw new TypeError(`the controller of ${kind} has a bad ${formatPath(["rollout", ...path])}: ${problem}`);
  };
  const known = Object.keys(schema.shape);
  const stray =
    typeof given === "object" && !Array.isArray(given) && Object.keys(given ?? {}).find((key) => !known.includes(key));
  if (stray) refuse([], `"${stray}" is not an option${didYouMean(stray, known) || `; use ${known.join(", ")}`}`);
  // This runs as a function starts, and compiling a parser would take longer than it saves.
  const { data, error } = schema.safeParse(given, { jitless: true });
  if (data === undefined) return refuse(error.issues[0]?.path ?? [], error.issues[0]?.message ?? "");

  const reached = { number: 0, string: 0 };
  for (const [index, wave] of given.waves.entries()) {
    const bad = (problem: string): never => refuse(["waves", index], `${JSON.stringify(wave)} ${problem}`);
    if (!waveSchema.safeParse(wave).success) bad(`is no wave; ${FORMS}`);
    if (reached.string === 100) bad('comes after "100%", which leaves nothing for it');
    if (typeof wave === "object") {
      try {
        parseLabelSelector(selectorOf(wave) ?? "");
      } catch (cause) {
        bad(`is no wave; ${messageOf(cause)}`);
      }
      continue;
    }
    const [sort, size] =
      typeof wave === "number" ? (["number", wave] as const) : (["string", Number.parseFloat(wave)] as const);
    if (size <= reached[sort]) bad("must be more than the waves before it, as counts and shares are totals so far");
    reached[sort] = size;
  }
  return { ...data, waves: reached.string === 100 ? given.waves : [...given.waves, "100%"] };
}
