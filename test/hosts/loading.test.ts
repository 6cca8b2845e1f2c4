/** What a hook, `list`, `send` and a plugin's start load and build. The benchmark shows what that costs. */
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { join as joinMesh } from "opencode-peermesh/client";
import picomatch from "picomatch";
import { CLI, homeEnv, launch, ROOT } from "../support/cli.js";
import { STEP_EVENT } from "../support/hook-event.js";
import { mcp } from "../support/mcp.js";
import { scratch } from "../support/scratch.js";

const START = `${ROOT}test/bench/start-process.mjs`;
const MESH_PACKAGES = ["fastest-levenshtein", "msgpackr", "nanoid", "zod"];

/** The files that a bundled file was made from. Any other file stands for itself. */
function listSources(file: string): string[] {
  if (!existsSync(`${file}.map`)) return [file];
  return JSON.parse(readFileSync(`${file}.map`, "utf8")).sources.map((source) => resolve(file, "..", source));
}

async function trace(env, args: string[], input?: string) {
  const log = join(env.HOME, "loaded");
  const command = [process.execPath, "--import", `${ROOT}test/support/module-log.mjs`, ...args];
  const { code, stdout, stderr } = await launch(command, { ...env, MODULE_LOG: log }, { input }).done;
  assert.deepEqual([code, stderr], [0, ""]);
  const lines = readFileSync(log, "utf8").trim().split("\n");
  const files = lines.flatMap((url) =>
    url.startsWith("file:") && url !== `file://${START}` ? fileURLToPath(url) : [],
  );
  const sources = files.flatMap(listSources).map((file) => relative(ROOT, file));
  const packages = sources.flatMap((file) => /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? []);
  return {
    stdout,
    counts: {
      files: files.length,
      kilobytes: files.reduce((sum, file) => sum + readFileSync(file).length / 1000, 0),
      schemas: lines.filter((line) => line === "schema").length,
    },
    packages: [...new Set(packages)].sort(),
    /** Our sources that match the first pattern, and none of the others. */
    find: (pattern: string, ...except: string[]) =>
      sources.filter((file) =>
        picomatch.isMatch(file, `src/${pattern}`, { ignore: except.map((one) => `src/${one}.ts`) }),
      ),
  };
}

function assertAtMost(t: TestContext, counts: Record<string, number>, limits: Record<string, number>): void {
  t.diagnostic(JSON.stringify(counts));
  for (const [what, limit] of Object.entries(limits))
    assert.ok(counts[what] <= limit, `${counts[what]} ${what}, and the limit is ${limit}`);
}

async function createScene(t: TestContext) {
  const env = homeEnv(scratch(t));
  const peer = await joinMesh({ storageDir: env.PEERMESH_DIR, name: "ann", onMessage() {} });
  t.after(() => peer.close());
  return env;
}

for (const hasServer of [true, false]) {
  test(`a hook ${hasServer ? "with no mail" : "that finds no server"} loads one small file and no package`, async (t) => {
    const env = await createScene(t);
    if (hasServer) await mcp(t, env);
    const loaded = await trace(env, [CLI, "hook"], JSON.stringify({ ...STEP_EVENT, cwd: env.HOME }));
    assert.deepEqual([loaded.stdout, loaded.packages], ["", []]);
    assertAtMost(t, loaded.counts, { files: 1, kilobytes: 16, schemas: 0 });
  });
}

test("list loads no NATS, no host, no journal and no text widths", async (t) => {
  const loaded = await trace(await createScene(t), [CLI, "list"]);
  assert.match(loaded.stdout, /^ann /);
  assert.deepEqual(loaded.packages, ["commander", ...MESH_PACKAGES]);
  assert.deepEqual(loaded.find("hosts/{opencode,agents}/**"), []);
  assert.deepEqual(loaded.find("storage/journal*.ts"), []);
  const notes = ["features/{monitor,state/todos}/*", "features/reservations/store"];
  assert.deepEqual(loaded.find("features/*/**", "features/*/index", ...notes), []);
  assertAtMost(t, loaded.counts, { files: 12, kilobytes: 440, schemas: 150 });
});

test("send loads no NATS, no host and no other feature", async (t) => {
  const loaded = await trace(await createScene(t), [CLI, "send", "ann", "Hello"]);
  assert.match(loaded.stdout, /^delivered/);
  assert.deepEqual(loaded.packages, ["commander", ...MESH_PACKAGES]);
  assert.deepEqual(loaded.find("hosts/{opencode,agents}/**"), []);
  assert.deepEqual(loaded.find("features/*/**", "features/*/index", "features/messaging/*"), []);
  assertAtMost(t, loaded.counts, { files: 13, kilobytes: 530, schemas: 260 });
});

test("a plugin's start loads no NATS, and of a feature only its tools, commands and hooks", async (t) => {
  const env = homeEnv(scratch(t));
  mkdirSync(join(env.PEERMESH_DIR, "registry"), { recursive: true });
  const loaded = await trace(env, [START, "plugin", env.HOME, env.PEERMESH_DIR]);
  assert.deepEqual(loaded.packages, MESH_PACKAGES);
  assert.deepEqual(loaded.find("hosts/{cli,mcp,agents/drivers}/**"), []);
  const offers = "features/**/{index,tools,define-tool,hooks,command,commands,requests}";
  const texts = "features/{messaging/{text,files,inbox},landing/result,plan/planner}";
  // The supervisor of workers must see every event from the first on.
  const supervisor =
    "features/workers/{supervisor,own-worktree,life,lives,shared,aftermath,report,report-code,limits,turn,places,reloads,revival,stops,waits}";
  assert.deepEqual(loaded.find("features/**", offers, texts, supervisor), []);
  assertAtMost(t, loaded.counts, { files: 14, kilobytes: 650, schemas: 160 });
});
