import { Logger } from "@aws-lambda-powertools/logger";
import { Metrics } from "@aws-lambda-powertools/metrics";
import { METRICS, type Telemetry } from "../engine/runtime.js";
import { METRIC_NAMESPACE } from "./deployment.js";

/** Telemetry whose metrics wait for the end of an invocation. */
export interface BufferedTelemetry extends Telemetry {
  flush(): void;
  /** Makes the logger now, which is otherwise made for the first line. */
  prepare(): void;
}

/** JSON logs and embedded-format metrics on standard output. The plane's name is their `service`. */
export function powertoolsTelemetry(plane: string): BufferedTelemetry {
  let made: { logger: Logger; metrics: Metrics } | undefined;
  const tools = (): NonNullable<typeof made> =>
    (made ??= {
      logger: new Logger({ serviceName: plane }),
      metrics: new Metrics({ namespace: METRIC_NAMESPACE, serviceName: plane }),
    });
  return {
    log: (level, message, fields = {}) => tools().logger[level](message, renameReserved(fields)),
    metric: (name, value) => void tools().metrics.addMetric(name, METRICS[name], value),
    flush() {
      if (made?.metrics.hasStoredMetrics()) made.metrics.publishStoredMetrics();
    },
    prepare: () => void tools(),
  };
}

const RESERVED = new Set(["level", "message", "sampling_rate", "service", "timestamp"]);

/** Powertools drops fields that are named like its own, so `message` is logged as `message_`. */
function renameReserved(fields: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [RESERVED.has(key) ? `${key}_` : key, value]));
}
