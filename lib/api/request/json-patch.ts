import * as z from "zod";
import { ApiError, badRequest } from "../../resource/errors.js";
import { bytesOf, clone, deeperThan, equal, isObject, type JsonObject, own, setOwn } from "../../resource/json.js";
import { formatPath, truncate } from "../../resource/text.js";
import { MAX_BODY_BYTES, MAX_BODY_DEPTH, tooDeep } from "./limits.js";

const MAX_OPERATIONS = 1000;

const pointer = z.string().regex(/^(\/.*)?$/s, 'must be empty or start with "/"');
const value = z.custom<unknown>((given) => given !== undefined, "is required");
const patchSchema = z.lazy(() =>
  z
    .array(
      z.discriminatedUnion("op", [
        z.object({ op: z.enum(["add", "replace", "test"]), path: pointer, value }),
        z.object({ op: z.literal("remove"), path: pointer }),
        z.object({ op: z.enum(["move", "copy"]), path: pointer, from: pointer }),
      ]),
    )
    .max(MAX_OPERATIONS),
);

/** The operations of a JSON patch (RFC 6902). */
export type JsonPatch = z.output<typeof patchSchema>;

/** Why one operation cannot be applied. */
class Inapplicable extends Error {}

/** Checks that a body is a JSON patch; if not, a 400. */
export function parseJsonPatch(body: unknown): JsonPatch {
  const { data, error } = patchSchema.safeParse(body);
  if (data) return data;
  const [issue] = error.issues;
  throw badRequest(`the body is not a JSON patch: ${formatPath(["patch", ...(issue?.path ?? [])])}: ${issue?.message}`);
}

/** Applies a JSON patch without changing either argument. An operation that cannot be applied is a 422. */
export function applyJsonPatch(target: unknown, patch: JsonPatch): unknown {
  const document = new Patched(target);
  for (const [index, operation] of patch.entries()) {
    try {
      document.apply(operation);
    } catch (error) {
      if (!(error instanceof Inapplicable)) throw error;
      const what = `operation ${index} of the patch (${operation.op} ${truncate(operation.path, 200)})`;
      throw new ApiError(422, "Invalid", `${what} cannot be applied: ${error.message}`);
    }
  }
  if (deeperThan(document.value, MAX_BODY_DEPTH)) throw tooDeep();
  return document.value;
}

/** A copy of a document, which operations change in place. */
class Patched {
  /** It holds the document under the empty key, so that the empty pointer names a place like any other. */
  readonly #holder: JsonObject;
  #copiedBytes = 0;

  constructor(target: unknown) {
    this.#holder = { "": clone(target) };
  }

  get value(): unknown {
    return this.#holder[""];
  }

  apply(operation: JsonPatch[number]): void {
    const { op, path } = operation;
    if (op === "test") {
      if (!equal(this.#get(path), operation.value)) throw new Inapplicable("the value there is a different one");
    } else if ("from" in operation) {
      const source = this.#copy(operation.from);
      if (op === "move" && path.startsWith(`${operation.from}/`)) throw new Inapplicable("it would move into itself");
      if (op === "move") this.#remove(operation.from);
      this.#add(path, source);
    } else if ("value" in operation) {
      if (op === "replace") this.#remove(path);
      this.#add(path, clone(operation.value));
    } else {
      this.#remove(path);
    }
  }

  #get(path: string): unknown {
    const found = stepsOf(path).reduce(childOf, this.#holder);
    if (found === undefined) throw new Inapplicable(`nothing is at "${truncate(path, 200)}"`);
    return found;
  }

  /** Each copy can double the document, and each move can deepen it. */
  #copy(path: string): unknown {
    const source = this.#get(path);
    if (deeperThan(source, MAX_BODY_DEPTH)) throw tooDeep();
    this.#copiedBytes += bytesOf(source);
    if (this.#copiedBytes <= MAX_BODY_BYTES) return clone(source);
    throw new ApiError(413, "RequestEntityTooLarge", `a patch may copy or move at most ${MAX_BODY_BYTES} bytes`);
  }

  #add(path: string, item: unknown): void {
    const [parent, key] = this.#placeOf(path);
    if (isObject(parent)) setOwn(parent, key, item);
    else if (!Array.isArray(parent)) throw new Inapplicable("no object or list is there to hold it; add that first");
    else if (key === "-") parent.push(item);
    else if (indexOf(key) <= parent.length) parent.splice(indexOf(key), 0, item);
    else throw new Inapplicable(`the list takes an index from 0 to ${parent.length}, or "-" for its end`);
  }

  #remove(path: string): void {
    this.#get(path);
    const [parent, key] = this.#placeOf(path);
    if (Array.isArray(parent)) parent.splice(indexOf(key), 1);
    else if (isObject(parent)) delete parent[key];
  }

  #placeOf(path: string): [parent: unknown, key: string] {
    const steps = stepsOf(path);
    return [steps.slice(0, -1).reduce(childOf, this.#holder), steps.at(-1) ?? ""];
  }
}

function stepsOf(path: string): string[] {
  return path.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

function childOf(node: unknown, step: string): unknown {
  if (Array.isArray(node)) return node[indexOf(step)];
  return isObject(node) ? own(node, step) : undefined;
}

/** NaN unless the step is written as an index. */
function indexOf(step: string): number {
  return /^(0|[1-9]\d*)$/.test(step) ? Number(step) : NaN;
}
