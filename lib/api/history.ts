import * as z from "zod";
import { HISTORY_PAGE, readHistory } from "../store/history/read.js";
import { rollback, rollbackRequest } from "../store/history/rollback.js";
import { undelete } from "../store/undelete.js";
import type { Call } from "./call.js";
import { readBody } from "./request/body.js";
import { parseInput, parseQuery, writeParams } from "./request/params.js";
import { notAllowed, reply } from "./responses.js";

const positive = (what: string) =>
  z
    .string()
    .regex(/^[1-9]\d{0,11}$/, `must be ${what}`)
    .transform(Number);

const historyParams = z.lazy(() =>
  z.object({
    since: z.iso
      .datetime({ offset: true, error: "must be a time such as 2030-01-31T09:00:00Z" })
      .transform(Date.parse)
      .optional(),
    limit: positive(`a whole number; a page has at most ${HISTORY_PAGE}`).optional(),
    continue: positive("what the previous page gave").optional(),
  }),
);

/** `GET` of a page of a name's history. */
export async function getHistory({ store, kind, request, namespace, name }: Call): Promise<Response> {
  const { continue: below, ...query } = parseQuery(historyParams, request);
  return reply(await readHistory(store, kind, { namespace, name }, { ...query, below }));
}

/** `POST` of a rollback. */
export async function postRollback({ store, kind, request, namespace, name }: Call): Promise<Response> {
  const dryRun = parseQuery(writeParams, request).dryRun !== undefined;
  const body = parseInput(rollbackRequest, (await readBody(request)) ?? {});
  return reply(await rollback(store, kind, { namespace, name }, { ...body, dryRun }));
}

/** `POST` of an undelete. */
export async function postUndelete({ store, kind, request, namespace, name }: Call): Promise<Response> {
  if (parseQuery(writeParams, request).dryRun) throw notAllowed("undelete has no dry run");
  return reply(await undelete(store, kind, { namespace, name }));
}
