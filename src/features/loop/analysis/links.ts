import { posix } from "node:path";
import { isForeign, isJs, isPython, listAncestors } from "../../../project/checks/paths.js";
import type { Change } from "../../../project/tree.js";
import { escapeRegex } from "../../../util/escape.js";
import type { Finding } from "../finding.js";
import { memoize } from "../repo/files.js";
import type { CodeBase } from "./code-base.js";
import type { Import } from "./module.js";

const GENERATED =
  /(?:^|[/._-])(?:dist|generated|gen|codegen|pb2?|node_modules)(?:$|[/._-])|(?:^|\/)(?:build\/|[$+]types|\.\w)/;
const JS_IMPORTS = /\{[^{}]*\}\s*(?:from\b|=\s*(?:require|await)\b)|\b(?:from|import|require)[\s(]*["'`][^"'`\n]*/g;
const PYTHON_IMPORTS = /\b(?:from|import)[ \t](?:[^\n(\\]+|\\\r?\n|\([^)]*\))*/g;
const MAX_NAMED_PARSES = 40;

/** An import, or one imported name, that does not resolve. */
interface Break {
  /** The same for every import of the same absent thing. */
  key: string;
  source: string;
  name?: string;
  package?: string;
  message: string;
  /** The message if the import worked before the change. */
  messageIfLost?: string;
}

async function findImportBreaks(code: CodeBase, from: string, { source, names, optional }: Import): Promise<Break[]> {
  const target = optional ? undefined : await code.resolve(from, source);
  if (!target) return [];
  if (target.kind === "undeclared") {
    const message = `imports the package "${target.name}", which ${target.manifest} does not declare`;
    return [{ key: target.name, source, package: target.name, message }];
  }
  if (target.kind === "missing") {
    if (GENERATED.test(isPython(from) ? `x${source}` : source) || (await code.files.ignoresAny(target.candidates)))
      return [];
    const describe = (state: string): string => `imports "${source}", which ${state}`;
    const [message, messageIfLost] = [describe("does not exist"), describe("no longer exists")];
    return [{ key: `./${target.candidates[0]}`, source, message, messageIfLost }];
  }
  if (target.opaque || GENERATED.test(target.path)) return [];
  const lacking = await Promise.all(names.map((name) => code.lacks(target.path, name)));
  return names
    .filter((_, at) => lacking[at])
    .map((name) => {
      const start = `imports "${name}" from ${target.path}, which`;
      const [message, messageIfLost] = [`${start} does not export it`, `${start} no longer exports it`];
      return { key: `${target.path}\0${name}`, source, name, message, messageIfLost };
    });
}

async function findFileBreaks(code: CodeBase, path: string): Promise<Break[]> {
  const imports = (await code.module(path))?.imports ?? [];
  return (await Promise.all(imports.map((each) => findImportBreaks(code, path, each)))).flat();
}

async function listExports(code: CodeBase, path: string, seen = new Set<string>()): Promise<string[]> {
  const module = seen.has(path) ? undefined : await code.module(path);
  seen.add(path);
  const targets = await Promise.all(module?.stars.map((source) => code.resolve(path, source)) ?? []);
  const passed = await Promise.all(
    targets.map((each) => (each?.kind === "file" ? listExports(code, each.path, seen) : [])),
  );
  return [...(module?.exports ?? []), ...passed.flat()];
}

/** The files whose import statements, by their text alone, mention one of these words. */
async function findMentions(code: CodeBase, words: string[]): Promise<string[]> {
  const holders = (await code.files.findContaining(words)).filter((path) => isJs(path) || isPython(path));
  const escaped = [...new Set(words)].map(escapeRegex);
  const pattern = new RegExp(`(?<!\\w)(?:${escaped.join("|")})(?!\\w)`);
  const found: string[] = [];
  for await (const [path, text] of code.files.tree.texts(holders)) {
    if (text.match(isJs(path) ? JS_IMPORTS : PYTHON_IMPORTS)?.some((span) => pattern.test(span))) found.push(path);
  }
  return found;
}

/** The files that may import something that these changes took away. */
async function findSuspects(before: CodeBase, after: CodeBase, changes: Change[]): Promise<string[]> {
  const words: string[] = [];
  const neighbours: string[] = [];
  const losses = changes.map(async ({ path, from = path, kind }) => {
    if (kind === "added" || isForeign(from)) return;
    const gone = kind !== "modified";
    const [had, has] = await Promise.all([listExports(before, from), gone ? [] : listExports(after, path)]);
    const kept = new Set(has);
    const lost = had.filter((name) => !kept.has(name));
    if (!gone) words.push(...lost.filter((name) => name !== "default"));
    if (!gone && !lost.includes("default")) return;
    const stem = posix.basename(from).replace(/(?<=.)\..*/, "");
    const isIndex = stem === "index" || stem === "__init__";
    words.push(stem, ...(isIndex ? [posix.basename(posix.dirname(from))] : []));
    if (isIndex) for (const other of after.files.inside(posix.dirname(from))) neighbours.push(other);
  });
  await Promise.all(losses);
  return [...neighbours, ...(await findMentions(after, words))];
}

/** Whether the package was already used undeclared, or has a `declare module`. Then something else provides it. */
async function isEstablished(before: CodeBase, after: CodeBase, name: string): Promise<boolean> {
  const users = (await findMentions(before, [name])).filter((path) => !isForeign(path)).slice(0, MAX_NAMED_PARSES);
  const old = await Promise.all(users.map((path) => findFileBreaks(before, path)));
  if (old.flat().some((each) => each.package === name)) return true;
  const declarations = ['"', "'"].flatMap((quote) => [quote, "/"].map((end) => `declare module ${quote}${name}${end}`));
  return (await after.files.findContaining(declarations)).some((path) => /\.d\.[cm]?ts$/.test(path));
}

/** A Python file that arranges its own search path, or has a test set-up that does, may import anything. */
async function changesSearchPath(code: CodeBase, path: string): Promise<boolean> {
  const setUps = listAncestors(path).map((folder) => posix.join(folder, "conftest.py"));
  const texts = isPython(path) ? await Promise.all([path, ...setUps].map(code.files.text)) : [];
  return texts.some((text) => /\bsys\.path\.(?:insert|append|extend)|^# \/\/\/ script/m.test(text ?? ""));
}

/** Finds imports that do not resolve: a broken contract if they worked before, a hallucination if they are new. */
export async function checkImports(before: CodeBase, after: CodeBase, changes: Change[]): Promise<Finding[]> {
  const origins = new Map(changes.map(({ path, from = path }) => [path, from]));
  const paths = [...new Set([...origins.keys(), ...(await findSuspects(before, after, changes))])];
  const broken = await Promise.all(
    paths
      .filter((path) => !isForeign(path))
      .map(async (path) => (await findFileBreaks(after, path)).map((each) => ({ ...each, path }))),
  );
  if (broken.every((each) => each.length === 0)) return [];
  const oldBreaks = await Promise.all([...origins.values()].map((path) => findFileBreaks(before, path)));
  const known = new Set(oldBreaks.flat().map(({ key }) => key));
  const established = memoize((name) => isEstablished(before, after, name));

  const judge = async (path: string, broken: Break): Promise<Finding["kind"] | undefined> => {
    const { key, source, name, package: pack } = broken;
    const origin = origins.get(path) ?? path;
    const old = await before.module(origin);
    if (known.has(key) || (!old && (await before.files.text(origin))?.includes(name ?? source))) return undefined;
    if (old?.imports.some((each) => each.source === source && (name === undefined || each.names.includes(name)))) {
      const target = await before.resolve(origin, source);
      return target?.kind === "file" && !(name && (await before.lacks(target.path, name))) ? "contract" : undefined;
    }
    if (pack && ((await changesSearchPath(after, path)) || (await established(pack)))) return undefined;
    return "hallucination";
  };

  const findings = broken.flat().map(async ({ path, ...each }): Promise<Finding[]> => {
    const kind = await judge(path, each);
    const message = kind === "contract" ? `still ${each.messageIfLost ?? each.message}` : each.message;
    return kind ? [{ kind, level: "forbidden", file: path, message: `${path} ${message}` }] : [];
  });
  return (await Promise.all(findings)).flat();
}
