/** Repositories in the usual layouts. In each, the tests of one member pass only while its `value` is 1. */
export type Files = Record<string, string>;

export interface Layout {
  name: string;
  /** The programs that it runs. */
  needs: string[];
  files: Files;
  /** The member's source file. */
  source: string;
  commands: string[];
}

/** What a failing member prints. */
export const FAILURE = /wrong value 2/;

const under = (folder: string, files: Files): Files =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [folder ? `${folder}/${path}` : path, text]));

export const crate = (folder: string, name: string, more = ""): Files =>
  under(folder, {
    "Cargo.toml": `[package]\nname = "${name}"\nversion = "0.1.0"\n[lib]\ndoctest = false\n${more}`,
    "src/lib.rs": '#[test]\nfn is_one() {\n  let value = 1;\n  assert!(value == 1, "wrong value {}", value);\n}\n',
  });

export const goModule = (folder: string, name: string): Files =>
  under(folder, {
    "go.mod": `module example.com/${name}\n\ngo 1.18\n`,
    "value.go": `package ${name}\n\nvar value = 1\n`,
    "value_test.go": `package ${name}\n\nimport "testing"\n\nfunc TestValue(t *testing.T) {\n\tif value != 1 {\n\t\tt.Fatal("wrong value", value)\n\t}\n}\n`,
  });

export const manifest = (name: string, test?: string, more = {}): Files => ({
  "package.json": JSON.stringify({ name, version: "1.0.0", private: true, scripts: { test }, ...more }),
});

export const jsPackage = (folder: string, name: string, more = {}): Files =>
  under(folder, {
    ...manifest(name, "node value.test.js", more),
    "value.js": "exports.value = 1;\n",
    "value.test.js":
      'const { value } = require("./value.js");\nif (value !== 1) throw new Error("wrong value " + value);\n',
  });

const PYTEST = 'from value import value\n\ndef test_value():\n    assert value == 1, f"wrong value {value}"\n';
const UNITTEST =
  'import unittest\nfrom value import value\n\nclass Value(unittest.TestCase):\n    def test_value(self):\n        self.assertEqual(value, 1, f"wrong value {value}")\n';
const python = (folder: string, more: Files = {}, test = PYTEST): Files =>
  under(folder, { "value.py": "value = 1\n", "tests/test_value.py": test, ...more });
const project = (name: string, more = ""): Files => ({
  "pyproject.toml": `[project]\nname = "${name}"\nversion = "1"\nrequires-python = ">=3.8"\n${more}`,
});

function layout(name: string, needs: string, source: string, commands: string[], ...files: Files[]): Layout {
  return { name, needs: needs.split(" "), source, commands, files: Object.assign({}, ...files) };
}

const WORKSPACE = '[workspace]\nmembers = ["crates/*"]\n';
const CRATE = "crates/b/src/lib.rs";
const ALL = "cargo test --workspace";
const b = crate("crates/b", "b");
const rootPackage = { ...crate("", "a", WORKSPACE), ...b };

const RUST = [
  layout("Cargo: a root package with members", "cargo", CRATE, [ALL], rootPackage),
  layout("Cargo: a virtual workspace", "cargo", CRATE, ["cargo test"], b, { "Cargo.toml": WORKSPACE }),
  layout("Cargo: default-members", "cargo", CRATE, [ALL], b, crate("crates/a", "a"), {
    "Cargo.toml": `${WORKSPACE}default-members = ["crates/a"]\n`,
  }),
  layout(
    "Cargo: a path dependency as a member",
    "cargo",
    CRATE,
    [ALL],
    b,
    crate("", "a", '[workspace]\n[dependencies]\nb = { path = "crates/b" }\n'),
  ),
  layout(
    "Cargo: an excluded crate",
    "cargo",
    CRATE,
    [ALL, "cargo test --manifest-path crates/b/Cargo.toml"],
    b,
    crate("", "a", '[workspace]\nexclude = ["crates"]\n'),
  ),
  layout(
    "Cargo: a workspace in a folder",
    "cargo",
    `src/my rust/${CRATE}`,
    [`${ALL} --manifest-path 'src/my rust/Cargo.toml'`],
    under("src/my rust", rootPackage),
  ),
];

const GO_TEST = "go test ./...";
const GO_SOURCE = "libs/b/value.go";
const NESTED = `cd libs/b && ${GO_TEST}`;
const modules = { ...goModule("", "a"), ...goModule("libs/b", "b") };

