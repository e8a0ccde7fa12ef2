import { basename } from "node:path";
import { transformSync } from "esbuild";
import type { Built } from "./templates/build.js";

/** One file of a split build. */
export type Part = Built["files"][number];

/** The part that Lambda imports. */
export const ENTRY = "index.mjs";

/** Whether a part is the one that a dynamic import of this module of ours loads. */
export function isPartOf(module: string, part: Part, parts: Part[]): boolean {
  // esbuild names the file of an `index` after its folder.
  if (!basename(part.path).startsWith(`${basename(module.replace(/\/index$/, ""))}-`)) return false;
  // A module that others import too is in a shared file, which this one only passes on.
  const own = parts.filter((one) => one === part || part.text.includes(`from "./${basename(one.path)}"`));
  return own.some(({ text }) => new RegExp(`^// (.*/)?${module}\\.[jt]s$`, "m").test(text));
}

/**
 * Has each part that loads on first use import all the shared parts that the entry does. esbuild groups code by what
 * imports it, so the next build makes one file of those, where a cold start would otherwise open up to ten.
 */
export function joinShared(parts: Part[]): Part[] {
  const texts = parts.map(({ text }) => text).join();
  const entry = parts.find(({ path }) => basename(path) === ENTRY)?.text ?? "";
  const shared = parts.filter((part) => entry.includes(quoted(part)) && !entry.includes(`import(${quoted(part)})`));
  // A part that awaits another as it loads would then wait for itself.
  if (shared.some(awaitsAtTopLevel)) return parts;
  const imports = shared.map((part) => `import ${quoted(part)};\n`).join("");
  return parts.map((part) =>
    texts.includes(`import(${quoted(part)})`) ? { ...part, text: imports + part.text } : part,
  );
}

/** The parts that the entry can come to load. esbuild also makes one for an import in code that it has dropped. */
export function reachable(parts: Part[]): Part[] {
  const found = new Set(parts.filter(({ path }) => basename(path) === ENTRY));
  for (const { text } of found) for (const part of parts) if (text.includes(quoted(part))) found.add(part);
  return [...found];
}

function quoted({ path }: Part): string {
  return JSON.stringify(`./${basename(path)}`);
}

function awaitsAtTopLevel({ text }: Part): boolean {
  try {
    transformSync(text, { supported: { "top-level-await": false } });
    return false;
  } catch {
    return true;
  }
}
