/** scripts/fetch.mjs and the real npm, in a copy of scripts/ that pins a small program in a local registry. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { homeEnv, launch, ROOT } from "./support/cli.js";
import { scratch, until } from "./support/scratch.js";

const readJson = (file: string) => JSON.parse(readFileSync(join(ROOT, file), "utf8"));
const PINS = readJson("scripts/programs.json");
const PROGRAM = randomBytes(3_000_000);

function pack(folder: string, program: Buffer) {
  mkdirSync(join(folder, "package"), { recursive: true });
  writeFileSync(join(folder, "package/package.json"), '{ "name": "tool", "version": "1.0.0" }');
  writeFileSync(join(folder, "package/tool"), program);
  return execFileSync("tar", ["czf", "-", "package"], { cwd: folder, maxBuffer: 2 * program.length });
}

async function setUp(t) {
  const home = scratch(t);
  const tarball = pack(home, PROGRAM);
  const registry = { tarball, downloads: 0, send: (response: ServerResponse): unknown => response.end(tarball) };
  const server = createServer((request, response) => {
    const dist = { tarball: `http://${request.headers.host}/tool.tgz` };
    const versions = { "1.0.0": { name: "tool", version: "1.0.0", dist } };
    if (request.url !== "/tool.tgz") return response.end(JSON.stringify({ name: "tool", versions }));
    registry.downloads++;
    registry.send(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  writeFileSync(join(home, ".npmrc"), `registry=${url}\nfetch-retries=0\nupdate-notifier=false\n`);

  const integrity = `sha512-${createHash("sha512").update(tarball).digest("base64")}`;
  const pin = { name: "tool", size: tarball.length, unpackedSize: PROGRAM.length, integrity };
  const packages = Object.fromEntries(Object.keys(PINS.opencode1.packages).map((platform) => [platform, pin]));
  cpSync(join(ROOT, "scripts"), join(home, "scripts"), { recursive: true });
  const pins = { tool: { title: "Tool", version: "1.0.0", file: "tool", packages } };
  writeFileSync(join(home, "scripts/programs.json"), JSON.stringify(pins));

  const fetch = (name = "tool") => launch([process.execPath, "scripts/fetch.mjs", name], homeEnv(home));
  /** Gives a run that has shown its progress and waits for the last 40% of the download. */
  async function fetchPart() {
    const cut = Math.round(tarball.length * 0.6);
    const asked = new Promise<ServerResponse>((resolve) => {
      registry.send = resolve;
    });
    const run = fetch();
    const response = await asked;
    response.writeHead(200, { "content-length": tarball.length }).write(tarball.subarray(0, cut));
    await until(() => /\b[56]\d% after/.test(run.output.stderr), "a line of progress");
    return { ...run, response, rest: tarball.subarray(cut) };
  }
  return { home, registry, fetch, fetchPart, cache: join(home, "node_modules/.cache/programs") };
}

test("a download gives its name and size, shows progress, and happens once", async (t) => {
  const { registry, fetch, fetchPart, cache } = await setUp(t);
  const { response, rest, done } = await fetchPart();
  response.end(rest);
  const { code, stderr } = await done;
  assert.equal(code, 0, stderr);
  assert.match(stderr, /^Downloading Tool 1\.0\.0 \(npm package tool\): 3 MB, 3 MB on disk\.\n[^\r]* {2}100% after/);
  assert.deepEqual(readdirSync(cache), ["tool@1.0.0"]);
  assert.ok(readFileSync(join(cache, "tool@1.0.0/tool")).equals(PROGRAM));
  assert.equal(statSync(join(cache, "tool@1.0.0/tool")).mode & 0o111, 0o111);
  assert.deepEqual(await fetch().done, { code: 0, stdout: "", stderr: "" });
  assert.equal(registry.downloads, 1);
});

test("an interrupted download leaves nothing, and the next run completes it", async (t) => {
  const { registry, fetch, fetchPart, cache } = await setUp(t);
  const { child, done } = await fetchPart();
  child.kill("SIGINT");
  const { code, stderr } = await done;
  assert.equal(code, 130);
  assert.match(stderr, /The download of Tool 1\.0\.0 was interrupted/);
  assert.deepEqual(readdirSync(cache), []);
  registry.send = (response) => response.end(registry.tarball);
  assert.equal((await fetch().done).code, 0);
  assert.deepEqual(readdirSync(cache), ["tool@1.0.0"]);
});

test("a download that breaks off fails and leaves nothing", async (t) => {
  const { registry, fetchPart, cache } = await setUp(t);
  const { response, done } = await fetchPart();
  registry.send = (retry) => retry.destroy();
  response.destroy();
  const { code, stderr } = await done;
  assert.equal(code, 1);
  assert.match(stderr, /ECONNRESET.*The download of Tool 1\.0\.0 failed/s);
  assert.deepEqual(readdirSync(cache), []);
});

test("a package that differs from the pinned one is refused", async (t) => {
  const { home, registry, fetch, cache } = await setUp(t);
  const other = pack(home, randomBytes(1_000));
  registry.send = (response) => response.end(other);
  const { code, stderr } = await fetch().done;
  assert.equal(code, 1);
  assert.match(stderr, /EINTEGRITY.*The download of Tool 1\.0\.0 failed/s);
  assert.deepEqual(readdirSync(cache), []);
});

test("an unknown program is refused with the known names", async (t) => {
  const { code, stderr } = await (await setUp(t)).fetch("toll").done;
  assert.deepEqual([code, stderr], [1, 'There is no program "toll". Choose from tool.\n']);
});

test("npm install fetches no OpenCode and no linter", () => {
  const paths = Object.keys(readJson("package-lock.json").packages);
  const large = paths.filter((path) => /node_modules\/(opencode-|@opencode\/cli|@biomejs\/)/.test(path));
  assert.deepEqual(large, []);
});
