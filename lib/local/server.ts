import type { Server } from "node:http";
import { createAdaptorServer } from "@hono/node-server";
import { Hono } from "hono";
import type { createApi } from "../api/app.js";
import { noteBody } from "../api/request/body.js";
import type { TokenGrant } from "../api/tokens.js";
import { pageFile } from "../api/ui/index.js";
import { foreignRequest } from "./guard.js";
import { withTokenContexts } from "./kubectl.js";
import { listen } from "./loopback.js";

/** A body that is announced as no longer than this is read before its request is served. */
const SMALL_BODY_BYTES = 64 * 1024;

/** Serves the API, the status page and the state that plans read, on loopback. */
export async function serveApi(
  api: Pick<ReturnType<typeof createApi>, "fetch">,
  port: number,
  state: Hono = new Hono(),
  tokens?: readonly TokenGrant[],
): Promise<{ server: Server; url: string }> {
  const app = new Hono()
    .get("*", async (c, next) => (await pageFile(c.req.path)) ?? next())
    .route("/", state)
    .all("*", (c) => api.fetch(c.req.raw));
  const serve = tokens ? withTokenContexts(app.fetch, tokens) : app.fetch;
  const server = createAdaptorServer({
    overrideGlobalObjects: false,
    async fetch(request, { incoming }) {
      const message = foreignRequest(incoming.headers);
      if (message === undefined) {
        if (Number(incoming.headers["content-length"]) <= SMALL_BODY_BYTES) {
          const rawBody = Buffer.concat(await incoming.toArray());
          noteBody(request, rawBody);
          // Where the adaptor looks for it, should the request be copied.
          Object.assign(incoming, { rawBody });
        }
        return serve(request);
      }
      const status = { kind: "Status", apiVersion: "v1", status: "Failure", reason: "Forbidden", code: 403, message };
      return Response.json(status, { status: 403 });
    },
  }) as Server;
  try {
    return { server, url: await listen(server, port) };
  } catch (cause) {
    const taken = (cause as NodeJS.ErrnoException).code === "EADDRINUSE";
    throw new Error(
      `${taken ? `port ${port} is in use` : `cannot listen on port ${port}`}; choose another with --port`,
      { cause },
    );
  }
}
