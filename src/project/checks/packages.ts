/** Which command tests each package of a JS/TS repository. */
import { posix } from "node:path";
import { parse as parseJson } from "jsonc-parser";
import picomatch from "picomatch";
import { parse as parseYaml } from "yaml";
import { listDecisiveCalls } from "./calls.js";
import { findManager, findScriptCommands, type Manifest, readManifest, type ScriptCommand } from "./node.js";
import { parseOrEmpty, toStringList } from "./parsed.js";
import { isJs, isTestFile, listAncestors } from "./paths.js";
import {
  createSuite,
  findFolders,
  findNearest,
  inFolder,
  isSample,
  type Layout,
  type RequiredCommand,
  type Suite,
} from "./suite.js";

export const NODE_FILES = "package.json pnpm-workspace.yaml nx.json project.json turbo.json lerna.json".split(" ");
const ALL_MEMBERS =
  /\bnpm\b.* (?:--workspaces|-ws)\b|\bpnpm\b.* (?:-r|--recursive|recursive)\b|\byarn workspaces (?:run|foreach)\b|\b(?:bun|pnpm)\b.* --filter[ =]["']?\*["']?\s|\bturbo\b|\bnx run-many\b|\blerna run\b/;
const SOME_MEMBERS =
  /\s(?:--filter(?![ =]["']?\*["']?\s)|-F|-w|-p|--(?:workspace|scope|ignore|since|affected|include|exclude|from|projects?|no-private|no-bail|dry-run))(?![\w-])|#/;
/** Given no path, these look for test files in every folder. */
const SEARCHES = /(?:\bjest|\bvitest(?: run)?|\bbun test|\s--test)(?:\s+-\S+)*\s*$/;
const EXEC: Record<string, string> = { pnpm: "pnpm exec", yarn: "yarn" };

interface Package {
  folder: string;
  manifest: Manifest;
  manager: string;
  test?: ScriptCommand;
  others: ScriptCommand[];
}

function readPackage(layout: Layout, folder: string): Package {
  const path = posix.join(folder, "package.json");
  const manifest = readManifest(path, layout.texts.get(path) ?? "{}");
  const manager = findManager(layout, folder);
  return { folder, manifest, manager, ...findScriptCommands(folder, manifest, manager) };
}

function isMember({ texts }: Layout, root: Package, folder: string): boolean {
  const listIn = (name: string) =>
    parseOrEmpty<{ packages: unknown }>(parseYaml, texts.get(posix.join(root.folder, name))).packages;
  const listed = root.manager === "pnpm" ? listIn("pnpm-workspace.yaml") : root.manifest.workspaces;
  const globs = toStringList(listIn("lerna.json") ?? listed);
  const matches = (glob: string) => picomatch.isMatch(folder, posix.join(root.folder, glob.replace(/^!/, ""), "."));
  return globs.findLast(matches)?.startsWith("!") === false;
}

/** Whether a command of the root surely runs the member's test script. */
function reaches(layout: Layout, root: Package, check: RequiredCommand, { folder, test }: Package): boolean {
  return listDecisiveCalls(check.definition).some((call) => {
    // A line of a definition begins with the name of its script.
    const text = call.text.replace(/^\S+: /, "");
    if (!test || !text.split(/[\s=,"']+/).includes(test.script)) return false;
    if (posix.join(root.folder, call.folder) === folder) return /\b(?:npm|pnpm|yarn|bun)\b/.test(text);
    return call.folder === "." && ALL_MEMBERS.test(text) && !SOME_MEMBERS.test(text) && isMember(layout, root, folder);
  });
}

/** Nx and Turborepo know what to build first, and Nx has projects with no scripts. */
function findTaskRunner(layout: Layout, { folder, manager }: Package, members: Package[]): RequiredCommand | undefined {
  const readText = (place: string, name: string) => layout.texts.get(posix.join(place, name));
  const hasScript = members.some(({ test }) => test?.script === "test");
  const run = (call: string): RequiredCommand => ({
    command: inFolder(folder, `${EXEC[manager] ?? "npx --no-install"} ${call}`),
    definition: call,
  });
  const nx = readText(folder, "nx.json");
  const projects = findFolders(layout, "project.json").map((place) => readText(place, "project.json"));
  if (nx !== undefined && (hasScript || [nx, ...projects].join().includes('"test"'))) return run("nx run-many -t test");
  type Tasks = { test?: unknown };
  const turbo = parseOrEmpty<{ tasks: Tasks; pipeline: Tasks }>(parseJson, readText(folder, "turbo.json"));
  return hasScript && (turbo.tasks ?? turbo.pipeline)?.test ? run("turbo run test") : undefined;
}

/** An outermost package and all the packages inside it. */
function findSuites(layout: Layout, root: Package, members: Package[], withTests: Set<string | undefined>): Suite[] {
  const runner = findTaskRunner(layout, root, members);
  const callsRunner = root.test && /\b(?:nx run-many|turbo)\b/.test(root.test.definition);
  const isNarrowed = root.test && SOME_MEMBERS.test(root.test.definition);
  const checks = [root.test ?? [], (callsRunner && !isNarrowed ? undefined : runner) ?? []].flat();
  const nx = checks.find(({ definition }) => /\bnx run-many\b/.test(definition) && !SOME_MEMBERS.test(definition));
  const suites = [root, ...members].flatMap((one): Suite | [] => {
    const { folder } = one;
    const shared = { language: "js", folder } as const;
    const check = one === root ? checks[0] : checks.find((each) => reaches(layout, root, each, one));
    if (check) return one === root ? createSuite("js", folder, check) : { ...shared, check };
    if (one.test) return createSuite("js", folder, one.test);
    if (nx && layout.paths.has(posix.join(folder, "project.json"))) return { ...shared, check: nx };
    const searches = listDecisiveCalls(root.test?.definition ?? "").some(
      ({ text }) => SEARCHES.test(text) || (one !== root && text.includes(`${folder.split("/")[0]}/`)),
    );
    // The root package's tests cover this member.
    if (one !== root && (searches || !withTests.has(folder))) return [];
    if (one.manager === "bun" && withTests.has(folder) && !one.manifest.scripts.has("test"))
      return createSuite("js", folder, { command: inFolder(folder, "bun test"), definition: "" });
    const gap = `${posix.join(folder, "package.json")} has no \`test\` script that runs once and ends. Add one, and call start_loop again.`;
    return { ...shared, gap };
  });
  return [...suites, ...checks.slice(1).map((check) => createSuite("js", root.folder, check))];
}

/** `others` are the type checks and linters of the outermost packages. */
export function findNodeSuites(layout: Layout): { suites: Suite[]; others: RequiredCommand[] } {
  const folders = findFolders(layout, "package.json");
  const packages = folders.map((folder) => readPackage(layout, folder));
  const tests = [...layout.paths].filter((path) => isJs(path) && isTestFile(path));
  const withTests = new Set(tests.map((path) => findNearest(folders, path)));
  const roots = packages.filter(({ folder }) => findNearest(folders, folder) === undefined);
  const suites = roots.flatMap((root) => {
    const members = packages.filter(({ folder }) => listAncestors(folder).includes(root.folder));
    return findSuites(layout, root, members, withTests);
  });
  return { suites, others: roots.filter(({ folder }) => !isSample(folder)).flatMap(({ others }) => others) };
}
