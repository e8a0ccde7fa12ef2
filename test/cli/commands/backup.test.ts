import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, it, onTestFinished } from "vitest";
import * as z from "zod";
import { createApi } from "../../../lib/api/app.js";
import { defineController, defineKind, isReady } from "../../../lib/index.js";
import { serve } from "../../../lib/testing/serve.js";
import { createTestPlane } from "../../../lib/testing/test-plane.js";
import { createWorld, Shop, Site, uidsOf } from "../../backup/world.js";
import { cli, scratch } from "../../support/cli.js";

/** A simulated plane behind a real port. */
async function served(plane) {
  const api = createApi(plane.plane, { plan: (request) => plane.plan(request) });
  const faults = { meet: (_request: Request): Response | undefined => undefined };
  const server = await serve({ fetch: async (request) => faults.meet(request) ?? api.fetch(request) });
  onTestFinished(() => server.close());
  const run = (command: string, stdin = "") => cli([...command.split(" "), "--server", server.url], { stdin });
  return { plane, run, faults, url: server.url };
}

/** A plane that holds a shop with one site and a site of its own, an empty plane, and a folder. */
async function setUp() {
  const { jobs, newPlane } = createWorld();
  const old = await served(await newPlane());
  await old.plane.apply(Shop, { metadata: { name: "acme" }, spec: { sites: ["eu"], size: 1 } });
  await old.plane.apply(Site, { metadata: { name: "solo" }, spec: { size: 1 } });
  await old.plane.advance(100);
  const { path, remove } = scratch();
  onTestFinished(remove);
  return { jobs, old, next: await served(await newPlane()), folder: path, file: join(path, "plane.jsonl.gz") };
}

const failure = (text: string) => ({ code: 1, stdout: "", stderr: expect.stringContaining(text) });

