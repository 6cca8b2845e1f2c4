/** The layout of src/: what may import what. Type imports and dynamic imports count like any other. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { parse } from "@babel/parser";

/** Imports point down this table, or along a row. "entries" are the files directly in src/. */
const LAYERS = [
  ["entries"],
  ["hosts", "features"], // These two may not import each other.
  ["api"],
  ["sessions"],
  ["mesh"],
  ["delivery"],
  ["transport", "registry", "project"],
  ["storage"],
  ["mailbox"],
  ["util"],
];

/** A feature may import another feature only if it is listed here. */
const FEATURE_USES: Record<string, string[]> = {
  board: ["state"],
  team: ["messaging", "monitor", "landing"],
  checklist: ["state"],
  plan: ["state"],
  landing: ["state", "reservations"],
  workers: ["state", "reservations", "landing"],
  monitor: ["state", "reservations", "landing"],
  loop: ["reservations"],
};

/** Packages that only some layers or files may import. */
const PACKAGE_USERS: [RegExp, string[]][] = [
  [/^proper-lockfile(\/|$)/, ["storage"]],
  [/^msgpackr(\/|$)/, ["transport/message-pack.ts", "transport/msgpackr.d.ts"]],
  [/^terminal-kit(\/|$)/, ["features/monitor/full-screen.ts"]],
  [/^@opencode/, ["entries", "hosts"]],
];

/** The mailbox rules do no I/O. They, and the files that they import, may use only these modules of Node. */
const PURE_MODULES = ["node:buffer", "node:crypto", "node:util"];