const GO = [
  layout("Go: a nested module", "go", GO_SOURCE, [GO_TEST, NESTED], modules),
  layout("Go: go.work", "go", GO_SOURCE, [`cd a && ${GO_TEST}`, NESTED], goModule("a", "a"), goModule("libs/b", "b"), {
    "go.work": "go 1.18\n\nuse (\n\t./a\n\t./libs/b // the library\n)\n",
  }),
  layout(
    "Go: a module that go.work leaves out",
    "go",
    GO_SOURCE,
    [GO_TEST, `cd libs/b && GOWORK=off ${GO_TEST}`],
    modules,
    { "go.work": "go 1.18\n\nuse .\n" },
  ),
];

const JS = "packages/b/value.js";
const members = { ...jsPackage("packages/a", "a"), ...jsPackage("packages/b", "b") };
const root = (test?: string, more = {}) => manifest("root", test, { workspaces: ["packages/*"], ...more });
const each = (command: string) => ["a", "b"].map((name) => command.replace("%", `packages/${name}`));
const pnpm = { "pnpm-workspace.yaml": "packages:\n  - packages/*\n" };
const npm = { packageManager: "npm@10.0.0" };
const turbo = { "turbo.json": '{"tasks":{"test":{}}}', "package-lock.json": '{"lockfileVersion":3,"packages":{}}' };

const NODE = [
  layout("npm: workspaces with no root script", "npm", JS, each("npm --prefix % test"), members, root()),
  layout("npm: a root script for all workspaces", "npm", JS, ["npm test"], members, root("npm test --workspaces")),
  layout(
    "npm: a root script for one workspace",
    "npm",
    JS,
    ["npm test", ...each("npm --prefix % test")],
    members,
    root("npm test -w a"),
  ),
  layout(
    "npm: a package outside the workspaces",
    "npm",
    "web/value.js",
    ["npm test", "npm --prefix web test"],
    jsPackage("packages/a", "a"),
    jsPackage("web", "web"),
    root("npm test --workspaces"),
  ),
  layout(
    "pnpm: workspaces with no root script",
    "pnpm",
    JS,
    each("pnpm --dir % test"),
    members,
    pnpm,
    manifest("root"),
  ),
  layout("pnpm: a recursive root script", "pnpm", JS, ["pnpm test"], members, pnpm, manifest("root", "pnpm -r test")),
  layout("yarn: workspaces with no root script", "yarn", JS, each("yarn --cwd % test"), members, root(), {
    "yarn.lock": "",
  }),
  layout(
    "yarn: a root script for all workspaces",
    "yarn",
    JS,
    ["yarn test"],
    members,
    root("yarn workspaces run test"),
    { "yarn.lock": "" },
  ),
  layout(
    "bun: workspaces with no root script",
    "bun",
    JS,
    each("bun run --cwd % test"),
    members,
    root(undefined, { packageManager: "bun@1.2.0" }),
  ),
  layout(
    "bun: a root script for all workspaces",
    "bun",
    JS,
    ["bun run test"],
    members,
    root("bun run --filter '*' test", { packageManager: "bun@1.2.0" }),
  ),
  layout(
    "bun: its own runner",
    "bun",
    "value.js",
    ["bun test"],
    jsPackage("", "a"),
    manifest("a", undefined, { packageManager: "bun@1.2.0" }),
  ),
  layout("Turborepo: a root script", "turbo", JS, ["npm test"], members, turbo, root("turbo run test", npm)),
  layout(
    "Turborepo: no root script",
    "turbo",
    JS,
    ["npx --no-install turbo run test"],
    members,
    turbo,
    root(undefined, npm),
  ),
  layout(
    "Nx: a project with no package.json",
    "nx",
    "libs/b/value.js",
    ["npx --no-install nx run-many -t test"],
    manifest("root"),
    {
      "nx.json": "{}",
      "libs/b/project.json": '{"name":"b","targets":{"test":{"command":"node libs/b/value.test.js"}}}',
      ...Object.fromEntries(Object.entries(jsPackage("libs/b", "b")).filter(([path]) => path.endsWith(".js"))),
    },
  ),
  layout("Lerna: a root script", "lerna", JS, ["npm test"], members, root("lerna run test"), {
    "lerna.json": '{"version":"1.0.0"}',
  }),
];

const PY = "libs/b/value.py";
const RUN = "python3 -m pytest";
const inner = python("libs/b", project("b"));
const locked = (name: string, lock: string, files: Files) =>
  layout(name, `${name} pytest`, "value.py", [`${name} run python -m pytest`], python("", { ...files, [lock]: "" }));

