import { Hono } from "hono";
import * as z from "zod";
import type { Registry } from "../../engine/registry.js";
import type { JsonObject } from "../../resource/json.js";
import { describeActor } from "../../store/admission/actor.js";
import type { ApiEnv, Caller } from "../caller.js";
import { readBody } from "../request/body.js";
import { parseInput } from "../request/params.js";
import { notAllowed, reply } from "../responses.js";
import { ACCESS_REVIEW, IDENTITY_REVIEW, pathOf, type Reflection, RULES_REVIEW, reflectionsOf } from "./groups.js";
import { Rights } from "./rights.js";

const MAX_REVIEW_BYTES = 64 * 1024;

const word = z.string().max(400).optional();
const anything = z.unknown().optional();

// Strict, since the answer to a question with a misspelt field would be about something else.
const accessSpec = z.lazy(() =>
  z
    .strictObject({
      resourceAttributes: z
        .strictObject({
          namespace: word,
          verb: word,
          group: word,
          version: word,
          resource: word,
          subresource: word,
          name: word,
          fieldSelector: anything,
          labelSelector: anything,
        })
        .transform(({ fieldSelector: _fields, labelSelector: _labels, ...attributes }) => attributes)
        .nullish(),
      nonResourceAttributes: z.strictObject({ path: word, verb: word }).nullish(),
    })
    .refine(
      (spec) => !spec.resourceAttributes !== !spec.nonResourceAttributes,
      "give either resourceAttributes or nonResourceAttributes",
    ),
);

/** The reviews by which a caller asks who it is and what it may do. They read nothing from the table. */
export function reviewRoutes(registry: Registry): Hono<ApiEnv> {
  const app = new Hono<ApiEnv>();
  const served = reflectionsOf(registry.kinds);

  function serve<Spec>(
    review: Reflection,
    spec: z.ZodType<Spec>,
    statusFor: (spec: Spec, caller: Caller) => JsonObject,
  ): void {
    if (!served.includes(review)) return;
    const { group, version, kind } = review;
    const schema = z.object({ kind: z.literal(kind).optional(), spec });
    app.post(pathOf(review), async (c) => {
      const asked = parseInput(schema, (await readBody(c.req.raw, { limit: MAX_REVIEW_BYTES })) ?? {}).spec as Spec;
      const status = statusFor(asked, c.var.caller);
      return reply({ apiVersion: `${group}/${version}`, kind, metadata: {}, spec: asked, status }, 201);
    });
    app.all(pathOf(review), () => {
      throw notAllowed(`a ${kind} is a question, and is not stored; POST one`);
    });
  }

  serve(ACCESS_REVIEW, accessSpec, ({ resourceAttributes, nonResourceAttributes }, caller) => {
    const rights = new Rights(registry, caller);
    const reason = resourceAttributes
      ? rights.whyNot(resourceAttributes)
      : rights.whyNotAt(nonResourceAttributes ?? {});
    return { allowed: reason === undefined, reason };
  });
  serve(RULES_REVIEW, z.strictObject({ namespace: word }).default({}), ({ namespace }, caller) => ({
    ...new Rights(registry, caller).rules(namespace || undefined),
    incomplete: false,
  }));
  serve(IDENTITY_REVIEW, z.undefined().optional(), (_, { store: { actor } }) => ({
    userInfo: {
      username: actor.type === "token" ? `token:${actor.name}` : describeActor(actor),
      groups: ["system:authenticated"],
    },
  }));
  return app;
}
