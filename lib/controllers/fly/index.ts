import { defineObservedController } from "../../index.js";
import { flyAppChanged } from "./events.js";
import { declare } from "./keys.js";
import { FlyApp } from "./kind.js";
import { observe } from "./read/observe.js";
import { apply } from "./write/apply.js";

export { FlyApp };

/** Keeps Fly.io apps as their FlyApps declare. */
export const flyAppController = defineObservedController(FlyApp, {
  secrets: ["FLY_*"],
  events: [flyAppChanged],
  environment: ({ spec }) => spec.env ?? spec.stack,
  declare: ({ spec }) => declare(spec),
  // Of the deployed functions only `reconcile` runs controllers, so the others' bundles leave these out.
  ...((globalThis.LEVELSET_FUNCTION ?? "reconcile") === "reconcile"
    ? { observe, apply }
    : { observe: notBundled, apply: notBundled }),
  prune: ({ spec }) => spec.prune === true,
  // An app that was never read or created holds nothing of ours, and may be a stranger's that can never be read.
  destroy: ({ spec, status }) => spec.deletionPolicy === "Delete" && status?.app === spec.app.name,
});

function notBundled(): never {
  throw new Error("this function was bundled without the work of the FlyApp controller");
}
