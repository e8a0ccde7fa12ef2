import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { cleanEnv, scratch, servedUrl } from "../support/cli.js";
import { startProgram } from "../support/programs.js";

const usual = cleanEnv({
  npm_config_loglevel: "warn",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_prefer_offline: "true",
});
/** No credentials and no region. A request that left the test kit would still go to a closed port. */
const withoutAws = { ...usual, AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined, AWS_REGION: undefined };
const root = scratch();
const repository = join(root.path, "repository");

/** What npm prints for a package that needs a later Node, or that is deprecated. */
const UNCLEAN = /^npm warn (EBADENGINE|deprecated)/m;

/** Runs a command, given as words with spaces between, and gives its output. It must succeed, with no such warning. */
function run(cwd: string, command: string, env = usual): Promise<string> {
  const [program, ...args] = command.split(" ");
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, env, maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`));
      else if (UNCLEAN.test(stderr)) reject(new Error(`${command} warned:\n${stderr}`));
      else resolve(stdout);
    });
  });
}

// A repository of the work tree as it is now, so that nothing here touches the real one or its build.
beforeAll(async () => {
  const files = (await run(".", "git ls-files --cached --others --exclude-standard")).trim().split("\n");
  for (const file of files.filter((path) => existsSync(path))) cpSync(file, join(repository, file));
  await run(repository, "git init --quiet");
  await run(repository, "git add --all");
  await run(repository, "git -c user.name=test -c user.email=test@example.com commit --quiet --message=snapshot");
});
afterAll(root.remove);

/** Each makes a project in an empty folder, in one of the two ways that the manual gives. */
const INSTALLS = {
  async "an npm pack tarball"(project: string) {
    // The build needs the packages of the lockfile, which this clone has. The other way installs them afresh.
    symlinkSync(join(process.cwd(), "node_modules"), join(repository, "node_modules"));
    const tarball = (await run(repository, "npm pack")).trim().split("\n").at(-1);
    await run(project, `npx --yes --package ${join(repository, tarball)} levelset init`);
  },
  async "a git URL"(project: string) {
    await run(project, `npm install --prefix . git+${pathToFileURL(repository)}`);
    await run(project, "npx --no levelset init");
  },
};

it.each(Object.entries(INSTALLS))(
  "from %s, init makes a project that installs with no warning, tests, runs and synthesizes",
  async (name, install) => {
    const project = join(root.path, name.replaceAll(" ", "-"));
    mkdirSync(project);
    await install(project);
    await run(project, "npm install");

    await run(project, "npm run typecheck");
    expect(await run(project, "npm test")).toMatch(/[1-9]\d* passed/);

    const bin = join(project, "node_modules/.bin/levelset");
    const dev = startProgram(bin, ["dev", "--port", "0"], { cwd: project, env: usual });
    onTestFinished(() => dev.stop());
    const url = await servedUrl(dev);
    expect(await run(project, `${bin} apply -f tenant.yaml --timeout 1m --server ${url}`)).toMatch(
      /tenant\/acme +Ready/,
    );
    const settings = JSON.parse(await run(project, `${bin} get cm/acme-settings -o json --server ${url}`));
    expect(settings.data).toEqual({ storage: "50Gi", seats: "25" });
    const script = `import { ConfigMap } from "levelset"; import { connect } from "levelset/client";
      console.log((await (await connect({ server: "${url}" })).kind(ConfigMap).get("acme-settings")).data.seats);`;
    writeFileSync(join(project, "read.mjs"), script);
    expect(await run(project, "node read.mjs")).toBe("25\n");
    expect((await fetch(`${url}/ui/app.js`)).status).toBe(200);
    await dev.stop("SIGINT");

    await run(project, "npx --no -- cdk synth --quiet --no-notices");
    const assets = readdirSync(join(project, "cdk.out")).filter((entry) => entry.startsWith("asset."));
    const bundles = assets
      .map((asset) => join(project, "cdk.out", asset))
      .map((folder) =>
        readdirSync(folder)
          .map((file) => readFileSync(join(folder, file), "utf8"))
          .join(),
      );
    expect(bundles.filter((bundle) => bundle.includes("PlanNotFound"))).toHaveLength(5);
  },
);

it("from the tarball, init --template tenant makes a project that passes its own test and synthesizes", async () => {
  // It needs the packages that the first test installed, so it borrows them.
  const [installed, project] = [join(root.path, "an-npm-pack-tarball"), join(root.path, "tenant")];
  await run(installed, `npx --no -- levelset init ${project} --template tenant`);
  const needs = (folder: string) => {
    const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    return Object.keys({ ...dependencies, ...devDependencies });
  };
  expect(needs(project)).toEqual(needs(installed));
  symlinkSync(join(installed, "node_modules"), join(project, "node_modules"));

  await run(project, "npm run typecheck");
  expect(await run(project, "npm test", withoutAws)).toMatch(/3 passed/);

  await run(project, "npx --no -- cdk synth --quiet --no-notices");
  const files = readdirSync(join(project, "cdk.out"), { recursive: true, encoding: "utf8" });
  expect(files).toContain("TenantAccount.template.json");
  const code = files
    .filter((file) => file.endsWith(".mjs"))
    .map((file) => readFileSync(join(project, "cdk.out", file), "utf8"));
  expect(code.filter((text) => text.includes("TenantBoundary"))).toHaveLength(5);
  expect(code.filter((text) => /aws-cdk-lib|jsii/.test(text))).toHaveLength(0);
});
