import * as z from "zod";
import { defineKind, getCondition, isDeleting, listSet, type Resource, type ResourceOf } from "../../index.js";
import { type Match, matchKey, normalize, problemWith } from "./match.js";

const URL_RULE = "use an http://, https:// or h2c:// URL, such as http://api.internal:8080";
/** What a server's URL may hold. */
export const SERVER_RULE =
  "give only a scheme, a host and a port: Traefik sends no path, query or password from a server's URL";
/** A URL that Traefik uses as it is written. */
export const SERVER = /^[^/]*\/\/([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[1-9]\d*)?\/?$/;
const MOST_SHARES = 32;

/** The servers that routes send requests to. */
export const Service = defineKind({
  group: "levelset.dev",
  version: "v1alpha1",
  kind: "Service",
  shortNames: ["svc"],
  description: "The servers that EdgeRoutes in the same namespace send requests to.",
  spec: () =>
    z.strictObject({
      urls: z
        .array(
          z
            .url(URL_RULE)
            .regex(/^(https?|h2c):\/\/[^\s/]\S*$/, URL_RULE)
            .regex(SERVER, SERVER_RULE),
        )
        .describe("Requests are spread evenly over these. With none, requests get 503."),
    }),
  columns: [{ name: "URLs", value: (service) => service.spec.urls.join(",") }],
});

const hold = () =>
  z.object({
    hostname: z.string(),
    prefix: z.string(),
    role: z.enum(["owner", "guest"]).describe("Whether the hostname belongs to the route's namespace."),
    inherited: z.boolean().optional().describe("It was served before hostnames had owners, so it needs no sharedWith."),
  });

/** The hostname and prefix that a route has taken. */
export type Hold = z.output<ReturnType<typeof hold>>;

/** The values of the index `holds`. */
export const holdKey = {
  match: (key: string): string => `match ${key}`,
  host: (hostname: string, role: Hold["role"]): string => `${role} ${hostname}`,
  shared: (hostname: string, by = "", guest = ""): string => `shared ${hostname} ${by} ${guest}`,
};

type Holder = Resource & { spec: Match & { sharedWith?: string[] | undefined }; status?: { holds?: Hold } };

/** What a route holds: until its next pass, that may differ from its spec. One stored with no record holds what was accepted. */
export function holdOf(route: Holder): Hold | undefined {
  if (route.status?.holds) return route.status.holds;
  const accepted = getCondition(route, "Accepted");
  const current = accepted?.status === "True" && accepted.observedGeneration === route.metadata.generation;
  return current && !isDeleting(route) ? { ...normalize(route.spec), role: "owner", inherited: true } : undefined;
}

function holdKeysOf(route: Holder): string[] {
  const { spec, metadata } = route;
  const held = holdOf(route);
  const hostnames = [...(isDeleting(route) ? [] : [normalize(spec).hostname]), ...(held ? [held.hostname] : [])];
  const shares = hostnames.flatMap(
    (host) => spec.sharedWith?.map((guest) => holdKey.shared(host, metadata.namespace, guest)) ?? [],
  );
  return [...(held ? [holdKey.match(matchKey(held)), holdKey.host(held.hostname, held.role)] : []), ...shares];
}

/** Sends matching HTTP requests to a {@link Service}. */
export const EdgeRoute = defineKind({
  group: "levelset.dev",
  version: "v1alpha1",
  kind: "EdgeRoute",
  description: "Sends HTTP requests for a hostname and a path prefix to a Service.",
  spec: () =>
    z.strictObject({
      hostname: z.string().describe("A DNS name, compared in lower case."),
      prefix: z.string().describe('Whole path segments, starting with "/". The longest matching prefix wins.'),
      service: z.string().min(1).max(253).describe("The name of a Service in the route's namespace."),
      sharedWith: listSet(z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, "not the name of a namespace"))
        .refine(
          (names) => names.length <= MOST_SHARES,
          `a route lists at most ${MOST_SHARES}; list others on another route`,
        )
        .optional()
        .describe("Other namespaces that may add prefixes to this hostname."),
    }),
  status: () => z.object({ holds: hold().describe("What the route has taken, and keeps from every other.") }),
  indexes: {
    // Traefik knows no namespaces, so routes compete across them. An invalid route competes with none.
    match: { global: true, values: ({ spec }) => (problemWith(spec) ? [] : [matchKey(spec)]) },
    holds: { global: true, values: holdKeysOf },
  },
  columns: [
    { name: "Hostname", value: (route) => route.spec.hostname },
    { name: "Prefix", value: (route) => route.spec.prefix },
    { name: "Service", value: (route) => route.spec.service },
    { name: "Accepted", value: (route) => getCondition(route, "Accepted")?.status, wide: true },
    { name: "Programmed", value: (route) => getCondition(route, "Programmed")?.status, wide: true },
  ],
});

/** A stored EdgeRoute. */
export type Route = ResourceOf<typeof EdgeRoute>;
