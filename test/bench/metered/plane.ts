import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import type { DynamoDBClient, QueryCommand } from "@aws-sdk/client-dynamodb";
import type { SendMessageBatchCommand, SQSClient } from "@aws-sdk/client-sqs";
import { createApi } from "../../../lib/api/app.js";
import { eventBridgeBus } from "../../../lib/aws/bus.js";
import { WATCH } from "../../../lib/aws/lambda/function-url.js";
import { sqsQueues } from "../../../lib/aws/queues.js";
import { DynamoTable } from "../../../lib/aws/table.js";
import type { BufferedTelemetry } from "../../../lib/aws/telemetry.js";
import type { Manifest } from "../../../lib/contract/objects.js";
import { createPlane, type Plane } from "../../../lib/engine/plane.js";
import { handleBatch } from "../../../lib/engine/queue/batch.js";
import { DEFAULT_SLOTS } from "../../../lib/engine/queue/slots.js";
import type { Runtime } from "../../../lib/engine/runtime.js";
import { sweep } from "../../../lib/engine/sweep/sweep.js";
import { type Config, isReady, type Kind } from "../../../lib/index.js";
import type { SdkCall } from "../../../lib/local/index.js";
import { type LocalTable, startTable, TABLE_NAME } from "../../../lib/local/table.js";
import { homeIn } from "../../../lib/store/home.js";
import { type Clock, DEFAULT_TIMING, type QueueName } from "../../../lib/store/ports.js";
import { simulatedAwsHost } from "../../../lib/testing/aws/host.js";
import { type Actor, Scheduler } from "../../../lib/testing/scheduler.js";
import type { SimulatedServer } from "../../../lib/testing/serve.js";
import { EventSource } from "../../../lib/testing/simulated-source.js";
import { applyRequest, withClients } from "../api.js";
import type { ApiRequest } from "../timed/client.js";
import { Meter } from "./meter.js";
import { measuredTelemetry } from "./telemetry.js";
import { minus, type Usage } from "./usage.js";

/** A config, and the outside system that its controllers use. */
export interface MeteredOptions extends Config {
  /** Settings and secrets. */
  env?: Record<string, string>;
  /** Answers every `fetch`. */
  outside?: SimulatedServer;
}

/**
 * The deployed handlers and AWS adapters, with every call to an SDK client counted. The table is dynalite.
 * Time is virtual and latencies are seeded, so hours pass in seconds and every run gives the same counts.
 */
export class MeteredPlane {
  readonly meter = new Meter();
  /** The names of the metrics that have been reported. */
  readonly metrics = new Set<string>();
  /** How many sweeps have begun. */
  sweeps = 0;
  readonly #scheduler = new Scheduler(1, DEFAULT_TIMING.leaseMs);
  readonly #invocation = new AsyncLocalStorage<{ actor: Actor; telemetry: BufferedTelemetry }>();
  readonly #warm: BufferedTelemetry[] = [];
  readonly #plane: Plane;
  readonly #api: ReturnType<typeof createApi>;
  #failure: unknown;

  private constructor(
    options: MeteredOptions,
    private readonly dynamo: LocalTable,
  ) {
    this.#plane = createPlane(options, this.#runtime(options));
    this.#api = createApi(this.#plane);
    this.#sweepEveryMinute();
  }

  /** Gives a new plane to `use` half a minute after its first sweep, and stops it afterwards. */
  static async with<T>(options: MeteredOptions, use: (plane: MeteredPlane) => Promise<T>): Promise<T> {
    const dynamo = await startTable();
    try {
      const plane = new MeteredPlane(options, dynamo);
      await plane.advance(30);
      return await use(plane);
    } finally {
      await dynamo.close();
    }
  }

  /** The virtual time. */
  now(): number {
    return this.#scheduler.timeline.now;
  }

  /** Waits within a handler, as a slow controller does. */
  sleep(seconds: number): Promise<void> {
    return this.#plane.runtime.clock.sleep(seconds * 1000);
  }

