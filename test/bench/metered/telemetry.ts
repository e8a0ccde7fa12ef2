import { type BufferedTelemetry, powertoolsTelemetry } from "../../../lib/aws/telemetry.js";

/** What CloudWatch Logs adds to the size of each event. */
const EVENT_OVERHEAD_BYTES = 26;
/** Lambda sets this, and Powertools copies its id into every line. */
const TRACE = "Root=1-00000000-000000000000000000000000;Parent=0000000000000000;Sampled=0";

/** The deployed telemetry, with what it would print measured and dropped. */
export function measuredTelemetry(onBytes: (bytes: number) => void): BufferedTelemetry {
  const { log, metric, flush, prepare } = powertoolsTelemetry("Levelset-Plane-00000000");
  const measure = (text: string) => {
    onBytes(Buffer.byteLength(text) + EVENT_OVERHEAD_BYTES);
    return true;
  };
  const captured =
    <Args extends unknown[]>(print: (...args: Args) => void) =>
    (...args: Args) => {
      const [out, err] = [process.stdout.write, process.stderr.write];
      process.stdout.write = process.stderr.write = measure;
      process.env._X_AMZN_TRACE_ID = TRACE;
      try {
        print(...args);
      } finally {
        [process.stdout.write, process.stderr.write] = [out, err];
        delete process.env._X_AMZN_TRACE_ID;
      }
    };
  return { log: captured(log), metric: captured(metric), flush: captured(flush), prepare };
}
