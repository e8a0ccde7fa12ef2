import * as z from "zod";
import type { Item, Key } from "../store/table.js";

/** The routes of a backup, of a restore, and of the plane's phase. */
export const PATHS = { backup: "/levelset/backup", restore: "/levelset/restore", plane: "/levelset/plane" } as const;

/**
 * The most reads, rows or kinds in one request, and the JSON after which a restore's request, or a reply, takes no more.
 * One row or page can add 2 MB to that, and Lambda's event can double a request, which leaves both under its 6 MB.
 */
export const LIMITS = { reads: 200, rows: 200, kinds: 1000, requestBytes: 1024 * 1024, replyBytes: 2 * 1024 * 1024 };

const text = z.string().min(1);
const key = z.strictObject({ pk: text, sk: text });

/** A row of the table. */
export const rowSchema: z.ZodType<Item> = z.object({ pk: text, sk: text }).catchall(z.union([z.string(), z.number()]));

const read = () =>
  z.discriminatedUnion("do", [
    z.strictObject({ do: z.literal("get"), key }),
    z.strictObject({ do: z.literal("query"), pk: text, from: text.optional(), after: text.optional() }),
    z.strictObject({
      do: z.literal("scan"),
      /** `resources` and `shared` are as `partOf` has them. */
      part: z.enum(["resources", "shared"]),
      /** Only the resources whose version is above this. */
      since: z.number().optional(),
      after: key.optional(),
    }),
  ]);

/** One read of the table. */
export type Read = z.output<ReturnType<typeof read>>;

/** The body of `POST /levelset/backup`. The reply has the answers to as many reads as fit, in order. */
export const readsRequest = z.lazy(() => z.strictObject({ reads: z.array(read()).min(1).max(LIMITS.reads) }));

/** What a read found, and where to go on. */
export interface Answer {
  items: Item[];
  next?: Key | undefined;
}

/** What `GET /levelset/backup` gives. */
export interface BackupStart {
  /** The plane's stored format. */
  format: number;
  /** The plane's time, in milliseconds since the epoch. */
  now: number;
  /** A write that lands from now on has a version above this. */
  since: number;
}

const backup = z.string().regex(/^[0-9a-f]{64}$/);

/** The body of `POST /levelset/restore`. `backup` is the file's digest. */
export const restoreRequest = z.lazy(() =>
  z.discriminatedUnion("do", [
    z.strictObject({
      do: z.literal("begin"),
      backup,
      format: z.int(),
      takenAt: z.iso.datetime(),
      rows: z.int().min(0),
      /** The ids of the kinds that it has resources of. */
      kinds: z.array(z.string().min(1).max(320)).max(LIMITS.kinds).default([]),
    }),
    z.strictObject({
      do: z.literal("write"),
      backup,
      from: z.int().min(0),
      rows: z.array(rowSchema).min(1).max(LIMITS.rows),
    }),
    z.strictObject({ do: z.literal("finish"), backup }),
  ]),
);

/** One step of a restore. */
export type RestoreRequest = z.output<typeof restoreRequest>;

/** How far a restore has got: how many of its rows are written, and whether it has been finished. */
export interface RestoreProgress {
  next: number;
  finished: boolean;
}

/** The body of `POST /levelset/plane/pause`. */
export const pauseRequest = z.strictObject({ after: key.optional() });

/** Where a pause goes on, and whether anything on this page was still running. */
export interface PauseProgress {
  next?: Key | undefined;
  running: boolean;
}
