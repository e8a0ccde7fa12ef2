import type { PutEventsRequest, PutEventsResponse } from "@aws-sdk/client-eventbridge";
import type { Bus } from "../engine/runtime.js";
import type { Clock } from "../store/ports.js";
import { sendInBatches } from "./batches.js";

/** The `source` of every event that a plane publishes. */
const SOURCE = "levelset";

/** EventBridge's PutEvents, or what stands in for it. */
export type PutEvents = (request: PutEventsRequest) => Promise<PutEventsResponse>;

/** The plane's bus in EventBridge. */
export function eventBridgeBus(putEvents: PutEvents, busName: string, clock: Clock): Bus {
  return {
    publish: (events) =>
      sendInBatches(
        events.map(({ detailType, detail }) => ({
          EventBusName: busName,
          Source: SOURCE,
          DetailType: detailType,
          Detail: JSON.stringify(detail),
        })),
        {
          destination: `event bus ${busName}`,
          clock,
          text: (entry) => entry.Detail,
          async send(Entries) {
            // The results are in the order of the entries.
            const { Entries: results = [] } = await putEvents({ Entries });
            return Entries.flatMap((entry, i) => {
              const { ErrorCode, ErrorMessage } = results[i] ?? {};
              return ErrorCode ? [{ entry, reason: `${ErrorCode}: ${ErrorMessage}` }] : [];
            });
          },
        },
      ),
  };
}
