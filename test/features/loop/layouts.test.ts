import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, type TestContext, test } from "node:test";
import { scratch } from "../../support/scratch.js";
import { git } from "../state/project.js";
import { crate, FAILURE, type Files, goModule, jsPackage, LAYOUTS, manifest } from "./layouts.js";
import { sessionIn, TASK } from "./repo.js";

const MODULES = ["pytest", "django"];
const IGNORED = "target\nCargo.lock\nnode_modules\n__pycache__\n.venv\n.tox\n.nox\n.nx\n.turbo\n.pdm*\n";
const imports = (python: string, name: string) => spawnSync(python, ["-c", `import ${name}`]).status === 0;

// The system's packages are for the system's Python, which a version manager may hide.
if (imports("/usr/bin/python3", "pytest")) {
  // It is removed when the process exits.
  const bin = scratch({ after() {} });
  symlinkSync("/usr/bin/python3", join(bin, "python3"));
  process.env.PATH = `${bin}${delimiter}${process.env.PATH}`;
}
// No runner may use the network or leave a daemon behind.
Object.assign(process.env, {
  CARGO_NET_OFFLINE: "true",
  DO_NOT_TRACK: "1",
  GOFLAGS: "-vet=off",
  GOPROXY: "off",
  npm_config_update_notifier: "false",
  NX_DAEMON: "false",
  NX_ISOLATE_PLUGINS: "false",
  NX_NO_CLOUD: "true",
  PDM_CHECK_UPDATE: "false",
  PYTHONDONTWRITEBYTECODE: "1",
  TURBO_NO_UPDATE_NOTIFIER: "1",
  TURBO_TELEMETRY_DISABLED: "1",
  UV_NO_SYNC: "1",
  UV_OFFLINE: "1",
  VIRTUALENV_NO_PERIODIC_UPDATE: "1",
  VIRTUALENV_NO_SEED: "1",
  YARN_DISABLE_SELF_UPDATE_CHECK: "true",
});

function resolvePath(program: string): string | undefined {
  return process.env.PATH.split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));
}

function skipWithout(needs: string[]) {
  const missing = needs.find((name) => !(MODULES.includes(name) ? imports("python3", name) : resolvePath(name)));
  return { skip: missing !== undefined && `${missing} is not installed` };
}

/** Stands in for the project's own install, which would need the network. */
function install(directory: string, program: string): void {
  if (["uv", "poetry", "pdm", "pipenv"].includes(program))
    execFileSync("python3", ["-m", "venv", "--system-site-packages", "--without-pip", join(directory, ".venv")]);
  if (!["turbo", "nx"].includes(program)) return;
  const executable = realpathSync(resolvePath(program));
  mkdirSync(join(directory, "node_modules/.bin"), { recursive: true });
  symlinkSync(executable, join(directory, "node_modules/.bin", program));
  symlinkSync(join(executable, "../.."), join(directory, "node_modules", program));
}

