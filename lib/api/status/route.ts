import { Hono } from "hono";
import * as z from "zod";
import type { Plane } from "../../engine/plane.js";
import { hash } from "../../resource/json.js";
import { kindId } from "../../resource/kind.js";
import { Rollout } from "../../rollouts/index.js";
import type { Feed } from "../../store/feed/feed.js";
import { type Phase, STANDSTILL } from "../../store/home.js";
import type { ApiEnv } from "../caller.js";
import { parseQuery } from "../request/params.js";
import { reply } from "../responses.js";
import { Memo } from "./memo.js";
import { overviewOf, type Sources } from "./overview.js";
import { type Roster, Rosters } from "./roster.js";
import { type Way, wayOf } from "./rows.js";
import { isListed, STATES } from "./state.js";

/** How long one request goes on reading whole kinds. */
const READING_MS = 1500;
/** Some advice comes with time alone, so no diagnosis is kept for longer than this. */
const ERA_MS = 60_000;

const params = z.lazy(() =>
  z.object({
    q: z.string().max(500).default(""),
    state: z.enum(STATES).optional(),
    page: z
      .string()
      .regex(/^[1-9]\d{0,5}$/, "must be a whole number from 1")
      .transform(Number)
      .default(1),
    open: z.string().max(700).optional(),
    tag: z.string().optional(),
  }),
);

/**
 * The route from which the status page gets its counts, states and rows. Each answer has a tag. A request that gives
 * the tag of an answer that still holds gets only that tag back.
 */
export function statusRoutes(plane: Plane, feed: Feed): Hono<ApiEnv> {
  const { registry, runtime } = plane;
  const kinds = registry.kinds.filter((kind) => isListed(kindId(kind)));
  const all = new Rosters(plane, feed);
  const memos: Sources["memos"] = { rows: new Memo(), details: new Memo() };
  return new Hono<ApiEnv>().get("/levelset/status", async (c) => {
    const { caller } = c.var;
    if (kinds.every((kind) => caller.namespacesFor("list", kind)?.length === 0)) caller.store.authorize("list");
    const { tag: known, ...view } = parseQuery(params, c.req.raw);
    const now = runtime.clock.now();
    const phase = await all.readPhase();
    const listed = phase === "restoring" ? [] : kinds;
    const rosters = listed.flatMap((kind) => all.of(kind, caller.namespacesFor("list", kind)));
    await Promise.all(rosters.map((roster) => roster.refresh(now + READING_MS)));
    const rollouts = rosters.filter(({ scope }) => scope.kind === Rollout);
    const era = [phase, Math.floor(now / ERA_MS), rollouts.map(digestOf)].join();
    const tag = hash([view, era, rosters.map(digestOf)]);
    if (tag === known) return reply({ tag });
    const sources = { plane: { ...plane, store: caller.store }, rosters, memos, grants: hash(caller.scopes), era };
    return reply({ tag, plane: standingOf(phase), ...(await overviewOf(sources, view)) });
  });
}

/** Changes whenever an entry does, and is the same in every process that has seen the same. */
function digestOf({ entries, partial }: Roster): string {
  let sum = 0;
  for (const { changedAt, state } of entries.values())
    sum = (sum + (changedAt % 2 ** 44) + STATES.indexOf(state)) % 2 ** 44;
  return `${entries.size} ${sum} ${partial}`;
}

function standingOf(phase: Phase): { phase: Phase; message?: string; ways?: Way[] } {
  if (phase === "running") return { phase };
  return { phase, message: STANDSTILL[phase].message, ways: STANDSTILL[phase].wayOut.map(wayOf) };
}
