import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import type { SentEvent } from "../../local/bus.js";
import type { LocalOptions } from "../../local/index.js";
import { readPhase, warningsOf } from "../../store/home.js";
import { columns } from "../format.js";
import { portOption } from "../options.js";
import { planeLog } from "../output/plane-log.js";
import { packageJson } from "../package.js";
import { styled, type Terminal } from "../terminal.js";

interface DevOptions {
  port: number;
  data: string;
  config?: string;
  cluster?: Record<string, string>;
  tokens?: string;
  aws?: boolean;
  simulateAws?: boolean;
  verbose?: boolean;
}

const SIMULATED = "simulated; this plane and what it makes are forgotten when it stops";

/** `levelset dev`. */
export function dev(terminal: Terminal): Command {
  return new Command("dev")
    .description("run a plane on this machine, with no AWS account, until Ctrl-C")
    .addOption(portOption(7443))
    .option("--data <folder>", "where it keeps its resources and writes a kubeconfig", ".levelset")
    .option("--config <file>", "the controllers to run (default: levelset.config.ts, else the built-in ones)")
    .option("--cluster <name=kubeconfig>", "a Kubernetes cluster for controllers to use; may be repeated", addCluster)
    .option("--tokens <file>", "bearer tokens and their scopes, in YAML or JSON, to try grants with")
    .option("--aws", "let controllers and providers call AWS with your credentials, and not only this machine")
    .addOption(
      new Option("--simulate-aws", "answer AWS calls from a simulation, and forget everything at Ctrl-C").conflicts([
        "aws",
        "data",
        "cluster",
      ]),
    )
    .option("--verbose", "log every event on the bus, and every pass rather than those with a new outcome")
    .action(async (options: DevOptions) => {
      const interrupted = terminal.interrupted();
      if (!options.simulateAws) return serve(options, terminal, interrupted);
      const { simulateAws } = await import("../../local/simulated-aws.js");
      const { data, fetch, close } = await simulateAws(terminal.env);
      await serve({ ...options, data, fetch }, terminal, interrupted).finally(close);
    });
}

async function serve(
  options: DevOptions & Pick<LocalOptions, "fetch">,
  terminal: Terminal,
  interrupted: Promise<void>,
): Promise<void> {
  const { out, err } = terminal;
  const { port, data, cluster: clusters, aws = false } = options;
  // Settings, secrets and the sign-in of a cluster that was named go by the environment as it was given.
  const env = { ...terminal.env };
  const { awsDestination, codeOf, fenceAws, loadConfig, loadTokens, startLocalPlane } = await import(
    "../../local/index.js"
  );
  const { surviveStrays } = await import("../../aws/lambda/strays.js");
  const log = planeLog(err, options.verbose ? "all" : "changes");
  const onEvent = ({ source, "detail-type": type, detail }: SentEvent): void => {
    if (options.verbose) log("info", `event "${type}"`, { source, detail });
  };
  // Before the config is loaded, since that may make an SDK client.
  const fence = aws ? undefined : await fenceAws(terminal.env);
  try {
    const { config, file } = await loadConfig(options.config);
    const code = `${packageJson.version}\n${file === undefined ? "" : await codeOf(file)}`;
    const tokens = options.tokens === undefined ? undefined : await loadTokens(options.tokens, config);
    surviveStrays({ log });
    const outside = { clusters, env, aws, fetch: options.fetch };
    const plane = await startLocalPlane({ port, data, config, code, tokens, log, onEvent, ...outside });
    await spareTheCores();
    // If the table has failed, `plane.failed` says so.
    const phase = await readPhase(plane.plane.store.backend).catch(() => "running" as const);
    const kinds = config.controllers.map(({ kind }) => kind.kind).join(", ");
    out.line(styled("green", "Levelset is serving"), ` at ${plane.url}`);
    out.lines(
      columns(
        [
          ["Status page", `${plane.url}/ui`],
          ["Kubeconfig", plane.kubeconfig],
          ["Config", file ?? "built in"],
          ["AWS calls", options.simulateAws ? SIMULATED : awsDestination(env, aws)],
          ["Controllers", kinds],
          ...(tokens ? [["Tokens", tokens.map(({ name }) => name).join(", ")]] : []),
        ],
        "  ",
      ),
    );
    err.warn(...warningsOf(phase));
    await Promise.race([interrupted, plane.failed]).finally(plane.close);
  } finally {
    await fence?.close();
  }
}

/**
 * The plane and its table keep a core busy each. With no third, V8's optimizing compiler takes its time from them,
 * and inlining is about half of that time.
 */
async function spareTheCores(): Promise<void> {
  if (availableParallelism() <= 2) (await import("node:v8")).setFlagsFromString("--no-turbo-inlining");
}

function addCluster(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, kubeconfig] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (!name || !kubeconfig) throw new InvalidArgumentError("Write NAME=KUBECONFIG, such as default=./kubeconfig.");
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`The cluster "${name}" is named twice.`);
  return { ...earlier, [name]: kubeconfig };
}
