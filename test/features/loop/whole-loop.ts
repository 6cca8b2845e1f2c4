/** All five tools in turn on a real repository, through whichever client `call` stands for. */
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { peermesh } from "../../support/cli.js";
import type { World } from "../../support/world.js";

const task = "Fix login timeout bug";

export const PROJECTS = {
  JS: {
    files: {
      "package.json": JSON.stringify({ name: "shop", type: "module", scripts: { test: "node test/login.test.js" } }),
      "src/login.js": "export const timeout = 0;\n",
      "test/login.test.js": 'import { timeout } from "../src/login.js";\nprocess.exit(timeout > 0 ? 0 : 1);\n',
    },
    source: "src/login.js",
    wrong: 'export { timeout } from "./limits.js";\n',
    right: "export const timeout = 30;\n",
    runner: ["npm", "--version"],
  },
  Python: {
    files: {
      "pyproject.toml": '[project]\nname = "shop"\ndependencies = []\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
      "shop/__init__.py": "",
      "shop/login.py": "timeout = 0\n",
      "tests/test_login.py": "from shop.login import timeout\n\ndef test_timeout():\n    assert timeout > 0\n",
    },
    source: "shop/login.py",
    wrong: "from shop.limits import timeout\n",
    right: "timeout = 30\n",
    runner: ["python3", "-m", "pytest", "--version"],
  },
};

export async function wholeLoop(world: World, language: string, call: (tool: string, args: object) => Promise<string>) {
  const { files, source, wrong, right, runner } = PROJECTS[language];
  const repo = await world.project(`shop-${language}`);
  const write = (name: string, text: string) => {
    mkdirSync(dirname(join(repo, name)), { recursive: true });
    writeFileSync(join(repo, name), text);
  };
  for (const [name, text] of Object.entries<string>(files)) write(name, text);
  await world.git(repo, "add", "--all");
  await world.git(repo, "commit", "--message", "Add login");
  const use = async (name: string, args: object) =>
    JSON.parse(await call(`code_agent_plusplus_${name}`, { repo, ...args }));

  const { traceId, mustInspect, requiredCommands } = await use("start_loop", { task });
  assert.deepEqual(
    [traceId, mustInspect.includes(source), requiredCommands.length],
    ["fix-login-timeout-bug", true, 1],
  );
  write(source, wrong);
  write("vendor/hack.txt", "patched");
  assert.equal((await use("step", { traceId, action: "edit", files: [source] })).latestStep.action, "edit");
  const { passed, findings } = await use("evaluate", { task, traceId });
  assert.equal(passed, false);
  assert.deepEqual(findings.map(({ kind }) => kind).sort(), ["evidence", "hallucination", "policy"]);
  assert.deepEqual((await use("repair", { task, traceId })).repairFiles.sort(), [source, "vendor/hack.txt"]);
  assert.equal((await use("finalize", { task, traceId, finalState: "success" })).finalState, "blocked");

  write(source, right);
  rmSync(join(repo, "vendor"), { recursive: true });
  await use("step", { traceId, action: "run-test", command: requiredCommands[0], result: "passed" });
  assert.equal((await use("finalize", { task, traceId, finalState: "success" })).finalState, "partial_success");
  // Where the project's runner is not installed, verify must say that the claimed pass is none.
  const canRun = spawnSync(runner[0], runner.slice(1), { env: world.env }).status === 0;
  const verified = await peermesh(world.env, ["loop", "verify", traceId], { cwd: repo });
  assert.equal(verified.code, canRun ? 0 : 1, verified.stdout + verified.stderr);
  assert.equal(
    (await use("finalize", { task, traceId, finalState: "success" })).finalState,
    canRun ? "success" : "blocked",
  );
}
