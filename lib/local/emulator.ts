import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import type { SQSClient } from "@aws-sdk/client-sqs";
import { getSchemaSerdePlugin } from "@smithy/core/schema";
import { CLIENT_OPTIONS } from "../aws/client.js";

/** One request to AWS, as `onCall` reports it. */
export interface SdkCall {
  service: "dynamodb" | "sqs" | "events";
  /** Such as `UpdateItem`. */
  operation: string;
  input: object;
  /** Absent if the call failed, as a write does whose condition did not hold. */
  output?: object | undefined;
}

/** What an SDK client gives its request handler. */
export interface SdkRequest {
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

const decoder = new TextDecoder();

/** A request's body as text. */
export function bodyOf({ body }: SdkRequest): string {
  return typeof body === "string" ? body : decoder.decode(body);
}

/** The options of an emulator's client. They leave nothing to the user's AWS profile, credentials or metadata service. */
export const EMULATOR_OPTIONS = {
  region: "us-east-1",
  credentials: { accessKeyId: "levelset", secretAccessKey: "levelset" },
  defaultsMode: "standard",
  useFipsEndpoint: false,
  useDualstackEndpoint: false,
  retryMode: "standard",
  maxAttempts: CLIENT_OPTIONS.maxAttempts,
  cacheMiddleware: true,
} as const;

/** Steps that do nothing for an emulator on this machine, and cost a good part of each call. */
const NEEDLESS = [
  "loggerMiddleware",
  "getUserAgentMiddleware",
  "recursionDetectionMiddleware",
  "httpAuthSchemeMiddleware",
  "httpSigningMiddleware",
  "endpointV2Middleware",
  "queueUrlMiddleware",
];

type SerdeConfig = Parameters<typeof getSchemaSerdePlugin>[0];

/** An emulator's request handler heeds no address. */
const NOWHERE = { protocol: "http:", hostname: "emulator.invalid", path: "/" };

/** Readies a new client for an emulator, and has it report every call. */
export function forEmulator<Client extends DynamoDBClient | SQSClient>(
  client: Client,
  service: SdkCall["service"],
  onCall?: (call: SdkCall) => void,
): Client {
  const { middlewareStack, config } = client as DynamoDBClient;
  // A command brings steps of its own, so they are removed where its stack joins the client's.
  const { concat } = middlewareStack;
  middlewareStack.concat = (commandStack) => {
    const joined = concat(commandStack);
    for (const name of NEEDLESS) joined.remove(name);
    return joined;
  };
  // The SDK copies the config that these steps are given twice a call, and they need only this of its fifty fields.
  const needed = { protocol: config.protocol, endpoint: async () => NOWHERE } as unknown as SerdeConfig;
  middlewareStack.use(getSchemaSerdePlugin(needed));
  needed.protocol.setSerdeContext(config);
  if (onCall === undefined) return client;
  middlewareStack.add(
    (next, { commandName = "" }) =>
      async (args) => {
        let output: object | undefined;
        try {
          const result = await next(args);
          output = result.output;
          return result;
        } finally {
          onCall({ service, operation: commandName.replace(/Command$/, ""), input: args.input, output });
        }
      },
    { step: "initialize" },
  );
  return client;
}
