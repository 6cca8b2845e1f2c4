import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { scratch } from "./support/scratch.js";

const repo = fileURLToPath(new URL("..", import.meta.url));
const LAYERS = ["hosts", "tools", "team loop jobs skills", "mesh state", "transport registry", "storage", "mailbox"];

/** Lints files that each import one thing, under the project's own configuration. Gives those that break `rule`. */
function offenders(t: TestContext, rule: string, imports: Record<string, string>): string[] {
  const root = scratch(t);
  for (const name of ["biome.json", ".gitignore", "package.json"]) copyFileSync(join(repo, name), join(root, name));
  for (const [file, source] of Object.entries(imports)) {
    const path = join(root, "src", file);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `import * as other from "${source}";\n\nexport const use = () => other;\n`);
  }
  const args = ["lint", "--reporter=github", "--max-diagnostics=none", "src"];
  const run = spawnSync(join(repo, "node_modules/.bin/biome"), args, { cwd: root, encoding: "utf8" });
  const found = [...run.stdout.matchAll(new RegExp(`^::error title=\\S*${rule},file=\\S*?src/([^,]+)`, "gm"))];
  assert.equal(run.status, found.length > 0 ? 1 : 0, run.stdout + run.stderr);
  return found.map((match) => match[1]).sort();
}

test("an import fails the lint exactly when it points up the layers", (t) => {
  const folders = LAYERS.flatMap((row, depth) => row.split(" ").map((name) => ({ name, depth })));
  const imports = { "server.ts": "./hosts/x.js", "mailbox/fine.ts": "./state.js" };
  const upward = [];
  for (const from of folders) {
    imports[`${from.name}/entry.ts`] = "../client.js";
    upward.push(`${from.name}/entry.ts`);
    for (const to of folders) {
      const files = [`${from.name}/${to.name}.ts`, `${from.name}/deep/${to.name}.ts`];
      imports[files[0]] = `../${to.name}/x.js`;
      imports[files[1]] = `../../${to.name}/deep/x.js`;
      if (to.depth < from.depth) upward.push(...files);
    }
  }
  assert.deepEqual(offenders(t, "noRestrictedImports", imports), upward.sort());
});

test("a cycle fails the lint", (t) => {
  const imports = { "mesh/a.ts": "./b.js", "mesh/b.ts": "./a.js", "mesh/c.ts": "./a.js" };
  assert.deepEqual(offenders(t, "noImportCycles", imports), ["mesh/a.ts", "mesh/b.ts"]);
});

test("a package outside its own layer, or I/O in the mailbox rules, fails the lint", (t) => {
  const allowed = {
    "storage/a.ts": "proper-lockfile",
    "transport/codec.ts": "msgpackr/index-no-eval",
    "hosts/opencode1/a.ts": "@opencode-ai/plugin",
    "server.ts": "@opencode-ai/plugin/tool",
    "mailbox/a.ts": "zod",
    "mailbox/b.ts": "node:buffer",
  };
  const stray = {
    "mesh/a.ts": "proper-lockfile",
    "cli.ts": "proper-lockfile",
    "elsewhere/a.ts": "proper-lockfile",
    "transport/link.ts": "msgpackr/index-no-eval",
    "storage/b.ts": "msgpackr",
    "tools/a.ts": "@opencode-ai/plugin",
    "tools/b.ts": "@opencode/plugin/tui",
    "mailbox/c.ts": "node:fs/promises",
    "mailbox/d.ts": "node:net",
  };
  assert.deepEqual(offenders(t, "noRestrictedImports", { ...allowed, ...stray }), Object.keys(stray).sort());
});