describe("levelset backup and restore", () => {
  it("move a plane, which says that it is paused until it is resumed", async () => {
    const { old, next, file, folder, jobs } = await setUp();
    expect(await old.run(`backup ${file}`)).toEqual({
      code: 0,
      stdout: `3 resources backed up to ${file}\n`,
      stderr: "",
    });
    expect([readdirSync(folder), statSync(file).mode & 0o777]).toEqual([["plane.jsonl.gz"], 0o600]);

    const { stdout } = await next.run(`restore ${file}`);
    expect(stdout).toMatch(/^3 resources restored, as of 2030-.*\nThe plane is paused/);
    expect(stdout).toContain(`levelset resume --all --server ${next.url}`);
    expect((await next.run(`restore ${file}`)).stdout).toContain("restored already");
    expect((await next.run("get sites")).stderr).toMatch(/^warning: the plane is paused.*levelset resume --all"\n$/);
    expect((await next.run("why site/solo")).stdout).toMatch(/Paused.*levelset resume --all --server/s);
    expect((await next.run("resume site/solo")).stderr).toContain("the plane is paused");
    expect((await next.run("plan --detailed-exitcode")).code).toBe(0);
    for (const words of ["resume", "resume site/solo --all"])
      expect(await next.run(words)).toEqual(failure("give either"));

    expect((await next.run("resume --all")).stdout).toBe("plane resumed\n");
    expect((await next.run("resume --all")).stdout).toContain("not paused");
    await next.plane.advance(100);
    expect((await next.run("get sites")).stderr).toBe("");
    expect([await uidsOf(next.plane, Site), jobs.started.length]).toEqual([await uidsOf(old.plane, Site), 8]);
  });

  it("never replace a good backup by a part of one or by an empty plane's, nor any other file", async () => {
    const { old, next, file, folder } = await setUp();
    await old.run(`backup ${file}`);
    const good = readFileSync(file);
    expect(await next.run(`backup ${file}`)).toEqual(
      failure('this plane is empty; to load the file into it, run "levelset restore"'),
    );
    let requests = 0;
    old.faults.meet = () => (++requests > 3 ? new Response("no", { status: 403 }) : undefined);
    expect(await old.run(`backup ${file}`)).toEqual(failure(`${file} was left as it was`));
    old.faults.meet = () => undefined;
    expect([readFileSync(file), readdirSync(folder)]).toEqual([good, ["plane.jsonl.gz"]]);

    const config = join(folder, "levelset.config.ts");
    writeFileSync(config, "export default {};");
    for (const name of [config, folder]) expect(await old.run(`backup ${name}`)).toEqual(failure("is not a backup"));
    for (const name of [join(folder, "no", "such"), `${folder}/new/`, "s3://bucket/plane.jsonl.gz"])
      expect(await old.run(`backup ${name}`)).toEqual(failure("a folder that exists on this machine"));
    expect(await old.run("backup -")).toEqual(failure("name a file"));

    requests = 0;
    old.faults.meet = () => (++requests === 3 ? new Response("", { status: 502 }) : undefined);
    expect((await old.run(`backup ${file}`)).code).toBe(0);
  });

  it("leave a backup that a later release made", async () => {
    const { old, file } = await setUp();
    await old.run(`backup ${file}`);
    const newer = gunzipSync(readFileSync(file)).toString().replace('"version":1', '"version":2');
    writeFileSync(file, newer);
    expect(await old.run(`backup ${file}`)).toEqual(failure("upgrade Levelset, or name another file"));
    expect(readFileSync(file, "utf8")).toBe(newer);
  });

  it("replace a backup only by one of the same plane, even if that has moved or has none of those resources left", async () => {
    const { old, next, file } = await setUp();
    await old.run(`backup ${file}`);
    const good = readFileSync(file);
    const other = await served(await createWorld({ seed: 7 }).newPlane());
    await other.plane.advance(1000);
    await other.plane.apply(Site, { metadata: { name: "solo" }, spec: { size: 1 } });
    expect(await other.run(`backup ${file}`)).toEqual(failure("a backup of another plane"));
    expect(readFileSync(file)).toEqual(good);

    await next.run(`restore ${file}`);
    expect((await next.run(`backup ${file}`)).code).toBe(0);

    await next.run("resume --all");
    await next.run("delete shop/acme site/solo");
    await next.plane.advance(300 + next.plane.plane.runtime.timing.tombstoneMs / 1000);
    await next.plane.apply(Shop, { metadata: { name: "later" }, spec: { sites: [], size: 1 } });
    expect((await next.run(`backup ${file}`)).stdout).toContain("1 resource backed up");
  });

  it("name a kind that the new plane does not serve, as does its plan until it is resumed", async () => {
    const { old, file } = await setUp();
    await old.run(`backup ${file}`);
    const shops = defineController(Shop, { plannable: true, reconcile: () => undefined });
    const next = await served(createTestPlane({ controllers: [shops] }));
    expect((await next.run(`restore ${file}`)).stderr).toMatch(
      /^warning: this plane does not serve Site.test.dev, of which the backup has 2 resources; [^\n]*\n$/,
    );
    const { code, stdout } = await next.run("plan --detailed-exitcode");
    expect([code, stdout]).toEqual([1, expect.stringMatching(/KindMissing.*solo/s)]);
    await next.run("resume --all");
    expect((await next.run("plan")).stdout).not.toContain("KindMissing");
  });

  it("leave a plane on which no command waits in vain, or seems to have taken effect", async () => {
    const { old, next, file } = await setUp();
    await old.run(`backup ${file}`);
    await next.run(`restore ${file}`);
    const edit = JSON.stringify({
      apiVersion: Site.apiVersion,
      kind: "Site",
      metadata: { name: "solo" },
      spec: { size: 2 },
    });
    const [applied, deleted] = await Promise.all([
      next.run("apply -f - --wait --force-conflicts", edit),
      next.run("delete site/acme-eu --wait"),
    ]);
    expect([applied.code, applied.stderr]).toEqual([1, expect.stringContaining("Ready yet: the plane is paused")]);
    expect([deleted.code, deleted.stderr]).toEqual([1, expect.stringContaining("gone yet: the plane is paused")]);
    for (const command of ["retry site/solo", "delete site/solo"])
      expect((await next.run(command)).stderr).toMatch(/^warning: the plane is paused[^\n]*\n$/);
    expect((await next.run(`restore ${file}`)).stdout).toContain("any edit that was made since then stands");
  });

  it("refuse a file that is cut, damaged, newer or foreign, before any request", async () => {
    const { old, next, file, folder } = await setUp();
    await old.run(`backup ${file}`);
    const packed = readFileSync(file);
    const text = gunzipSync(packed).toString();
    const lines = text.trimEnd().split("\n");
    const flipped = packed.map((byte, i) => (i === packed.length >> 1 ? byte ^ 1 : byte));
    const bad: [string | Uint8Array, string][] = [
      ...[packed.subarray(0, 20), packed.subarray(0, -1), flipped].map((bytes): [Uint8Array, string] => [
        bytes,
        "cut short or damaged",
      ]),
      [gzipSync(lines.slice(0, -1).join("\n")), "its last line is missing"],
      [lines.toSpliced(3, 1).join("\n"), "its checksum does not match"],
      [text.replace("solo", "sole"), "its checksum does not match"],
      [text + text, "comes after its end"],
      [`${lines[0]}\n${"x".repeat(5_000_000)}`, "line 2 is not a row"],
      [text.replace('"version":1', '"version":2'), "upgrade Levelset"],
      [(await old.run("get -o json")).stdout, "is not a Levelset backup"],
      ["", "is empty"],
      [gzipSync(packed), "compressed twice"],
      [gzipSync(`${"plane.jsonl.gz".padEnd(257, "\0")}ustar`), "is an archive"],
    ];
    let requests = 0;
    next.faults.meet = () => void requests++;
    for (const [content, why] of bad) {
      writeFileSync(file, content);
      expect(await next.run(`restore ${file}`)).toEqual(failure(why));
    }
    for (const name of [folder, `${file}.missing`])
      expect(await next.run(`restore ${name}`)).toEqual(failure("cannot read"));
    expect(requests).toBe(0);

    writeFileSync(file, text);
    expect((await next.run(`restore ${file}`)).code, "one that was unpacked is whole").toBe(0);
  });
});

describe("an exported manifest", () => {
  it("that had targets, or whose child had, is refused by another plane unless it is taken as new", async () => {
    const { old, next, jobs } = await setUp();
    const exported = (await old.run("get -o yaml")).stdout;
    for (const command of ["apply -f -", "apply -f - --dry-run", "plan -f -"]) {
      const { code, stderr } = await next.run(command, exported);
      expect([code, stderr.match(/"levelset restore", or add --as-new/g)?.length]).toEqual([1, 2]);
    }
    expect(await next.plane.list(Shop)).toEqual([]);

    expect(await next.run("apply -f - --as-new", exported)).toEqual({
      code: 0,
      stdout: "shop/acme created\nsite/solo created\n",
      stderr: "site/acme-eu skipped: an exported child is left to its owner, shop/acme\n",
    });
    await next.plane.advance(100);
    expect([(await next.plane.list(Site)).filter(isReady).length, jobs.started.length]).toEqual([2, 16]);
    expect((await next.run("apply -f -", exported)).code, "the name is held, but not the uid").toBe(1);
    expect((await old.run("apply -f -", exported)).code).toBe(0);
  });

  it("is refused without its children in the input, if they or theirs had targets", async () => {
    const Mall = defineKind({ group: "test.dev", version: "v1", kind: "Mall", spec: z.object({ open: z.boolean() }) });
    const malls = defineController(Mall, {
      uses: [Shop],
      async reconcile({ spec }, ctx) {
        await ctx.apply(Shop, { metadata: { name: "acme" }, spec: { sites: spec.open ? ["eu"] : [], size: 1 } });
      },
    });
    const { newPlane } = createWorld({ controllers: [malls] });
    const [next, old] = [await served(await newPlane()), await served(await newPlane())];
    const exportWhen = async (open: boolean) => {
      await old.plane.apply(Mall, { metadata: { name: "west" }, spec: { open } });
      await old.plane.advance(100);
      return (await old.run("get mall west -o json")).stdout;
    };

    const body = await exportWhen(true);
    expect(await next.run("apply -f -", body)).toEqual(failure("add --as-new"));
    const headers = { "content-type": "application/json" };
    const reply = await fetch(`${next.url}/apis/test.dev/v1/namespaces/default/malls`, {
      method: "POST",
      body,
      headers,
    });
    expect(await reply.json()).toMatchObject({ code: 409, reason: "Exported" });
    expect((await next.run("apply -f -", await exportWhen(false))).stdout).toBe("mall/west created\n");
  });

  it("is refused in the same way when kubectl sends it", async () => {
    const { old, next } = await setUp();
    const sites = `${next.url}/apis/test.dev/v1/namespaces/default/sites`;
    for (const [name, why] of [
      ["solo", "leave out metadata.uid"],
      ["acme-eu", 'left to its owner, Shop "acme"'],
    ]) {
      const body = JSON.stringify(await old.plane.get(Site, name));
      for (const [method, url, type] of [
        ["POST", sites, "application/json"],
        ["PATCH", `${sites}/${name}?fieldManager=kubectl`, "application/apply-patch+yaml"],
      ]) {
        const reply = await (await fetch(url, { method, body, headers: { "content-type": type } })).json();
        expect(reply).toMatchObject({ code: 409, reason: "Exported", message: expect.stringContaining(why) });
      }
    }
    expect(await next.plane.list(Site)).toEqual([]);
  });
});