/** Ways to name a feature that can be deleted. Plain English such as "a busy loop" is not among them. */
const FEATURE_NAMES = [
  /["'`](plan|jobs|fetch|loop)["'`]/,
  /\b(plan|jobs|fetch|loop) (feature|toolset)|features\/(plan|jobs|fetch|loop)\b/i,
  /(?<![\w.])\/plan\b|\.plan\b|\bplanner|\bjobs\b|\bjob_output|code_agent_plusplus|\borchestrate\b/i,
  /\b((Plan|Job|Loop)[A-Z]|(PLAN|JOB|LOOP)_)/,
];

/** Lines in which one of those words means something else. */
const OTHER_MEANINGS = [
  /\bTOOLSETS = /, // The values of the user's option `toolsets`.
  /\bSTOCK_AGENTS = /, // OpenCode's own agent "plan".
  /\b(to:|to ===|case) "fetch"/, // The permission to fetch a URL, which any tool may ask for.
];

/** Source text by its path below src/. */
type Sources = Record<string, string>;

function* walk(node) {
  if (typeof node?.type === "string") yield node;
  else if (!Array.isArray(node)) return;
  for (const child of Object.values(node)) yield* walk(child);
}

function parseNodes(file: string, text: string) {
  const plugins = [["typescript", { dts: file.endsWith(".d.ts") }]] as never;
  return [...walk(parse(text, { sourceType: "module", plugins, createImportExpressions: true }).program)];
}

/** The module that a node imports, if any. `new URL("./thread.js", …)` is how a worker thread's file is named. */
function readSpecifier(node): string | undefined {
  const readText = (literal) => literal?.value ?? literal?.quasis?.[0].value.cooked;
  if (node.type === "TSImportType") return readText(node.argument);
  if (node.type === "TSExternalModuleReference") return readText(node.expression);
  if (node.source) return readText(node.source);
  const argument = readText(node.arguments?.[0]);
  if (node.callee?.name === "require" || node.callee?.callee?.name === "createRequire") return argument;
  return node.callee?.name === "URL" && /^\..*\.js$/.test(argument) ? argument : undefined;
}

function readImports(sources: Sources): Map<string, { files: string[]; packages: string[] }> {
  const entries = Object.entries(sources).map(([file, text]) => {
    const specifiers = [...new Set(parseNodes(file, text).flatMap((node) => readSpecifier(node) ?? []))];
    const files = specifiers
      .filter((name) => name.startsWith(".") && !name.endsWith("/package.json"))
      .map((name) => join(dirname(file), name).replace(/\.js$/, ".ts"));
    return [file, { files, packages: specifiers.filter((name) => !name.startsWith(".")) }] as const;
  });
  return new Map(entries);
}

const findLayer = (file: string) => (file.includes("/") ? file.split("/")[0] : "entries");
const findRow = (file: string) => LAYERS.findIndex((row) => row.includes(findLayer(file)));
const findFeature = (file: string) => /^features\/([^/]+)\//.exec(file)?.[1];

function mayImport(from: string, to: string): boolean {
  const layers = [findLayer(from), findLayer(to)];
  if (layers.includes("hosts") && layers.includes("features")) return false;
  const [user, used] = [findFeature(from), findFeature(to)];
  if (user && findLayer(to) === "features") return user === used || (FEATURE_USES[user] ?? []).includes(used);
  return findRow(to) >= findRow(from);
}

function findWrongImports(sources: Sources): string[] {
  return [...readImports(sources)].flatMap(([file, { files }]) =>
    findRow(file) < 0
      ? `${file} is in no layer`
      : files.filter((to) => !mayImport(file, to)).map((to) => `${file} -> ${to}`),
  );
}

function findCircles(sources: Sources): string[] {
  const imports = readImports(sources);
  const visited = new Set<string>();
  const visit = (file: string, path: string[]): string[] => {
    if (path.includes(file)) return [[...path.slice(path.indexOf(file)), file].join(" -> ")];
    if (visited.has(file)) return [];
    visited.add(file);
    return (imports.get(file)?.files ?? []).flatMap((next) => visit(next, [...path, file]));
  };
  return [...imports.keys()].flatMap((file) => visit(file, []));
}

function findWrongPackages(sources: Sources): string[] {
  const imports = readImports(sources);
  const pure = new Set([...imports.keys()].filter((file) => findLayer(file) === "mailbox"));
  for (const file of pure) for (const next of imports.get(file)?.files ?? []) pure.add(next);
  const mayUse = (file: string, name: string) => {
    if (pure.has(file) && isBuiltin(name)) return PURE_MODULES.includes(name);
    const users = PACKAGE_USERS.find(([pattern]) => pattern.test(name))?.[1];
    return !users || users.includes(file) || users.includes(findLayer(file));
  };
  return [...imports].flatMap(([file, { packages }]) =>
    packages.filter((name) => !mayUse(file, name)).map((name) => `${file} -> ${name}`),
  );
}

function findFeatureNames(sources: Sources): string[] {
  const matches = (patterns: RegExp[], line: string) => patterns.some((pattern) => pattern.test(line));
  return Object.entries(sources)
    .filter(([file]) => !["entries", "features"].includes(findLayer(file)))
    .flatMap(([file, text]) =>
      text
        .split("\n")
        .flatMap((line, index) =>
          matches(FEATURE_NAMES, line) && !matches(OTHER_MEANINGS, line) ? `${file}:${index + 1}: ${line.trim()}` : [],
        ),
    );
}

function findBareCatches(sources: Sources): string[] {
  const isEmpty = (block) => block?.type === "BlockStatement" && block.body.length === 0 && !block.innerComments;
  return Object.entries(sources).flatMap(([file, text]) =>
    parseNodes(file, text)
      .filter((node) => isEmpty((node.callee?.property?.name === "catch" ? node.arguments[0] : undefined)?.body))
      .map((node) => `${file}:${node.loc.end.line}`),
  );
}

const folder = fileURLToPath(new URL("../src", import.meta.url));
const SRC: Sources = Object.fromEntries(
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => [file, readFileSync(join(folder, file), "utf8")]),
);

for (const [rule, findFaults] of Object.entries({
  "imports point down the layers, and a feature uses only the features on its line": findWrongImports,
  "no files import each other in a circle": findCircles,
  "each package stays in its layer, and the mailbox rules do no I/O": findWrongPackages,
  "only src/features and the entries name plan, jobs, fetch or loop": findFeatureNames,
  'no promise drops its error without a reason: use .catch(ignore("why"))': findBareCatches,
})) {
  test(rule, () => assert.deepEqual(findFaults(SRC), []));
}

// The tests below show on made-up files that each rule can fail.

const importing = (imports: Record<string, string>): Sources =>
  Object.fromEntries(Object.entries(imports).map(([file, name]) => [file, `import "${name}";`]));

test("an import is wrong exactly when it points up the layers, or between hosts and features", () => {
  const folders = LAYERS.flatMap((row, depth) => row.map((name) => ({ name, depth }))).slice(1);
  const imports = { "server.ts": "./hosts/x.js", "mailbox/fine.ts": "./state.js", "elsewhere/a.ts": "zod" };
  const wrong = ["elsewhere/a.ts"];
  for (const from of folders) {
    imports[`${from.name}/entry.ts`] = "../client.js";
    wrong.push(`${from.name}/entry.ts`);
    for (const to of folders) {
      const files = [`${from.name}/${to.name}.ts`, `${from.name}/deep/${to.name}.ts`];
      imports[files[0]] = `../${to.name}/x.js`;
      imports[files[1]] = `../../${to.name}/deep/x.js`;
      if (to.depth < from.depth || (from.name === "hosts" && to.name === "features")) wrong.push(...files);
      if (from.name === "features" && to.name === "hosts") wrong.push(...files);
    }
  }
  const found = findWrongImports(importing(imports)).map((fault) => fault.split(" ")[0]);
  assert.deepEqual(found.sort(), wrong.sort());
});