/** A loop whose task names the files that the test will edit. */
async function loopIn(t: TestContext, files: Files, edited: string[]) {
  const directory = scratch(t);
  git(directory, "init", "-q");
  const session = await sessionIn(directory, { binding: true });
  session.write({ ".gitignore": IGNORED, ...files });
  git(directory, "add", "-A");
  git(directory, "commit", "-qm", "Begin");
  await session.start();
  const { requiredCommands } = await session.start({
    task: `${TASK}\nEdit ${edited.map((path) => `\`${path}\``).join(" and ")}`,
  });
  return { ...session, requiredCommands };
}

describe("sound work passes, and a failing member blocks", { concurrency: 2 }, () => {
  for (const { name, needs, files, source, commands } of LAYOUTS)
    test(name, skipWithout(needs), async (t) => {
      const loop = await loopIn(t, files, [source]);
      install(loop.directory, needs[0]);
      loop.write({ [source]: `${files[source]}\n` });
      const sound = await loop.verify();
      assert.deepEqual((await loop.evaluate()).findings, [], JSON.stringify(sound.runs));

      loop.write({ [source]: files[source].replace("value = 1", "value = 2") });
      const { runs } = await loop.verify();
      assert.equal((await loop.finalize()).finalState, "blocked");
      assert.match(runs.map((run) => (run.passed ? "" : run.stdout + run.stderr)).join(), FAILURE);
      assert.deepEqual(loop.requiredCommands, commands);
    });
});

describe("a change that nothing tests is a partial success, with the cause and the way out", () => {
  const app = jsPackage("", "app");
  const untested = { ...jsPackage("packages/b", "b"), "packages/b/package.json": "{}" };
  const cases: [name: string, files: Files, change: Files, message: RegExp][] = [
    ["no command at all", { "a.sh": "" }, { "a.sh": "true\n" }, /No test was run.*Add a `test` script/],
    ["only a linter", { "package.json": '{"scripts":{"lint":"true"}}' }, { "a.css": "" }, /No test was run/],
    ["only a watcher", manifest("a", "jest --watch"), { "a.js": "" }, /no `test` script that runs once.*Add one/],
    ["a script that hides failure", manifest("a", "node a.js || true"), { "a.js": "" }, /hides.*remove/],
    [
      "a member with tests and no script",
      { ...app, ...untested },
      { "packages/b/value.js": "exports.value = 2;" },
      /packages\/b\/package.json has no `test` script/,
    ],
    [
      "a Python project with no tests",
      { ...app, "api/pyproject.toml": "[project]" },
      { "api/a.py": "" },
      /Add a test_\*\.py/,
    ],
    [
      "a crate that its workspace does not list",
      { "Cargo.toml": "[workspace]", ...crate("b", "b") },
      { "b/src/more.rs": "" },
      /Add it to `members` or `exclude`/,
    ],
    [
      "an example project",
      { ...app, ...goModule("examples/b", "b") },
      { "examples/b/more.go": "package b\n" },
      /Run `cd examples\/b && go test .\/...` yourself/,
    ],
    [
      "a package added during the loop",
      app,
      jsPackage("web", "web"),
      /`npm --prefix web test` is new.*Call start_loop again/,
    ],
    [
      "a language with no known runner",
      { ...app, "src/test/ATest.java": "" },
      { "src/A.java": "" },
      /no runner is known for the .java tests.*Makefile/,
    ],
  ];
  for (const [name, files, change, message] of cases)
    test(name, async (t) => {
      const loop = await loopIn(t, files, Object.keys(change));
      loop.write(change);
      for (const command of loop.requiredCommands) await loop.observe(command, 0);
      const { finalState, nextAction } = await loop.finalize();
      assert.equal(finalState, "partial_success", nextAction.reason);
      assert.match(nextAction.reason, message);
    });
});

test("fixtures, vendored code and untouched examples neither add a command nor spoil a success", async (t) => {
  const files = {
    ...jsPackage("", "app"),
    ...jsPackage("test/fixtures/a", "a"),
    ...goModule("vendor/b", "b"),
    ...crate("examples/c", "c"),
  };
  const loop = await loopIn(t, files, ["value.js", "test/fixtures/a/value.js"]);
  loop.write({ "value.js": "exports.value = 2 - 1;\n", "test/fixtures/a/value.js": "exports.value = 3;\n" });
  await loop.verify();
  assert.deepEqual([loop.requiredCommands, (await loop.finalize()).finalState], [["npm test"], "success"]);
});

test("tests that the loop adds are required from the next start or verification on", async (t) => {
  const [web, api] = [jsPackage("web", "web"), jsPackage("api", "api")];
  const loop = await loopIn(t, {}, Object.keys({ ...web, ...api }));
  loop.write(web);
  assert.deepEqual((await loop.start()).requiredCommands, ["npm --prefix web test"]);
  loop.write({ ...api, "api/value.js": "exports.value = 2;\n" });
  await loop.verify();
  const { finalState, missingEvidence } = await loop.finalize();
  assert.deepEqual([finalState, missingEvidence], ["blocked", ["npm --prefix api test"]]);
});

test("a member that is moved is tested in its new folder, and the loop can finish", async (t) => {
  const [before, after] = [goModule("old", "b"), goModule("new", "b")];
  const loop = await loopIn(t, { ...goModule("", "a"), ...before }, Object.keys({ ...before, ...after }));
  loop.git("mv", "old", "new");
  assert.match((await loop.evaluate()).nextAction.reason, /`cd old && go test .\/...` is gone.*call start_loop/);
  const { requiredCommands } = await loop.start();
  assert.deepEqual(requiredCommands, ["go test ./...", "cd new && go test ./..."]);
  for (const command of requiredCommands) await loop.observe(command, 0);
  assert.equal((await loop.finalize()).finalState, "success");
});