  /** What some work takes, with whatever else the plane does meanwhile. */
  async during(work: () => Promise<unknown>): Promise<Usage> {
    const before = { ...this.meter.usage };
    await work();
    return minus(this.meter.usage, before);
  }

  /** Applies manifests through the API, and runs until all are answered. */
  apply(...manifests: Manifest[]): Promise<void> {
    return this.#runUntil(
      withClients(manifests, (manifest) => this.#request(applyRequest(manifest, this.#plane.registry))),
    );
  }

  /**
   * Keeps a watch of a collection open while `meanwhile` runs, as an informer does, and gives the events. Each of
   * its invocations has a new process, which is the dearest case.
   */
  async watching(path: string, seconds: number, meanwhile: () => Promise<void>): Promise<{ type: string }[]> {
    const [events, end] = [[], this.now() + seconds * 1000];
    let version = String(this.now() * 1000);
    const once = async () => {
      const timeout = `timeoutSeconds=${Math.ceil((end - this.now()) / 1000)}`;
      const query = `watch=true&allowWatchBookmarks=true&${timeout}&resourceVersion=${version}`;
      const response = await createApi(this.#plane, { watch: WATCH }).request(`${path}?${query}`);
      events.push(
        ...(await response.text())
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line)),
      );
      assert.equal(events.at(-1).type, "BOOKMARK");
      version = events.at(-1).object.metadata.resourceVersion;
    };
    const open = (async () => {
      while (this.now() < end && !this.#failure) await this.#invoke(once);
    })();
    await meanwhile();
    await this.#runUntil(open);
    return events;
  }

  /** Runs for this long. */
  advance(seconds: number): Promise<void> {
    return this.#runUntil(new Promise((resolve) => this.#scheduler.timeline.after(seconds * 1000, resolve)));
  }

