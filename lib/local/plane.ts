import type { QueueMessage } from "../../events/queue.js";
import { createApi } from "../api/app.js";
import type { TokenGrant } from "../api/tokens.js";
import { eventBridgeBus } from "../aws/bus.js";
import { sqsQueues } from "../aws/queues.js";
import type { Config } from "../contract/controller.js";
import { eventPatterns, ingest } from "../engine/ingest.js";
import { plan } from "../engine/plan/plan.js";
import { createPlane, type Plane } from "../engine/plane.js";
import { handleBatch } from "../engine/queue/batch.js";
import { Registry } from "../engine/registry.js";
import type { Runtime, Telemetry } from "../engine/runtime.js";
import { sweep } from "../engine/sweep/sweep.js";
import { kindId } from "../resource/kind.js";
import { messageOf } from "../resource/text.js";
import { deleteExpired } from "../store/history/rows.js";
import { homeIn, PLANE_ITEM } from "../store/home.js";
import { laneOf } from "../store/lanes.js";
import { DEFAULT_TIMING, type QueueName, systemClock, type Timing } from "../store/ports.js";
import { withAccount } from "./account.js";
import { withoutAws } from "./aws-fence.js";
import { type DeliveredEvent, LocalBus } from "./bus.js";
import { loadConfig } from "./config.js";
import { lockDataFolder } from "./data-folder.js";
import { recover } from "./dynalite/recover.js";
import type { SdkCall } from "./emulator.js";
import { localEnvironment } from "./environment.js";
import { Invoker } from "./invoke.js";
import { kubeconfigFor } from "./kubectl.js";
import { stop } from "./loopback.js";
import { pause, pump } from "./pump.js";
import { mergingSends, startQueues } from "./queues.js";
import { serveApi } from "./server.js";
import { localFacts, stateRoutes } from "./state.js";
import { startTable, TABLE_NAME } from "./table.js";

/** Handlers have as long as when deployed. What allows for other machines' clocks and lag is short. */
const LOCAL_TIMING: Timing = { ...DEFAULT_TIMING, writeMs: 10_000, indexMs: 0, launchGraceMs: 5_000, sweepMs: 10_000 };
/** How long `close` lets passes finish. */
const STOP_GRACE_MS = 2_000;

/** What {@link startLocalPlane} takes. */
export interface LocalOptions {
  /** 0 is any free port. @default 7443 */
  port?: number | undefined;
  /** @default ".levelset" */
  data?: string | undefined;
  /** @default what `loadConfig()` gives */
  config?: Config | undefined;
  /** The config's code, as `codeOf` gives it. A start with other code is a new release. @default the same at every start */
  code?: string | undefined;
  /** Kubeconfig files, by the name that controllers use. */
  clusters?: Record<string, string> | undefined;
  /** A request that carries one of these may do only what it allows. One with no token may do anything. */
  tokens?: readonly TokenGrant[] | undefined;
  /** Where settings and secrets come from. @default process.env */
  env?: NodeJS.ProcessEnv | undefined;
  /** Lets `ctx.fetch` send requests that are signed for AWS beyond this machine. @default false */
  aws?: boolean | undefined;
  /** What sends the requests of `ctx.fetch`. @default the global `fetch` */
  fetch?: typeof fetch | undefined;
  timing?: Partial<Timing> | undefined;
  /** @default no logs */
  log?: Telemetry["log"] | undefined;
  /** @default no metrics */
  metric?: Telemetry["metric"] | undefined;
  /** Hears of every request to the table, the queues and the bus. */
  onCall?: ((call: SdkCall) => void) | undefined;
  /** Hears of every event on the bus. */
  onEvent?: ((event: DeliveredEvent) => void) | undefined;
}

/** A plane that runs in this process. */
export interface LocalPlane {
  url: string;
  /** The path of a kubeconfig for it. */
  kubeconfig: string;
  plane: Plane;
  /** Rejects if the table fails for good. By then the plane has stopped serving. */
  failed: Promise<never>;
  /** Stops it and unlocks its data folder. */
  close(): Promise<void>;
}

type Defer = (undo: () => unknown) => void;

