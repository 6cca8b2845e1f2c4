import { posix } from "node:path";
import { parse } from "smol-toml";
import type { Tree } from "../tree.js";
import { parseOrEmpty } from "./parsed.js";
import { listAncestors } from "./paths.js";
import {
  createSuite,
  findFolders,
  findNearest,
  inFolder,
  isSample,
  type Layout,
  quotePath,
  type RequiredCommand,
  type Suite,
} from "./suite.js";

const SETTINGS = ["pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "setup.cfg", "tox.ini"];
export const PYTHON_FILES = [...SETTINGS, "setup.py", "manage.py", "tox.toml", "noxfile.py"];
const RUNNERS = {
  "uv.lock": "uv run",
  "poetry.lock": "poetry run",
  "pdm.lock": "pdm run",
  "Pipfile.lock": "pipenv run",
};
const PYTEST_FILE = /(?:^|\/)(?:test_[^/]*|[^/]*_test)\.py$/;
const UNITTEST_FILE = /(?:^|\/)(?:test_\w*|tests?)\.py$/;
const NOX_SESSION = /^@(?:nox\.)?session\b((?:(?!^def )[\s\S])*)^def (tests?)\(.*(?:\r?\n(?:[ \t)].*)?)*/m;
const SET_UP_FILE = /(?:conftest\.py|requirements[^/]*\.txt|pyproject\.toml|Pipfile)$/;

interface Project {
  folder: string;
  /** Its test files, without those of projects inside it. */
  tests: string[];
  /** What it says about pytest. */
  settings: string;
  readText(name: string): string;
}

/** What a file says about pytest, whatever its layout and comments. */
function readSettings(name: string, text: string): string {
  if (name.endsWith(".toml")) {
    try {
      const toml: { tool?: { pytest?: unknown }; pytest?: unknown } = parse(text);
      return JSON.stringify(toml.tool?.pytest ?? toml.pytest) ?? "";
    } catch {
      return "not valid TOML"; // This still counts as settings, so pytest runs and reports the error.
    }
  }
  const section = text.split(/^(?=\[)/m).find((part) => /^\[(?:tool:)?pytest\]/.test(part)) ?? "";
  return section
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => /^[^#;]/.test(line))
    .join("\n");
}

/** The tests that tox or nox is set up to run, with one interpreter: few machines have every version. */
function findSession({ readText }: Project): RequiredCommand | undefined {
  const ini = `${readText("tox.ini")}\n${readText("setup.cfg")}`
    .split(/^(?=\[)/m)
    .find((part) => /^\[testenv\]/.test(part));
  const table = parseOrEmpty<{ tool: { tox?: unknown } }>(parse, readText("pyproject.toml")).tool?.tox;
  const tox = [ini, readText("tox.toml"), JSON.stringify(table)].find((text) => text?.includes("commands"));
  if (tox) return { command: "tox -e py", definition: tox.trim() };
  const [session, options = "", name] = NOX_SESSION.exec(readText("noxfile.py")) ?? [];
  if (!session) return undefined;
  // nox skips a session whose interpreter is missing, and then exits with 0.
  const python = /python\s*=(?!\s*False)/.test(options) ? " --force-python 3" : "";
  return { command: `nox -s ${name}${python}`, definition: session.trim() };
}

/** `unittest discover` enters only packages, so each other folder of tests needs its own run. */
function listDiscoveryRuns({ paths }: Layout, { folder, tests }: Project): string[] {
  const starts = tests.map((path) => {
    const start = listAncestors(path).find((one) => one === folder || !paths.has(`${one}/__init__.py`)) ?? folder;
    return start === folder ? "" : ` -s ${quotePath(posix.relative(folder, start))}`;
  });
  return [...new Set(starts)].map((start) => `-m unittest discover${start}`);
}

/** The runner that a project without pytest uses, as arguments for Python. */
async function findOtherRunner(tree: Tree, layout: Layout, project: Project): Promise<string[] | undefined> {
  const { folder, tests, settings } = project;
  if (settings || !tests.every((path) => UNITTEST_FILE.test(path))) return undefined;
  const setUp = [...layout.paths].filter((path) => SET_UP_FILE.test(path) && listAncestors(path).includes(folder));
  for await (const [path, text] of tree.texts([...setUp, ...tests])) {
    if (path.endsWith("conftest.py") || /\bpytest\b/.test(text)) return undefined;
    // unittest passes over plain functions and classes.
    if (path.endsWith(".py") && /^(?:async )?def test|^class Test\w*(?:\(\))?:/m.test(text)) return undefined;
    if (PYTEST_FILE.test(path) && !/\b(?:unittest|django)\b/.test(text)) return undefined;
  }
  return project.readText("manage.py").includes("django") ? ["manage.py test"] : listDiscoveryRuns(layout, project);
}

async function findChecks(tree: Tree, layout: Layout, project: Project, ignored: string[]): Promise<RequiredCommand[]> {
  const { folder, settings, tests } = project;
  const [runner] = [folder, ...listAncestors(folder)].flatMap((place) =>
    Object.entries(RUNNERS).flatMap(([lock, run]) => (layout.paths.has(posix.join(place, lock)) ? run : [])),
  );
  const session = findSession(project);
  const isPytestEnough = session?.definition.includes("pytest") && (runner || settings);
  if (session && !isPytestEnough) return [{ ...session, command: inFolder(folder, session.command), folder }];
  const run = (args: string): RequiredCommand => ({
    command: inFolder(folder, `${runner ? `${runner} python` : "python3"} ${args}`),
    definition: settings,
  });
  const others = tests.length > 0 && (await findOtherRunner(tree, layout, project));
  if (others) return others.map(run);
  // As a module, pytest can import the project's top-level packages without an install.
  const ignores = ignored.map((inner) => ` --ignore=${quotePath(posix.relative(folder, inner))}`);
  const pytest = `-m pytest${ignores.join("")}`;
  // With no test to collect, pytest fails.
  return tests.some((path) => PYTEST_FILE.test(path)) || settings.includes("python_files") ? [run(pytest)] : [];
}

/** Whether the pytest settings of an outer project also collect the tests of an inner one. */
function collects({ folder, settings }: Project, inner: Project): boolean {
  if (!settings || inner.settings || /norecursedirs|--ignore/.test(settings)) return false;
  const listed = /testpaths"?\s*[=:]\s*(\[.*?\]|"[^"]*"|.*(?:\n[^=\n]+$)*)/m.exec(settings)?.[1];
  const roots = listed?.match(/[^\s",[\]]+/g)?.map((path) => posix.join(folder, path, ".")) ?? [folder];
  return inner.tests.every((path) => findNearest(roots, path) !== undefined);
}

export async function findPythonSuites(tree: Tree, layout: Layout): Promise<Suite[]> {
  const declared = findFolders(layout, ...PYTHON_FILES.filter((name) => name !== "setup.py"));
  // A setup.py inside a package is an ordinary module.
  const built = findFolders(layout, "setup.py").filter((folder) => !layout.paths.has(`${folder}/__init__.py`));
  const folders = [...new Set([".", ...declared, ...built])].filter((folder) => !/(?:^|\/)tests?$/.test(folder));
  const tests = [...layout.paths].filter((path) => PYTEST_FILE.test(path) || UNITTEST_FILE.test(path));
  const all = folders.map((folder): Project => {
    const readText = (name: string) => layout.texts.get(posix.join(folder, name)) ?? "";
    const settings = SETTINGS.flatMap((name) => {
      const found = readSettings(name, readText(name));
      return found ? `${name}: ${found}` : [];
    });
    const own = tests.filter((path) => findNearest(folders, path) === folder);
    return { folder, readText, settings: settings.join("\n"), tests: own };
  });
  const projects = all.filter((inner) => {
    const outer = all.find((one) => listAncestors(inner.folder).includes(one.folder) && collects(one, inner));
    outer?.tests.push(...inner.tests);
    return !outer;
  });
  const suites: Suite[] = [];
  for (const project of projects) {
    const { folder } = project;
    // Two projects often have test modules of the same name, which one run of pytest cannot import.
    const inner = projects.filter((one) => one.tests.length > 0 && findNearest(folders, one.folder) === folder);
    const ignored = project.settings.includes("testpaths") ? [] : inner.map((one) => one.folder);
    const checks = await findChecks(tree, layout, project, ignored);
    suites.push(...checks.map((check) => createSuite("python", folder, check)));
    const isTestedAbove = suites.some((suite) => suite.check && listAncestors(folder).includes(suite.folder));
    if (checks.length > 0 || isTestedAbove || isSample(folder) || !PYTHON_FILES.some(project.readText)) continue;
    const gap =
      "its Python project has no test file that pytest or unittest finds. Add a test_*.py, and call start_loop again.";
    suites.push({ language: "python", folder, gap });
  }
  return suites;
}
