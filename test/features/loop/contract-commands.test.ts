import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { findRequiredCommands } from "../../../src/project/checks/required.js";
import { type Files, repository } from "./contract-repo.js";

const pkg = (scripts: Files, rest = {}): Files => ({ "package.json": JSON.stringify({ scripts, ...rest }) });

test("each set-up gets its own commands, and no placeholder, watcher or fixer", async (t) => {
  const cases: [Files, string[]][] = [
    [pkg({ test: 'echo "Error: no test specified" && exit 1' }), []],
    [pkg({ test: "npm run w", w: "jest --watch", "test:ci": "jest", lint: "eslint --fix ." }), ["npm run test:ci"]],
    [pkg({ test: "vitest", typecheck: "tsc" }), ["npm test -- --run", "npm run typecheck"]],
    [{ ...pkg({ test: "vitest run" }), "pnpm-lock.yaml": "" }, ["pnpm test"]],
    [pkg({ test: "jest --watchAll=false" }, { packageManager: "yarn@4.1.0" }), ["yarn test"]],
    [{ ...pkg({ test: "jest" }), "bun.lock": "" }, ["bun run test"]],
    [
      { "web/package.json": '{"scripts":{"test":"jest"}}', "api/go.mod": "", "api/main.go": "" },
      ["npm --prefix web test", "cd api && go test ./..."],
    ],
    [{ "pyproject.toml": "[project]" }, []],
    [{ "tests/test_a.py": "", "uv.lock": "" }, ["uv run python -m pytest"]],
    [{ "Cargo.toml": "", Makefile: "test := 1\n.PHONY: test\n" }, ["cargo test"]],
    [{ "test_a.py": "", Makefile: "test:\n\tPYTHONPATH=src pytest\n" }, ["make test"]],
  ];
  for (const [files, wanted] of cases) {
    const found = await findRequiredCommands(await (await repository(t)).commit(files));
    assert.deepEqual(
      found.map(({ command }) => command),
      wanted,
    );
  }
});

test("a definition changes with what the command runs, and with nothing else", async (t) => {
  const scripts = { test: "npm run -s unit && run-s 'e2e:*'", unit: "sh ci/run.sh", "e2e:a": "a", start: "b" };
  const make = "FLAGS = -q\ntest: unit\n\t$(MAKE) more\nunit:\n\trun $(FLAGS)\nmore:\n\tone\nclean:\n\trm x\n";
  const toml = "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n";
  const base = { ...pkg(scripts), "ci/run.sh": "a", Makefile: make, "pyproject.toml": toml, "test_a.py": "" };
  const { commit } = await repository(t);
  const before = await findRequiredCommands(await commit(base));
  const cases: [Files, string[]][] = [
    [pkg({ ...scripts, unit: "true" }), ["npm test"]],
    [pkg({ ...scripts, postunit: "x" }), ["npm test"]],
    [pkg({ ...scripts, "e2e:a": "true" }), ["npm test"]],
    [{ "ci/run.sh": "true" }, ["npm test"]],
    [{ Makefile: make.replace("-q", "-k none") }, ["make test"]],
    [{ Makefile: make.replace("one", "true") }, ["make test"]],
    [{ "pyproject.toml": toml.replace("-q", "--co") }, ["python3 -m pytest"]],
    [
      {
        ...pkg({ ...scripts, start: "c" }),
        Makefile: make.replace("rm x", "rm y"),
        "pyproject.toml": toml.replace("1", "2"),
      },
      [],
    ],
  ];
  for (const [files, wanted] of cases) {
    const after = await findRequiredCommands(await commit({ ...base, ...files }));
    const changed = after.filter(({ definition }, at) => definition !== before[at].definition);
    assert.deepEqual(
      changed.map(({ command }) => command),
      wanted,
    );
  }
});

test("a command for a project one folder down runs as written from the top", async (t) => {
  const { root, commit } = await repository(t);
  const tree = await commit({ "web/package.json": '{"scripts":{"test":"node t.js"}}', "web/t.js": "process.exit(7)" });
  const [{ command }] = await findRequiredCommands(tree);
  assert.equal(spawnSync(command, { cwd: root, shell: true }).status, 7);
});