  /** Runs until no handler has run for `quietSeconds`, sweeps aside. */
  async settle(quietSeconds = 1): Promise<void> {
    while ((await this.during(() => this.advance(quietSeconds))).deliveries > 0 || this.#scheduler.busy);
  }

  /** Runs until this many resources of a kind are Ready and nothing is under way. Looking is not counted. */
  async untilReady(kind: Kind, count: number): Promise<void> {
    const limit = this.now() + 3_000_000;
    while (this.now() < limit && (await this.#countReady(kind)) < count) await this.advance(1);
    await this.settle();
    await this.assertReady(kind, count);
  }

  /** Throws unless just this many resources of a kind are Ready. Looking is not counted. */
  async assertReady(kind: Kind, count: number): Promise<void> {
    const ready = await this.#countReady(kind);
    if (ready !== count) throw new Error(`${ready} of ${count} ${kind.plural} are Ready`);
  }

  async #countReady(kind: Kind): Promise<number> {
    const { store } = createPlane({ controllers: [] }, { ...this.#plane.runtime, table: this.dynamo.table });
    return (await store.list(kind)).items.filter(({ doc }) => isReady(doc)).length;
  }

  async #runUntil(work: Promise<void>): Promise<void> {
    let done = false;
    void work.then(() => {
      done = true;
    });
    for (await this.#scheduler.quiesce(); !done; await this.#scheduler.quiesce()) {
      if (this.#failure) throw this.#failure;
      await this.#scheduler.timeline.step();
    }
    if (this.#failure) throw this.#failure;
  }

  #request({ path, ...init }: ApiRequest): Promise<void> {
    return this.#invoke(async () => {
      const response = await this.#api.fetch(new Request(`http://plane.test${path}`, init));
      if (!response.ok) throw new Error(`${init.method} ${path}: ${await response.text()}`);
    });
  }

  #sweepEveryMinute(): void {
    this.sweeps++;
    void this.#invoke(() => sweep(this.#plane));
    this.#scheduler.timeline.after(DEFAULT_TIMING.sweepMs, () => this.#sweepEveryMinute());
  }

  /** One Lambda invocation. Nothing is made to fail here, so a handler that throws ends the measurement. */
  #invoke(handler: () => Promise<unknown>): Promise<void> {
    const { usage } = this.meter;
    const telemetry = this.#warm.pop() ?? measuredTelemetry((bytes) => (usage.logBytes += bytes));
    usage.invocations++;
    return new Promise((resolve) =>
      this.#scheduler.spawn(
        "invocation",
        (actor) => this.#invocation.run({ actor, telemetry }, handler),
        (end) => {
          if (end.is === "threw") this.#failure ??= end.error;
          telemetry.flush();
          this.#warm.push(telemetry);
          resolve();
        },
      ),
    );
  }

  #runtime({ env = {}, outside }: MeteredOptions): Runtime {
    const { meter } = this;
    const current = () => this.#invocation.getStore() ?? assert.fail("a request was made outside any invocation");
    const clock: Clock = {
      ...this.#scheduler.user.clock,
      sleep: (ms) => current().actor.clock.sleep(ms),
      timer: (ms, fire) => current().actor.clock.timer(ms, fire),
    };
    const scheduled = <T>(label: string, perform: () => Promise<T>) =>
      current().actor.call({ type: "fetch", label }, perform);
    const counted = <T extends object>(
      service: SdkCall["service"],
      operation: string,
      input: object,
      perform: () => Promise<T>,
    ) =>
      scheduled(operation, async () => {
        let output: T | undefined;
        try {
          output = await perform();
          return output;
        } finally {
          meter.record({ service, operation, input, output });
        }
      });
    const sourceOf = (queue: QueueName) =>
      new EventSource<{ body: string; group: string | undefined }>(
        this.#scheduler,
        DEFAULT_SLOTS[queue],
        (batch, done) => {
          const event = { Records: batch.map(({ body }, index) => ({ messageId: String(index), body })) };
          meter.usage.deliveries++;
          void this.#invoke(async () => {
            assert.deepEqual(
              (await handleBatch(this.#plane, queue, event, DEFAULT_SLOTS[queue])).batchItemFailures,
              [],
            );
          }).then(done);
        },
      );
    const sources = { reconcile: sourceOf("reconcile"), targets: sourceOf("targets") };

    const dynamo = {
      middlewareStack: this.dynamo.client.middlewareStack.clone(),
      send: (command: QueryCommand) => {
        command.input.ReturnConsumedCapacity = "TOTAL";
        const operation = command.constructor.name.replace(/Command$/, "");
        return counted("dynamodb", operation, command.input, () => this.dynamo.client.send(command));
      },
    };
    const sqs = {
      send: ({ input }: SendMessageBatchCommand) =>
        counted("sqs", "SendMessageBatch", input, async () => {
          for (const { MessageBody: body = "", MessageGroupId: group, DelaySeconds = 0 } of input.Entries ?? []) {
            sources[input.QueueUrl as QueueName].accept({ body, group }, DelaySeconds * 1000);
          }
          return {};
        }),
    };
    const urlsOf = (url: QueueName) => ({ url, deadLetterUrl: "none" });
    const table = new DynamoTable(dynamo as DynamoDBClient, TABLE_NAME);
    return {
      table,
      home: homeIn(table, TABLE_NAME),
      queues: sqsQueues(sqs as SQSClient, { reconcile: urlsOf("reconcile"), targets: urlsOf("targets") }, clock),
      bus: eventBridgeBus((input) => counted("events", "PutEvents", input, async () => ({})), "levelset", clock),
      clock,
      timing: DEFAULT_TIMING,
      telemetry: {
        log: (level, message, fields) => {
          if (message === "pass" && fields?.kind === "TargetRun") meter.usage.runPasses++;
          current().telemetry.log(level, message, fields);
        },
        metric: (name, value) => {
          this.metrics.add(name);
          if (name === "Passes") meter.usage.passes += value;
          current().telemetry.metric(name, value);
        },
      },
      environment: {
        aws: simulatedAwsHost(),
        setting: (name) => env[name],
        secret: async (name) => (name in env ? { value: env[name], version: "1" } : undefined),
        cluster: async () => undefined,
        fetch: (input, init) =>
          scheduled("outside", async () => {
            assert(outside, "there is no outside system");
            return outside.fetch(new Request(input, { ...init, signal: undefined }));
          }),
      },
    };
  }
}
