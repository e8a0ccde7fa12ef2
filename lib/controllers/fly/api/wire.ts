import * as z from "zod";

const id = z.string().min(1);

/** The schema of a reply is made when the first such reply is read, which most functions never do. */
const reply = <Shape extends z.ZodRawShape>(shape: () => Shape) => z.lazy(() => z.object(shape()));

/** The parts of Fly's replies that matter. A reply that does not fit is a failed read, never an empty one. */
export const wire = {
  app: reply(() => ({
    name: id,
    id: z.string().nullish(),
    internal_numeric_id: z.number().nullish(),
    network: z.string().nullish(),
    organization: z.object({ slug: z.string().nullish() }).nullish(),
  })),
  machine: reply(() => ({
    id,
    name: z.string(),
    state: z.string(),
    region: z.string(),
    instance_id: z.string().default(""),
    created_at: z.string().nullish(),
    checks: z.array(z.object({ name: z.string().nullish(), status: z.string().nullish() })).nullish(),
    config: z.looseObject({ metadata: z.record(z.string(), z.string()).nullish() }).nullish(),
  })),
  volume: reply(() => ({
    id,
    name: z.string(),
    state: z.string().nullish(),
    region: z.string(),
    size_gb: z.number(),
    attached_machine_id: z.string().nullish(),
    created_at: z.string().nullish(),
  })),
  extended: reply(() => ({ needs_restart: z.boolean().nullish() })),
  ip: reply(() => ({
    ip: id,
    shared: z.boolean().nullish(),
    egress: z.boolean().nullish(),
    created_at: z.string().nullish(),
  })),
  certificate: reply(() => ({ hostname: id, created_at: z.string().nullish() })),
  lease: reply(() => ({ data: z.object({ nonce: id }) })),
  secret: reply(() => ({ name: id })),
  secretSet: reply(() => ({ version: z.number().nullish() })),
  error: reply(() => ({ error: z.string().optional(), message: z.string().optional(), status: z.string().optional() })),
};

/** A list. Fly is written in Go, which sends an empty one as null. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullable()
    .transform((items) => items ?? []);
}

/** One page of a list. */
export interface Page<T> {
  items: T[];
  next: string | undefined;
  /** How many there are on all pages together, if Fly says. */
  total: number | undefined;
}

/** A list under a key. The key of an empty one may be left out, but a reply that holds something else is no list. */
export function pageOf<T>(key: string, item: z.ZodType<T>): z.ZodType<Page<T>> {
  return z
    .looseObject({ next_cursor: z.string().nullish(), total_count: z.number().nullish() })
    .transform(({ next_cursor: next, total_count: total, ...rest }): unknown => ({
      items: Object.keys(rest).length > 0 ? rest[key] : null,
      next: next || undefined,
      total: total ?? undefined,
    }))
    .pipe(z.object({ items: listOf(item), next: z.string().or(z.undefined()), total: z.number().or(z.undefined()) }));
}

/** An app as Fly reports it. */
export type App = z.output<typeof wire.app>;
/** A machine as Fly reports it. It has no config while its host is unreachable. */
export type Machine = z.output<typeof wire.machine>;
/** A volume as Fly reports it. */
export type Volume = z.output<typeof wire.volume>;
/** An address as Fly reports it. */
export type Ip = z.output<typeof wire.ip>;
/** A certificate as Fly reports it. */
export type Certificate = z.output<typeof wire.certificate>;