/** Runs the deployed handlers against dynalite and fauxqs, with pumps in place of Lambda and EventBridge. */
export async function startLocalPlane(options: LocalOptions = {}): Promise<LocalPlane> {
  const undos: (() => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closing ??= (async () => {
      for (const undo of undos.reverse()) await undo();
    })());
  try {
    return { ...(await start(options, (undo) => undos.push(undo))), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function start(options: LocalOptions, defer: Defer): Promise<Omit<LocalPlane, "close">> {
  const { port = 7443, data = ".levelset", clusters = {}, tokens, onCall, onEvent } = options;
  const { log = () => undefined, metric = () => undefined } = options;
  const config = options.config ?? (await loadConfig()).config;
  const env = await withAccount(options.env ?? process.env, config, options.aws ?? false, log);

  const folder = await lockDataFolder(data);
  defer(folder.release);
  const timing = { ...LOCAL_TIMING, ...options.timing };
  const environment = await localEnvironment(env, clusters, folder, options.code ?? "");
  // The table starts on its own thread meanwhile. Both are waited for, so that a failure leaves neither running.
  const starting = [startTable(folder.table, onCall), startQueues(timing, onCall)] as const;
  for (const started of await Promise.allSettled(starting))
    if (started.status === "fulfilled") defer(started.value.close);
  const [dynamo, sqs] = await Promise.all(starting);
  await recover(dynamo);
  // A client that watched an earlier plane at this address holds resources that have left no tombstone here.
  if (dynamo.isNew) await dynamo.table.update(PLANE_ITEM, { set: { restoredAt: systemClock.now() } });

  const stopping = new AbortController();
  const { signal } = stopping;
  const failed = (what: string) => (error: unknown) => {
    if (!signal.aborted) log("error", `${what} failed`, { detail: messageOf(error) });
  };
  const invoke: Invoker["invoke"] = (handler) => invoker.invoke(handler);
  const bus = new LocalBus({
    patterns: eventPatterns(new Registry(config)),
    ingest: (event) => invoke((own) => ingest(own, event)),
    onError: failed("an event"),
    onEvent,
    onCall,
    signal,
  });
  const send = options.fetch ?? environment.fetch;
  const runtime: Runtime = {
    table: dynamo.table,
    home: homeIn(dynamo.table, TABLE_NAME),
    queues: mergingSends(sqsQueues(sqs.client, sqs.urls, systemClock)),
    bus: eventBridgeBus(bus.putEvents, "levelset", systemClock),
    clock: systemClock,
    timing,
    telemetry: { log, metric },
    environment: { ...environment, fetch: options.aws ? send : withoutAws(send) },
  };
  const plane = createPlane(config, runtime);
  const invoker = new Invoker(plane);

  const api = createApi(plane, {
    plan: (request, audience) => invoke((own) => plan(own, request, undefined, audience)),
    tokens: tokens && (async () => tokens),
    tokenOptional: true,
    emit: (event) => bus.emit(event),
    watch: { pollMs: 200 },
    signal,
  });
  const variables = Object.keys(env).filter((name) => env[name]);
  const given = { variables, used: environment.used, clusters: Object.keys(clusters), aws: options.aws ?? false };
  const { server, url } = await serveApi(
    api,
    port,
    stateRoutes(plane, () => localFacts(plane, given), tokens !== undefined),
    tokens,
  );

  async function schedule(): Promise<void> {
    while (!signal.aborted) await Promise.all([invoke(sweep).catch(failed("a sweep")), pause(timing.sweepMs, signal)]);
  }
  /** DynamoDB deletes expired rows by itself, and dynalite does not. */
  async function expire(): Promise<void> {
    for (await pause(timing.sweepMs, signal); !signal.aborted; await pause(360 * timing.sweepMs, signal)) {
      for (const kind of plane.registry.kinds)
        await deleteExpired(runtime, kindId(kind)).catch(failed("deleting expired history"));
    }
  }
  const consume = (queue: QueueName): Promise<void> =>
    pump({
      client: sqs.client,
      url: sqs.urls[queue].url,
      handle: (event) => invoke((own) => handleBatch(own, queue, event)),
      laneOf: (body) => laneOf(JSON.parse(body) as QueueMessage),
      onError: failed(`a batch from the ${queue} queue`),
      signal,
    });
  const loops = [consume("reconcile"), consume("targets"), schedule(), expire()];
  defer(() => {
    stopping.abort();
    return Promise.all([stop(server), invoker.stop(STOP_GRACE_MS), ...loops]);
  });
  const crashed = dynamo.crashed.then(async (cause) => {
    stopping.abort();
    await stop(server);
    const fix = "if the disk is full, make room. Then start it again: every write that was acknowledged is kept";
    throw new Error(`the plane has stopped, since its table in ${folder.table} failed (${messageOf(cause)}); ${fix}`);
  });
  // A caller need not wait for it.
  crashed.catch(() => undefined);
  return { url, plane, failed: crashed, kubeconfig: await folder.writeKubeconfig(kubeconfigFor(url, tokens)) };
}
