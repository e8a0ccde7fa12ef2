import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { AssetHashType, DockerImage } from "aws-cdk-lib";
import { Code } from "aws-cdk-lib/aws-lambda";
import { type BuildOptions, buildSync } from "esbuild";
import { BUILD_OPTIONS, OWN_EXPORTS, ownModule } from "../lib/aws/bundling.js";
import type { TemplateModules } from "../lib/aws/templates/plugin.js";
import { hash } from "../lib/resource/json.js";
import { ENTRY, isPartOf, joinShared, reachable } from "./parts.js";
import { requireBuiltIns, shrinkLibraries } from "./shrink.js";
import { buildFiles, templatesOf } from "./templates/build.js";

/** The files of `functions/` that are each a Lambda function. */
export const FUNCTION_NAMES = ["api", "token", "ingest", "sweep", "reconcile", "target"] as const;

/** One of {@link FUNCTION_NAMES}. */
export type FunctionName = (typeof FUNCTION_NAMES)[number];

/** What the built-in providers import to do their outside work, for which only `target` has the grants. */
const PROVIDER_WORK = [
  "cloudcontrol/work/adoption",
  "cloudcontrol/work/job",
  "cloudcontrol/work/observe",
  "cloudformation/adoption",
  "cloudformation/drift",
  "cloudformation/stacks",
  "cloudformation/template-url",
  "codebuild/builds",
  "generated-secret/secrets",
].map((name) => `lib/providers/${name}`);

/** What they import to plan a change, which only the functions that run passes do. */
const PROVIDER_PLANS = ["cloudcontrol/plan", "cloudformation/plan/index"].map((name) => `lib/providers/${name}`);

/** What is imported to reach an EKS cluster. */
const EKS = ["lib/aws/eks", "lib/kube/eks"];

/**
 * Writes one function, joined to a config file or to the built-in controllers, to a folder. Lambda imports `index.mjs`.
 * What the code imports on first use is in files of its own, so that a cold start does not compile it.
 */
export function bundle(
  name: FunctionName,
  configFile: string | undefined,
  folder: string,
  modules: TemplateModules = configFile === undefined ? {} : templatesOf(configFile),
  { eks = false } = {},
): void {
  const scratch = mkdtempSync(join(tmpdir(), "levelset-bundle-"));
  try {
    // The first build's parts are edited, and the second drops the code that this leaves unused.
    const options = { ...optionsOf(name, configFile, scratch), splitting: true, banner: {} };
    const unused = [
      ...(name === "target" ? [] : PROVIDER_WORK),
      ...(name === "target" || name === "reconcile" ? [] : PROVIDER_PLANS),
      ...(eks ? [] : EKS),
    ];
    const parts = buildFiles(options, configFile, modules).map((part, _index, all) => {
      const left = unused.find((module) => isPartOf(module, part, all));
      const refusal = `throw new Error("the ${name} function was bundled without ${left}");`;
      return { ...part, text: left === undefined ? requireBuiltIns(shrinkLibraries(part.text)) : refusal };
    });
    for (const { path, text } of joinShared(parts)) writeFileSync(path, text);
    const { outputFiles } = buildSync({
      ...BUILD_OPTIONS,
      // The files' names are digests that cover the parts' paths, which must not hold the scratch folder's name.
      absWorkingDir: scratch,
      entryPoints: [ENTRY],
      outdir: "out",
      outExtension: options.outExtension,
      target: options.target,
      splitting: true,
      minify: true,
      write: false,
    });
    mkdirSync(folder, { recursive: true });
    for (const { path, text } of reachable(outputFiles)) writeFileSync(join(folder, basename(path)), text);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The code of one function, bundled at synthesis. */
export function codeOf(
  name: FunctionName,
  configFile: string | undefined,
  modules: TemplateModules,
  eks: boolean,
): Code {
  return Code.fromAsset(dirname(ownModule(`functions/${name}`)), {
    assetHashType: AssetHashType.OUTPUT,
    bundling: {
      local: {
        tryBundle(folder) {
          bundle(name, configFile, folder, modules, { eks });
          return true;
        },
      },
      // Docker never runs. CDK requires an image, and tells one bundle from another by these options.
      image: DockerImage.fromRegistry("scratch"),
      command: [name, configFile ?? "", String(eks)],
    },
  });
}

/**
 * A digest of the code that runs controllers, which is the same in any folder. It is not taken of the function's own
 * bundle, which differs with the plane's clusters, and is made of parts that are named after the paths of their sources.
 */
export function digestOfControllers(configFile: string | undefined, modules: TemplateModules): string {
  const options = { ...optionsOf("reconcile", configFile, "unused"), minify: true };
  return hash(buildFiles(options, configFile, modules).map(({ text }) => text));
}

function optionsOf(name: FunctionName, configFile: string | undefined, folder: string): BuildOptions {
  const entry = ownModule(`functions/${name}`);
  const contents = [
    `import { createHandler } from ${JSON.stringify(entry)};`,
    configFile === undefined
      ? 'import { builtInControllers } from "levelset/controllers"; const config = { controllers: builtInControllers };'
      : `import config from ${JSON.stringify(configFile)};`,
    "export const handler = createHandler(config);",
  ].join("\n");
  return {
    ...BUILD_OPTIONS,
    stdin: { contents, resolveDir: dirname(entry) },
    outdir: folder,
    entryNames: "index",
    outExtension: { ".js": ".mjs" },
    alias: {
      ...OWN_EXPORTS,
      "@aws-sdk/credential-provider-node": ownModule("lib/aws/lambda/credentials"),
      // The package gives Node only its CommonJS build, which is larger. Our own name for it leaves a config's copy alone.
      "#yaml": join(dirname(createRequire(import.meta.url).resolve("yaml/package.json")), "browser/index.js"),
    },
    define: { "globalThis.LEVELSET_FUNCTION": JSON.stringify(name) },
    target: "node24",
  };
}