test("every way to import a file is seen, and a comment or a string is no import", () => {
  for (const code of [
    'import type { A } from "../mesh/a.js";',
    'import { type A } from "../mesh/a.js";',
    'export type { A } from "../mesh/a.js";',
    'export * from "../mesh/a.js";',
    'type A = typeof import("../mesh/a.js");',
    'let a: import("../mesh/a.js").A;',
    'const load = async () => (await import("../mesh/a.js")).a;',
    "import(`../mesh/a.js`);",
    'createRequire(import.meta.url)("../mesh/a.js");',
    'new Worker(new URL("../mesh/a.js", import.meta.url));',
  ]) {
    assert.deepEqual(findWrongImports({ "util/b.ts": code }), ["util/b.ts -> mesh/a.ts"], code);
  }
  assert.deepEqual(findWrongImports({ "util/b.ts": '// import "../mesh/a.js";\nlog("../mesh/a.js");' }), []);
});

test("a feature may not import the list of features, or a feature that is not on its line", () => {
  const sources = importing({
    "features/index.ts": "./plan/index.js",
    "features/plan/a.ts": "../state/a.js",
    "features/plan/b.ts": "../index.js",
    "features/state/a.ts": "../plan/a.js",
  });
  assert.deepEqual(findWrongImports(sources), [
    "features/plan/b.ts -> features/index.ts",
    "features/state/a.ts -> features/plan/a.ts",
  ]);
});

test("a circle is found, also one that only a type closes", () => {
  const sources = importing({ "mesh/c.ts": "./a.js", "mesh/a.ts": "./b.js" });
  assert.deepEqual(findCircles(sources), []);
  sources["mesh/b.ts"] = 'import type { A } from "./a.js";';
  assert.deepEqual(findCircles(sources), ["mesh/a.ts -> mesh/b.ts -> mesh/a.ts"]);
});

test("a package outside its layer is found, and so is I/O that the mailbox rules can reach", () => {
  const allowed = {
    "storage/a.ts": "proper-lockfile",
    "transport/message-pack.ts": "msgpackr/index-no-eval",
    "hosts/opencode/a.ts": "@opencode-ai/plugin",
    "server.ts": "@opencode-ai/plugin/tool",
    "mailbox/a.ts": "zod",
    "mailbox/b.ts": "node:buffer",
    "mailbox/e.ts": "../util/reached.js",
    "util/other.ts": "node:fs",
  };
  const wrong = {
    "mesh/a.ts": "proper-lockfile",
    "cli.ts": "proper-lockfile",
    "elsewhere/a.ts": "proper-lockfile",
    "transport/listener.ts": "msgpackr/index-no-eval",
    "storage/b.ts": "msgpackr",
    "features/state/a.ts": "@opencode-ai/plugin",
    "api/b.ts": "@opencode/plugin/tui",
    "mailbox/c.ts": "node:fs/promises",
    "mailbox/d.ts": "node:net",
    "util/reached.ts": "node:fs",
  };
  assert.deepEqual(
    findWrongPackages(importing({ ...allowed, ...wrong })),
    Object.entries(wrong).map((pair) => pair.join(" -> ")),
  );
});

test("a feature's name is found in code and in comments, but plain English is left alone", () => {
  for (const line of ['if (name === "plan") {}', "// For /plan.", "new PlanDialogs();", "// The loop feature."]) {
    const sources = { "hosts/a.ts": line, "features/plan/a.ts": line, "tui.ts": line };
    assert.deepEqual(findFeatureNames(sources), [`hosts/a.ts:1: ${line}`]);
  }
  assert.deepEqual(findFeatureNames({ "mesh/a.ts": "// Fetch it later, or this is a busy loop." }), []);
});

test("an empty catch handler is found, however it is written", () => {
  const code = 'a.catch(() => {});\nb?.catch(async (_) => {  });\nc.catch(ignore("it is gone already"));';
  assert.deepEqual(findBareCatches({ "util/a.ts": code }), ["util/a.ts:1", "util/a.ts:2"]);
});
