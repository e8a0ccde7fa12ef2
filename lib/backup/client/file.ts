import { createHash } from "node:crypto";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import * as z from "zod";
import { isObject } from "../../resource/json.js";
import { kindId } from "../../resource/kind.js";
import { messageOf } from "../../resource/text.js";
import { Rollout } from "../../rollouts/kind.js";
import { addressAt, itemKey, parseAddress } from "../../store/keys.js";
import type { Item } from "../../store/table.js";
import { partOf } from "../parts.js";
import { rowSchema } from "../protocol.js";

/*
 * A backup is lines of JSON in gzip: a header, a line for each row, and an end that has the digest of all before it.
 * It is a stored format, so every release must read what earlier ones wrote.
 */

/** The version of the file's own layout. The rows in it have the plane's stored format. */
export const FILE_VERSION = 1;

/** Far more than the largest row takes. */
const LINE_BYTES = 4 * 1024 * 1024;

const NEWLINE = 0x0a;
const GZIP = 0x1f;

/** How a zip file and a tar file begin. */
const ARCHIVE = /^(PK|.{257}ustar)/s;

const headerSchema = z.object({ format: z.int().min(1), takenAt: z.iso.datetime() });
const lineSchema = z.strictObject({
  /** The resource whose family the row is of. */
  of: z.string().optional(),
  /** Set if the family was read again. Only its last reading counts. */
  reading: z.int().min(1).optional(),
  row: rowSchema.refine((row) => partOf(row) !== "derived"),
});

/** The plane's stored format, and when the backup began. */
export type Header = z.output<typeof headerSchema>;

/** One row of a backup. */
export type Line = z.output<typeof lineSchema>;

/** Opens a file's bytes, from the start each time. */
export type Bytes = () => AsyncIterable<Uint8Array>;

/** A file that cannot be restored. Its message follows the file's name. */
export class BadBackupError extends Error {
  override readonly name = "BadBackupError";
}

/** A backup that a later release made, which may well be whole. */
export class NewerBackupError extends BadBackupError {}

/** What a file that is whole holds. */
export interface Checked extends Header {
  digest: string;
  /** How many resources a restore gives, apart from the engine's own. */
  resources: number;
  /** How many of those each kind has, by its id. */
  kinds: Map<string, number>;
  rowCount: number;
  /** The rows to restore. It throws, at the latest after the last one, if the file has changed. */
  rows(): AsyncGenerator<Item>;
}

/** The text of a backup, which is then to be compressed. */
export async function* encode(header: Header, lines: AsyncIterable<Line>): AsyncGenerator<string> {
  const digest = createHash("sha256");
  const counted = (value: object): string => {
    const text = `${JSON.stringify(value)}\n`;
    digest.update(text);
    return text;
  };
  yield counted({ levelset: "backup", version: FILE_VERSION, ...header });
  for await (const line of lines) yield counted(line);
  yield `${JSON.stringify({ sha256: digest.digest("hex") })}\n`;
}

/** Reads a whole file, and throws unless it is a backup, complete and undamaged. */
export async function check(bytes: Bytes): Promise<Checked> {
  const readings = new Map<string | undefined, number>();
  const { header, digest } = await each(decode(bytes), ({ of, reading }) => reading && readings.set(of, reading));
  const counts = ({ of, reading }: Line): boolean => reading === readings.get(of);

  let [rowCount, resources] = [0, 0];
  const kinds = new Map<string, number>();
  await each(decode(bytes, digest), (line) => {
    if (!counts(line)) return;
    rowCount++;
    if (!isResource(line)) return;
    resources++;
    const { kind } = addressAt(line.row);
    kinds.set(kind, (kinds.get(kind) ?? 0) + 1);
  });
  async function* rows(): AsyncGenerator<Item> {
    for await (const line of decode(bytes, digest)) if (counts(line)) yield line.row;
  }
  return { ...header, digest, resources, kinds, rowCount, rows };
}

/** Whether a file begins as a backup does, of any version. */
export async function looksLikeBackup(bytes: Bytes): Promise<boolean> {
  try {
    for await (const text of linesIn(bytes)) return jsonIn(text)?.levelset === "backup";
  } catch (error) {
    if (!(error instanceof BadBackupError)) throw error;
  }
  return false;
}

function isResource({ of, row }: Line): boolean {
  if (of === undefined || row.removedAt !== undefined) return false;
  const address = parseAddress(of);
  const { pk, sk } = itemKey(address);
  return row.pk === pk && row.sk === sk && address.kind !== kindId(Rollout);
}

async function each<T, End>(things: AsyncGenerator<T, End>, visit: (thing: T) => unknown): Promise<End> {
  for (;;) {
    const step = await things.next();
    if (step.done) return step.value;
    visit(step.value);
  }
}

async function* decode(bytes: Bytes, expected?: string): AsyncGenerator<Line, { header: Header; digest: string }> {
  const hash = createHash("sha256");
  let header: Header | undefined;
  let digest: string | undefined;
  let number = 0;
  for await (const text of linesIn(bytes)) {
    const value = jsonIn(text);
    number++;
    if (header === undefined) header = headerIn(text);
    else if (digest !== undefined) throw damaged(`line ${number} comes after its end`);
    else if (value?.sha256 !== undefined) {
      digest = hash.copy().digest("hex");
      if (value.sha256 !== digest) throw damaged("its checksum does not match");
    } else {
      const { data } = lineSchema.safeParse(value);
      if (data === undefined) throw damaged(`line ${number} is not a row`);
      yield data;
    }
    hash.update(text).update("\n");
  }
  if (header === undefined) throw new BadBackupError('is empty; "levelset backup" makes a backup');
  if (digest === undefined) throw damaged("its last line is missing");
  if (digest !== (expected ?? digest)) throw new BadBackupError("was changed while it was being read");
  return { header, digest };
}

function headerIn(text: Buffer): Header {
  const value = jsonIn(text);
  if (value === undefined && (text[0] === GZIP || ARCHIVE.test(text.toString("latin1", 0, 262))))
    throw new BadBackupError("is an archive, or was compressed twice; unpack it, and restore the backup that it holds");
  if (value?.levelset !== "backup") {
    throw new BadBackupError('is not a Levelset backup; "levelset backup" makes one, and "levelset get" does not');
  }
  if (Number(value.version) > FILE_VERSION) {
    const why = `is a backup of version ${value.version}, and this release reads up to ${FILE_VERSION}`;
    throw new NewerBackupError(`${why}; upgrade Levelset`);
  }
  const { data } = headerSchema.safeParse(value);
  if (data === undefined) throw damaged("its first line is incomplete");
  return data;
}

function jsonIn(text: Buffer): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text.toString());
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

async function* linesIn(bytes: Bytes): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of unpacked(bytes)) {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      yield rest.subarray(0, end);
      rest = rest.subarray(end + 1);
    }
    if (rest.length > LINE_BYTES) break;
  }
  if (rest.length > 0) yield rest;
}

/** A file's text, whether or not someone has taken it out of its gzip. */
async function* unpacked(bytes: Bytes): AsyncGenerator<Uint8Array> {
  let packed = false;
  for await (const [first] of bytes()) {
    packed = first === GZIP;
    break;
  }
  try {
    yield* packed ? pipeline(Readable.from(bytes(), { objectMode: false }), createGunzip(), () => undefined) : bytes();
  } catch (error) {
    throw String((error as NodeJS.ErrnoException).code).startsWith("Z_") ? damaged(messageOf(error)) : error;
  }
}

function damaged(why: string): BadBackupError {
  return new BadBackupError(`is cut short or damaged (${why}); use another copy, or an earlier backup`);
}
