import * as z from "zod";
import { PAUSED, PROTECTED } from "./annotations.js";
import { type JsonObject, valueAt } from "./json.js";
import { commonStatusShape, metadataSchema, nameSchema, whyNotAField } from "./schemas.js";
import type { Resource, TypedResource } from "./types.js";

declare global {
  /**
   * The name of the deployed function that this code is bundled into, if any. The bundler fills it in, and drops the
   * branches that it rules out. Synthesis has loaded that function's config, and so has run every check of it.
   */
  var LEVELSET_FUNCTION: string | undefined;
}

/** A strongly consistent look-up of resources by a value computed from them. */
export interface Index<R> {
  /** The values under which to find this resource; none leaves it out. Must be pure. */
  values(resource: R): readonly string[];
  /** Look up across namespaces. @default false */
  global?: boolean;
}

/**
 * Says that a resource uses others in its namespace. They are not torn down while it exists,
 * and it cannot start to use one that is being deleted.
 */
export interface Reference<R> {
  /** The kind of the resources that are used. */
  to: Kind;
  /** Returns the names of those that this resource uses. */
  names(resource: R): readonly string[];
}

/** A column of `kubectl get` and `levelset get`. */
export interface Column<R> {
  /** Its heading. */
  name: string;
  /** Returns what to show for a resource. */
  value(resource: R): string | number | boolean | undefined;
  /** Show it only with `-o wide`. @default false */
  wide?: boolean;
}

/**
 * One change to a kind's schema, applied to older stored resources as they are read.
 * An upgrade that only renames is undone in the same way if its deploy is rolled back.
 */
export interface Upgrade {
  /** Fields that moved, as dotted paths from old to new. Their owners follow them. */
  renames?: Record<string, string>;
  /** Any other change, made in place after the renames. Must be pure. */
  change?(resource: JsonObject): void;
}

/** What {@link defineKind} takes, apart from the schemas. */
export interface KindOptions<R, IndexName extends string> {
  /** A DNS name that you own, such as `acme.dev`. */
  group: string;
  /** The version in its `apiVersion`, such as `v1`. */
  version: string;
  /** Its name, in PascalCase. */
  kind: string;
  /** Its name in URLs and on the command line. @default the lower-case kind, in the plural */
  plural?: string;
  /** Other names for it on the command line. */
  shortNames?: readonly string[];
  /** What `kubectl explain` shows for it. */
  description?: string;
  /** Whether each resource is in a namespace, or belongs to the whole plane. @default "Namespaced" */
  scope?: "Namespaced" | "Cluster";
  /** Dotted paths that cannot change after creation, such as `spec.region`, or `spec` for all of it. */
  immutable?: readonly string[];
  /** Dotted paths whose values history never keeps, such as `spec.password`. It shows only that they changed. */
  confidential?: readonly string[];
  /** Annotations that switch something on. A write that gives one any value but `"true"` or `"false"` is refused. */
  flags?: readonly string[];
  /** Indexes by name, with which `ctx.list` finds resources without reading the whole kind. */
  indexes?: Record<IndexName, Index<R>>;
  /** The other resources that a resource uses. They are not torn down while it exists. */
  references?: readonly Reference<R>[];
  /** Further columns for `kubectl get` and `levelset get`. */
  columns?: readonly Column<R>[];
  /** Every change to the schema since its first release, oldest first. Only ever append to it. */
  upgrades?: readonly Upgrade[];
}

/**
 * A type of resource, as `defineKind` returns it. `R` is a stored resource, and `Body` is what a manifest holds beside
 * its metadata.
 */