const PYTHON = [
  layout(
    "pytest: projects with test modules of one name",
    "pytest",
    PY,
    [`${RUN} --ignore=libs/b`, `cd libs/b && ${RUN}`],
    python(""),
    inner,
  ),
  layout(
    "pytest: testpaths that leave out a member",
    "pytest",
    PY,
    [RUN, `cd libs/b && ${RUN}`],
    inner,
    python("", { "pytest.ini": "[pytest]\ntestpaths = tests\n" }),
  ),
  layout("pytest: settings shared by the members", "pytest", PY, [RUN], inner, {
    "pytest.ini": "[pytest]\ntestpaths =\n  libs\npythonpath = libs/b\n",
  }),
  layout(
    "unittest: a folder of tests that is no package",
    "python3",
    "value.py",
    ["python3 -m unittest discover -s tests"],
    python("", {}, UNITTEST),
  ),
  layout("unittest: tests.py", "python3", "value.py", ["python3 -m unittest discover"], {
    "value.py": "value = 1\n",
    "tests.py": UNITTEST,
  }),
  layout("Django", "django", "value.py", ["python3 manage.py test"], {
    "manage.py":
      "from django.conf import settings\nfrom django.core import management\nsettings.configure()\nmanagement.execute_from_command_line()\n",
    "value.py": "value = 1\n",
    "shop/__init__.py": "",
    "shop/tests.py": UNITTEST,
  }),
  layout(
    "tox",
    "tox",
    "value.py",
    ["tox -e py"],
    python(
      "",
      {
        "tox.ini":
          "[tox]\nskipsdist = true\n[testenv]\nlist_dependencies_command = python -V\ncommands = python -m unittest discover -s tests\n",
      },
      UNITTEST,
    ),
  ),
  layout(
    "nox",
    "nox",
    "value.py",
    ["nox -s tests --force-python 3"],
    python(
      "",
      {
        "noxfile.py":
          'import nox\n\n@nox.session(python=["3.1"])\ndef tests(session):\n    session.run("python", "-m", "unittest", "discover", "-s", "tests")\n',
      },
      UNITTEST,
    ),
  ),
  layout(
    "uv: a workspace",
    "uv pytest",
    PY,
    ["cd libs/b && uv run python -m pytest"],
    inner,
    project("root", '[tool.uv.workspace]\nmembers = ["libs/*"]\n'),
    { "uv.lock": "" },
  ),
  locked("poetry", "poetry.lock", {
    "pyproject.toml": '[tool.poetry]\nname = "a"\nversion = "1"\ndescription = ""\nauthors = []\n',
  }),
  locked("pdm", "pdm.lock", project("a")),
  locked("pipenv", "Pipfile.lock", { Pipfile: "[packages]\n" }),
];

const WRAPPERS = [
  layout("make: a target for one member", "make cargo", CRATE, ["cargo test", "make test"], b, crate("crates/a", "a"), {
    "Cargo.toml": WORKSPACE,
    Makefile: "test:\n\tcd crates/a && cargo test\n",
  }),
  layout("make: a target for the whole workspace", "make cargo", CRATE, ["make test"], rootPackage, {
    Makefile: `test:\n\t${ALL}\n`,
  }),
  layout("make: a target that misses the members", "make cargo", CRATE, [ALL, "make test"], rootPackage, {
    Makefile: "test:\n\tcargo test\n",
  }),
  layout("make: a target that hides a failure", "make go", GO_SOURCE, [NESTED, "make test"], modules, {
    Makefile: `test:\n\t${GO_TEST}\n\t${NESTED} | cat\n`,
  }),
  layout("just: a recipe for each module", "just go", GO_SOURCE, ["just test"], modules, {
    justfile: `test *args: libs\n  ${GO_TEST} {{args}}\n\nlibs:\n  ${NESTED}\n`,
  }),
  layout("just: a recipe that misses a module", "just go", GO_SOURCE, [NESTED, "just test"], modules, {
    justfile: `test:\n  ${GO_TEST}\n\nother:\n  ${NESTED}\n`,
  }),
  layout("Task: a task for each module", "task go", GO_SOURCE, ["task test"], modules, {
    "Taskfile.yml": `version: "3"\ntasks:\n  test:\n    deps: [libs]\n    cmds: [${GO_TEST}]\n  libs:\n    dir: libs/b\n    cmd: ${GO_TEST}\n`,
  }),
  layout(
    "a Go service beside a JS root",
    "go npm",
    "services/api/value.go",
    ["npm test", `cd services/api && ${GO_TEST}`],
    jsPackage("", "a"),
    goModule("services/api", "api"),
  ),
];

export const LAYOUTS = [...RUST, ...GO, ...NODE, ...PYTHON, ...WRAPPERS];
