import { ANY, type Shape } from "../../fields/shape.js";
import { ApiError, badRequest, hasCode } from "../../resource/errors.js";
import { messageOf, truncate } from "../../resource/text.js";
import { isFromHelm } from "../helm.js";
import { resolve } from "../yaml/resolve.js";
import { MAX_BODY_BYTES, MAX_BODY_DEPTH, tooDeep, tooLarge } from "./limits.js";

/** About 10,000 lines. YAML costs time by the token, and a megabyte of them would take many seconds. */
const MAX_YAML_TOKENS = 60_000;
const MAX_ALIASES = 100;

/** 415: the body is of a type that the route does not take. */
export function unsupportedType(type: string, advice: string): ApiError {
  return new ApiError(415, "UnsupportedMediaType", `Content-Type "${type}" is not supported; ${advice}`);
}

/** A request's media type, without its parameters. */
export function mediaType(request: Request): string {
  return (request.headers.get("content-type") ?? "").replace(/;.*/s, "").trim().toLowerCase();
}

/**
 * Whether a request's headers show that it was sent with a body. A gateway may remove the length along with the
 * body, but Kubernetes' Go clients, kubectl and Helm among them, name a type only when they send one.
 */
export function announcesBody(request: Request): boolean {
  const { headers } = request;
  const fromGo = headers.get("user-agent")?.includes(" kubernetes/") || isFromHelm(request);
  if (fromGo && headers.has("content-type")) return true;
  return Number(headers.get("content-length")) > 0 || headers.has("transfer-encoding");
}

/** How to read a body. */
export interface BodyOptions {
  limit?: number;
  /** Says where a word of YAML is text. */
  shape?: Shape;
  /** No error may quote it. */
  secret?: boolean;
}

/** Reads a body, by its media type. Undefined if it is empty. */
export async function readBody(
  request: Request,
  { limit = MAX_BODY_BYTES, shape = ANY, secret = false }: BodyOptions = {},
): Promise<unknown> {
  const bytes = await readBytes(request, limit);
  if (bytes.length === 0) return undefined;
  const type = mediaType(request);
  if (type === "application/vnd.kubernetes.protobuf") {
    const value = (await import("./protobuf.js")).parseProtobuf(bytes);
    checkValue(value, MAX_BODY_DEPTH);
    return value;
  }
  const isYaml = /^application\/(.*\+)?yaml$/.test(type);
  if (!isYaml && !/^(application\/(.*\+)?json)?$/.test(type)) {
    throw unsupportedType(type, "send application/json or application/yaml");
  }
  try {
    const value = await parseText(decode(bytes), isYaml, limit, shape);
    checkValue(value, MAX_BODY_DEPTH);
    return value;
  } catch (error) {
    if (!secret || !hasCode(error, 400)) throw error;
    const line = /^[^:]*: line (\d+):/.exec(error.message)?.[1];
    throw badRequest(
      `the body is not one valid document${line ? `, at line ${line}` : ""}; quote each value of the Secret`,
    );
  }
}

const received = new WeakMap<Request, Buffer>();

/** Lets a host that already has a request's whole body spare {@link readBody} the stream, which is slow to make. */
export function noteBody(request: Request, bytes: Buffer): void {
  received.set(request, bytes);
}

async function readBytes(request: Request, limit: number): Promise<Buffer> {
  if (Number(request.headers.get("content-length")) > limit) throw tooLarge(limit);
  const whole = received.get(request);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of whole ? [whole] : (request.body?.values({ preventCancel: true }) ?? [])) {
    size += chunk.length;
    if (size > limit) throw tooLarge(limit);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function decode(bytes: Buffer): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw badRequest("the body is not UTF-8 text; send JSON or YAML");
  }
}

/** Most clients send JSON under a YAML type, and JSON parses far faster, so that is tried first. */
async function parseText(text: string, isYaml: boolean, limit: number, shape: Shape): Promise<unknown> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    if (isYaml) return readYaml(text, limit, shape);
    throw badRequest(`the body is not valid JSON: ${truncate(messageOf(error), 200)}`);
  }
  checkDigits(text);
  return value;
}

/** Refuses an integer that would be read back with other digits. */
function checkDigits(json: string): void {
  if (!/\d{16}/.test(json)) return;
  for (const [token] of json.replace(/\\./g, "").matchAll(/"[^"]*"|[-+.\deE]+/g)) {
    if (/^-?\d{16,}$/.test(token) && String(Number(token)) !== token)
      throw badRequest(`the number ${truncate(token, 40)} would lose digits; send it as text`);
  }
}

async function readYaml(text: string, limit: number, shape: Shape): Promise<unknown> {
  // Loaded on first use, so that a cold start does not wait for it.
  const { parseYaml, YamlError } = await import("../yaml/parse.js");
  const limits = { tokens: MAX_YAML_TOKENS, aliases: MAX_ALIASES, expansionMib: limit / 2 ** 20, fix: "send JSON" };
  try {
    const [document, another] = parseYaml(text, limits).documents;
    if (another) throw badRequest("the body holds several documents; send one per request");
    return document ? resolve(document, shape) : null;
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    const why = truncate(error.message, 300);
    if (error.tooLarge) throw new ApiError(413, "RequestEntityTooLarge", `the body is too large: ${why}`);
    throw badRequest(`the body is not valid YAML: line ${error.line}: ${why}`);
  }
}

/** Refuses a value that nests too deep, or holds a number such as 1e999, which would be stored as null. */
function checkValue(value: unknown, levels: number): void {
  if (typeof value === "number" && !Number.isFinite(value))
    throw badRequest("the body holds a number that is too large");
  if (typeof value !== "object" || value === null) return;
  if (levels === 0) throw tooDeep();
  for (const item of Object.values(value)) checkValue(item, levels - 1);
}
