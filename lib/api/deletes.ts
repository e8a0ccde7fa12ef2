import { ApiError, badRequest, hasCode, notFound } from "../resource/errors.js";
import { ORPHAN_FINALIZER } from "../resource/finalizers.js";
import { isDeleting, type Resource } from "../resource/types.js";
import { scanKind } from "../store/listing.js";
import type { DeleteOptions } from "../store/store.js";
import { type Stored, UnreadableError } from "../store/stored.js";
import type { Call } from "./call.js";
import { isSelected, select } from "./reads/selection.js";
import { announcesBody, readBody } from "./request/body.js";
import { collectionParams, deleteBody, deleteParams, parseInput, parseQuery } from "./request/params.js";
import { reply } from "./responses.js";
import { answer } from "./writes.js";

/** The most resources that one request deletes, how many of them at a time, and how many refusals a message has. */
const COLLECTION = { most: 500, atOnce: 10, named: 5 };

/** `DELETE` of a resource. It answers with the resource while finalizers hold it. */
export async function remove(call: Call, options?: DeleteOptions, warnings: string[] = []): Promise<Response> {
  const { store, kind, request, namespace, name } = call;
  const asked = options ?? (await deleteOptionsOf(request));
  const deleted = await store.delete(kind, { namespace, name }, asked);
  if (deleted === undefined) throw notFound(kind, name);
  const { uid, finalizers } = deleted.resource.metadata;
  if (finalizers?.includes(ORPHAN_FINALIZER) && (asked.propagation ?? "Orphan") !== "Orphan")
    warnings.push("an earlier deletion asked to orphan its dependents, and that stands");
  if (asked.propagation === "Orphan" && deleted.resource.status?.targets?.length)
    warnings.push("its dependents stay, but its own targets are torn down unless they are retained");
  if (!deleted.removed) return reply(answer(call, deleted.resource), 200, warnings);
  const details = { name, group: kind.group, kind: kind.plural, uid };
  return reply({ kind: "Status", apiVersion: "v1", metadata: {}, status: "Success", details });
}

/** `DELETE` of what a selection holds. One that is refused holds up no other, and fails the request. */
export async function removeAll(call: Call): Promise<Response> {
  const { store, kind, request, namespace } = call;
  store.authorize("list", kind, namespace);
  if (new URL(request.url).pathname.endsWith("/"))
    throw badRequest("the name is empty; to delete a whole collection, leave out the last slash");
  const { limit, ...selectors } = parseQuery(collectionParams, request);
  const options = await deleteOptionsOf(request);
  if (options.uid ?? options.resourceVersion) throw badRequest("preconditions are for one resource, not a collection");
  const { chosen, more } = await choose(call, selectors, limit);

  const items: unknown[] = [];
  const refusals: { name: string; error: ApiError }[] = [];
  const removeOne = async ({ name, uid }: Resource["metadata"]): Promise<void> => {
    try {
      const deleted = await store.delete(kind, { namespace, name }, { ...options, uid });
      if (deleted) items.push(summaryOf(deleted.resource));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // Another resource has taken its name, and was not selected.
      if (!hasCode(error, 409)) refusals.push({ name, error });
    }
  };
  for (let from = 0; from < chosen.length; from += COLLECTION.atOnce)
    await Promise.all(chosen.slice(from, from + COLLECTION.atOnce).map(removeOne));
  const first = refusals[0]?.error;
  if (first) {
    const counts = `${items.length} ${options.dryRun ? "would be " : ""}deleted, and ${refusals.length} refused`;
    const causes = refusals.map(({ name, error: { reason, message } }) => ({ reason, field: name, message }));
    const named = causes.slice(0, COLLECTION.named).map(({ message }) => message);
    throw new ApiError(first.code, first.reason, `${counts}: ${named.join("; ")}`, { kind: kind.plural, causes });
  }
  const warnings = more ? ["more are selected than the limit; send the request again"] : [];
  return reply({ apiVersion: kind.apiVersion, kind: `${kind.kind}List`, metadata: {}, items }, 200, warnings);
}

/** Reads what a delete asks for, from its query and its body. */
export async function deleteOptionsOf(request: Request): Promise<DeleteOptions> {
  const query = parseQuery(deleteParams, request);
  const sent = await readBody(request);
  if (sent === undefined && announcesBody(request)) {
    throw badRequest(
      "this DELETE lost its body on the way, and that may have asked for a dry run or set preconditions; " +
        'send it as a POST with the header "X-HTTP-Method-Override: DELETE", as levelset and levelset proxy do',
    );
  }
  const body = parseInput(deleteBody, sent ?? {});
  const policies = [query, body].flatMap(({ propagationPolicy, orphanDependents }) => [
    ...(propagationPolicy ? [propagationPolicy] : []),
    ...(typeof orphanDependents === "boolean"
      ? [orphanDependents ? ("Orphan" as const) : ("Background" as const)]
      : []),
  ]);
  if (new Set(policies).size > 1)
    throw badRequest(`it asks for both ${[...new Set(policies)].join(" and ")}; give one propagationPolicy`);
  return {
    propagation: policies[0],
    dryRun: query.dryRun !== undefined || Boolean(body.dryRun?.length),
    uid: body.preconditions?.uid ?? undefined,
    resourceVersion: body.preconditions?.resourceVersion ?? undefined,
  };
}

/** What to delete. With a limit, those that have been deleted already do not count, so that repeating gets further. */
async function choose(
  call: Call,
  selectors: Parameters<typeof select>[1],
  limit: number | undefined,
): Promise<{ chosen: Resource["metadata"][]; more: boolean }> {
  const selection = select(call, selectors);
  const chosen: Resource["metadata"][] = [];
  for await (const found of itemsOf(call)) {
    if (!isSelected(selection, found.doc) || (limit && isDeleting(found.doc))) continue;
    if (limit && chosen.length === Math.min(limit, COLLECTION.most)) return { chosen, more: true };
    if (chosen.push(summaryOf(found.doc).metadata) > COLLECTION.most) {
      const fix = `narrow the selector, or add limit=${COLLECTION.most} and repeat the request`;
      throw badRequest(`more than ${COLLECTION.most} are selected, and none was deleted; ${fix}`);
    }
  }
  return { chosen, more: false };
}

async function* itemsOf({ store, kind, namespace }: Call): AsyncGenerator<Stored> {
  for await (const stored of scanKind(store.backend, { kind, namespace }, { limit: 100 })) {
    if (stored instanceof UnreadableError) throw stored;
    yield stored;
  }
}

/** What names a resource. Whole ones could add up to more than an answer may hold. */
function summaryOf({ apiVersion, kind, metadata }: Resource): Resource {
  const { name, namespace, uid, generation, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, uid, generation, resourceVersion, creationTimestamp, deletionTimestamp },
  };
}
