import { reconcileRollout } from "../../rollouts/index.js";
import { declareLast, provision, recordRetained, teardown } from "../../targets/index.js";

/** What no pass of a TargetRun calls. It is reached through here alone, so that the `target` bundle can leave it out. */
export const controllerWork = () =>
  globalThis.LEVELSET_FUNCTION === "target"
    ? notBundled()
    : { provision, teardown, declareLast, recordRetained, reconcileRollout };

function notBundled(): never {
  throw new Error("the target function was bundled without the work of controllers");
}