export interface Kind<R extends Resource = Resource, Body = unknown, IndexName extends string = string> {
  /** Its API group, such as `acme.dev`. */
  readonly group: string;
  /** Its version, such as `v1`. */
  readonly version: string;
  /** The group and the version, as a manifest gives them. */
  readonly apiVersion: string;
  /** Its name, such as `Tenant`. */
  readonly kind: string;
  /** Its name in URLs, such as `tenants`. */
  readonly plural: string;
  /** Its other names on the command line. */
  readonly shortNames: readonly string[];
  /** What `kubectl explain` shows. */
  readonly description: string | undefined;
  /** Whether each of its resources is in a namespace. */
  readonly namespaced: boolean;
  /** The paths that cannot change after creation. */
  readonly immutable: readonly string[];
  /** The paths whose values history never keeps. */
  readonly confidential: readonly string[];
  /** The annotations that may be only `"true"` or `"false"`. */
  readonly flags: readonly string[];
  /** Its indexes, by name. */
  readonly indexes: Readonly<Record<string, Index<R>>>;
  /** The other resources that its resources use. */
  readonly references: readonly Reference<R>[];
  /** Its own columns in `get`. */
  readonly columns: readonly Column<R>[];
  /** The changes to its schema, oldest first. */
  readonly upgrades: readonly Upgrade[];
  /** The schema of a whole manifest. */
  readonly schema: z.ZodObject;
  /** Carries types for inference; never set. */
  readonly types?: { resource: R; body: Body; index: IndexName };
}

/** The stored resource of a kind: `ResourceOf<typeof Database>`. */
export type ResourceOf<K extends Kind> = NonNullable<K["types"]>["resource"];

/**
 * Defines a type of resource from zod schemas. They validate every write, fill in defaults, and give
 * the controller its types. Every status field is optional, and `conditions` is added.
 * Either schema may be given as a function that returns it, which a deployed function calls only if it uses the kind.
 *
 * @example
 * const Database = defineKind({
 *   group: "acme.dev", version: "v1", kind: "Database",
 *   spec: z.strictObject({ sizeGb: z.int().min(1) }),
 *   status: z.object({ endpoint: z.string() }),
 * });
 */
export function defineKind<
  Spec extends z.ZodType<object>,
  Status extends z.ZodRawShape = Record<never, never>,
  IndexName extends string = never,
>(
  definition: {
    /** The schema of what a user declares. */
    spec: Spec | (() => Spec);
    /** The schema of what the controller reports, beside the fields that every status has. */
    status?: z.ZodObject<Status, z.core.$ZodObjectConfig> | (() => z.ZodObject<Status, z.core.$ZodObjectConfig>);
  } & KindOptions<NoInfer<TypedResource<z.output<Spec>, z.output<z.ZodObject<Status>>>>, IndexName>,
): Kind<TypedResource<z.output<Spec>, z.output<z.ZodObject<Status>>>, { spec: z.input<Spec> }, IndexName> {
  const { spec, status } = definition;
  return buildKind(
    definition,
    () => ({ spec: made(spec) }),
    () => wholeStatus(made(status) ?? z.object({})),
  );
}

function wholeStatus({ def: { shape, catchall } }: z.ZodObject<z.ZodRawShape, z.core.$ZodObjectConfig>): z.ZodType {
  const status = z.object({ ...commonStatusShape, ...z.object(shape).partial().shape });
  return (catchall ? status.catchall(catchall) : status).optional();
}

function made<Schema extends z.core.$ZodType | undefined>(schema: Schema | (() => Schema)): Schema {
  return typeof schema === "function" ? schema() : schema;
}

/** Whether each kind has a status, which is known before its schema is made. */
const statuses = new WeakMap<Kind, boolean>();

