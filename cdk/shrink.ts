import { isBuiltin } from "node:module";
import { dirname, resolve, sep } from "node:path";
import { ownModule } from "../lib/aws/bundling.js";

/** The start of a shape's description, as esbuild prints it: a name that ends in `$`, and a list that opens with a tag. */
const SHAPE = /^var (\w+\$\d*) = (\[\s*-?\d+,\s*n\d+,(?:[^;"]|"[^"\n]*")*\]);$/gm;

/** The class of a service's error, as esbuild prints it. Its fields and their assignments are captured as text. */
const ERROR_CLASS =
  /^var (\w+) = class (\w+) extends (\w+) \{\s+static shapeId = "([\w.]+)#(\w+)";\s+name = "\5";\s+\$fault = "(\w+)";((?:\s+\w+;)*)\s+constructor\((\w+)\) \{\s+super\(\{\s+name: "\5",\s+\$fault: "\6",\s+\.\.\.\8\s+\}\);\s+Object\.setPrototypeOf\(this, \2\.prototype\);((?:\s+this\.\w+ = \8\.\w+;)*)\s+\}\s+\};$/gm;

/** Makes a class that does what one of {@link ERROR_CLASS} does. */
const errorMaker = (maker: string): string => `
function ${maker}(Base, service, name, $fault, ...fields) {
  const Made = { [name]: class extends Base {
    static shapeId = service + "#" + name;
    name = name;
    $fault = $fault;
    constructor(options) {
      super({ name, $fault, ...options });
      Object.setPrototypeOf(this, Made.prototype);
      for (const field of fields) this[field] = options[field];
    }
  } }[name];
  return Made;
}
`;

/** The path by which esbuild labels the wrapper of a CommonJS module. Only a stack trace shows it. */
const WRAPPER_LABEL = /^(var \w+ = __commonJS\(\{\n\s+)"[^"\n]+"\(/m;

/** An import of some names, or of a whole module under one name, as esbuild prints it. */
const IMPORT = /^import (?:(\{[\w\s,$]+\})|(?:\* as )?([\w$]+)) from "([\w:/]+)";$/gm;

const AWS_LIBRARY = /node_modules\/@(aws-sdk|smithy|aws-lambda-powertools)\//;
const OWN_FOLDER = dirname(ownModule("lib/index")) + sep;

/**
 * Has this package and AWS's libraries `require` Node's own modules. An `import` reads every export, and so loads all
 * that Node would load on first use: the terminal's streams for `node:process`, and on Node 24 a WebSocket client for
 * `node:http`. Other code keeps its imports, since it may count on their being hoisted or live.
 */
export function requireBuiltIns(code: string): string {
  return modulesOf(code)
    .map((module) => {
      const path = /^\/\/ (.*)/.exec(module)?.[1] ?? "";
      if (!AWS_LIBRARY.test(path) && !resolve(path).startsWith(OWN_FOLDER)) return module;
      return module.replace(IMPORT, (whole, names: string | undefined, name: string | undefined, from: string) =>
        isBuiltin(from) ? `var ${names?.replaceAll(" as ", ": ") ?? name} = require("${from}");` : whole,
      );
    })
    .join("");
}

/** Cuts bundled code at the comments that name its modules. */
function modulesOf(code: string): string[] {
  return code.split(/^(?=\/\/ \S)/m);
}

/**
 * Shrinks the libraries in code that esbuild has bundled but not minified, without changing what they do. Code of any
 * form but the expected one is left as it is.
 *
 * - The AWS SDK describes each shape as a list, and the computed keys in those look like side effects. They are marked
 *   as pure, or else every operation would be kept: up to 40 kB for a client.
 * - A client registers every error of its service, and each is the same class written out again: up to 18 kB.
 */
export function shrinkLibraries(code: string): string {
  return modulesOf(code)
    .map((module, index) => {
      const folder = /^\/\/ .*@aws-sdk\/client-[\w-]+\/dist-es\/(schemas\/|models\/errors\.js)/.exec(module)?.[1];
      if (folder === undefined) return module.replace(WRAPPER_LABEL, "$1load(");
      if (folder === "schemas/") return module.replace(SHAPE, "var $1 = /* @__PURE__ */ (() => $2)();");
      return withErrorMaker(module, `__sdkError${index}`);
    })
    .join("");
}

function withErrorMaker(module: string, maker: string): string {
  const made = module.replace(
    ERROR_CLASS,
    (whole, variable, _class, base, service, name, fault, declared: string, options, assigned: string) => {
      const fields = declared.match(/\w+/g) ?? [];
      const copies = fields.map((field) => `this.${field}=${options}.${field};`).join("");
      if (assigned.replace(/\s/g, "") !== copies) return whole;
      const words = [service, name, fault, ...fields].map((word) => JSON.stringify(word));
      return `var ${variable} = /* @__PURE__ */ ${maker}(${base}, ${words.join(", ")});`;
    },
  );
  return made + errorMaker(maker);
}
