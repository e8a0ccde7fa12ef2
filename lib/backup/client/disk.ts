import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { type FileHandle, open, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { messageOf } from "../../resource/text.js";
import { BadBackupError, type Bytes, type Checked, check, looksLikeBackup, NewerBackupError } from "./file.js";
import { continues } from "./lineage.js";

const CHUNK_BYTES = 64 * 1024;

/**
 * Saves a backup beside its name, reads it back, and only then gives it the name. It replaces no file but an earlier
 * backup, and only one of the same plane.
 */
export async function saveBackup(
  name: string,
  text: AsyncIterable<string>,
  signal?: AbortSignal,
): Promise<Pick<Checked, "resources">> {
  if (name === "-" || name === "")
    throw new Error("a backup is checked on disk, so name a file, such as plane.jsonl.gz");
  const old = await stat(name).catch(() => undefined);
  if (old && (!old.isFile() || (old.size > 0 && !(await withBytes(name, looksLikeBackup))))) {
    throw new Error(`${name} is there already, and is not a backup; name another file`);
  }
  if (!old && (/[/\\]$/.test(name) || !(await stat(dirname(name)).catch(() => undefined))?.isDirectory())) {
    throw new Error(`${name} was not written: it must be a file in a folder that exists on this machine`);
  }
  const path = old ? await realpath(name) : name;
  const partial = `${path}.${randomUUID().slice(0, 8)}.partial`;
  try {
    const file = createWriteStream(partial, { flags: "wx", mode: 0o600, flush: true });
    await pipeline(text, createGzip(), file, { signal });
    const { resources } = await withBytes(partial, async (bytes) => {
      const made = await check(bytes);
      if (old?.size) await withBytes(path, (earlier) => requireSamePlane(made, earlier));
      return made;
    });
    await rename(partial, path);
    return { resources };
  } catch (error) {
    await rm(partial, { force: true });
    const why = signal?.aborted ? "interrupted" : messageOf(error).replaceAll(partial, name);
    throw new Error(`${name} was ${old ? "left as it was" : "not written"}: ${why}`);
  }
}

/** Throws unless a backup may take the place of an earlier one. A damaged one gives way to any that holds something. */
async function requireSamePlane(made: Checked, bytes: Bytes): Promise<void> {
  const earlier = await check(bytes).catch((error: unknown) => {
    if (error instanceof NewerBackupError) throw new Error(`it ${error.message}, or name another file`);
    if (!(error instanceof BadBackupError)) throw error;
    return undefined;
  });
  if (earlier?.resources === 0) return;
  if (made.resources === 0) throw new Error('this plane is empty; to load the file into it, run "levelset restore"');
  if (earlier && !(await continues(made, earlier))) {
    const whose = `it is a backup of another plane, since this one has none of the resources that it had at ${earlier.takenAt}`;
    throw new Error(`${whose}; check --stack or --server, or name another file`);
  }
}

/** Checks the whole of a backup file, and gives it to `use`. */
export async function withBackup<T>(name: string, use: (file: Checked) => Promise<T>): Promise<T> {
  if (name === "-") throw new Error("a backup is read more than once, so name a file");
  try {
    return await withBytes(name, async (bytes) => use(await check(bytes)));
  } catch (error) {
    throw error instanceof BadBackupError ? new Error(`${name} ${error.message}`) : error;
  }
}

/** The file stays open, so one that takes its name meanwhile is not mixed with it. */
async function withBytes<T>(name: string, use: (bytes: Bytes) => Promise<T>): Promise<T> {
  const unreadable = (error: unknown): never => {
    throw new Error(`cannot read ${name}: ${messageOf(error)}`);
  };
  if (!(await stat(name).catch(unreadable)).isFile())
    unreadable("a backup is read more than once, so it must be a file");
  const file = await open(name).catch(unreadable);
  try {
    return await use(() => chunksOf(file));
  } finally {
    await file.close();
  }
}

async function* chunksOf(file: FileHandle): AsyncGenerator<Uint8Array> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(CHUNK_BYTES), position });
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}