/** Builds a kind whose manifests have these top-level fields, and perhaps a status. */
export function buildKind<R extends Resource, Body, IndexName extends string = never>(
  options: KindOptions<R, IndexName>,
  fields: () => z.ZodRawShape,
  status?: () => z.ZodType,
): Kind<R, Body, IndexName> {
  const { group, version, kind } = options;
  const plural = options.plural ?? pluralOf(kind.toLowerCase());
  check(/^[A-Z][A-Za-z0-9]*$/.test(kind), `kind "${kind}" must be in PascalCase, such as "Database"`);
  check(group === "" || nameSchema.safeParse(group).success, `group "${group}" must be a DNS name such as "acme.dev"`);
  check(/^[a-z][a-z0-9]*$/.test(version), `version "${version}" must look like "v1" or "v1alpha1"`);
  check(/^[a-z][a-z0-9]*$/.test(plural), `plural "${plural}" must be lower-case letters and digits`);
  const makeSchema = (): z.ZodObject => {
    const body = { ...fields(), ...(status && { status: status() }) };
    return z.object({ apiVersion: z.string(), kind: z.string(), metadata: metadataSchema, ...body });
  };
  let schema: z.ZodObject | undefined;
  const built: Kind<R, Body, IndexName> = {
    group,
    version,
    kind,
    plural,
    apiVersion: group === "" ? version : `${group}/${version}`,
    shortNames: options.shortNames ?? [],
    description: options.description,
    namespaced: options.scope !== "Cluster",
    immutable: options.immutable ?? [],
    confidential: options.confidential ?? [],
    flags: [PAUSED, PROTECTED, ...(options.flags ?? [])],
    indexes: options.indexes ?? {},
    references: options.references ?? [],
    columns: options.columns ?? [],
    upgrades: options.upgrades ?? [],
    get schema() {
      schema ??= makeSchema();
      return schema;
    },
  };
  statuses.set(built, status !== undefined);
  // A deployed function uses few of its kinds. Anywhere else, a faulty schema must fail as the config loads.
  if (globalThis.LEVELSET_FUNCTION) return built;
  schema = makeSchema();
  for (const path of built.confidential) checkConfidential(built, path);
  return built;
}

/** A path that names no field would have history keep the very value that it was meant to hide. */
function checkConfidential(kind: Kind, path: string): void {
  const [field = "", ...below] = path.split(".");
  const isBody =
    !["apiVersion", "kind", "metadata", "status"].includes(field) && Object.hasOwn(kind.schema.shape, field);
  const fits = isBody && /^[^.[\]*]+(\.[^.[\]*]+)*$/.test(path);
  check(fits, `confidential "${path}" must be a dotted path such as "spec.password"; name a list as a whole`);
  if (below.length === 0) return;
  const problem = whyNotAField(valueAt(jsonSchemaOf(kind), ["properties", field]), below, field);
  check(problem === undefined, `confidential "${path}" would hide nothing: ${problem}`);
}

/** Whether a kind has a status, and so a `/status` subresource. */
export function hasStatus(kind: Kind): boolean {
  return statuses.get(kind) ?? "status" in kind.schema.shape;
}

/** Identifies a kind whatever its version: `Subnet.osac.openshift.io`, or `ConfigMap`. */
export function kindId({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  const slash = apiVersion.indexOf("/");
  return slash < 0 ? kind : `${kind}.${apiVersion.slice(0, slash)}`;
}

const jsonSchemas = new WeakMap<Kind, JsonObject>();

/** The OpenAPI 3.0 schema of a kind's manifests, with Kubernetes' list and map extensions. Do not change it. */
export function jsonSchemaOf(kind: Kind): JsonObject {
  const schema: JsonObject =
    jsonSchemas.get(kind) ??
    z.toJSONSchema(kind.schema, { target: "openapi-3.0", io: "input", unrepresentable: "any" });
  jsonSchemas.set(kind, schema);
  return schema;
}

function pluralOf(word: string): string {
  if (/(s|x|z|ch|sh)$/.test(word)) return `${word}es`;
  return /[^aeiou]y$/.test(word) ? `${word.slice(0, -1)}ies` : `${word}s`;
}

function check(holds: boolean, problem: string): void {
  if (!holds) throw new TypeError(`defineKind: ${problem}`);
}

/** The word for a kind in a command: its name in lower case, with its group if that alone fits another kind too. */
export function kindWord(
  { apiVersion, kind }: { apiVersion: string; kind: string },
  served: readonly { apiVersion: string; kind: string; plural: string; shortNames: readonly string[] }[],
): string {
  const others = served.filter((one) => kindId(one) !== kindId({ apiVersion, kind }));
  const word = kind.toLowerCase();
  const taken = others.some((one) => [one.kind.toLowerCase(), one.plural, ...one.shortNames].includes(word));
  return taken ? `${word}.${apiVersion.includes("/") ? apiVersion.split("/")[0] : "core"}` : word;
}
