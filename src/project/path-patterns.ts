import picomatch from "picomatch";
import { toComparable } from "./path-spelling.js";

/** A set of files within a working tree. `base` is the leading part of `pattern` that has no wildcard. */
export type Extent = { pattern: string; kind: "file" | "folder" | "glob"; base: string };

/** Matching backtracks, and runs inside the host. */
const MAX_STARS = 8;
const MAX_ALTERNATIVES = 64;
const KEPT_MATCHERS = 4096;

const matchers = new Map<string, (path: string) => boolean>();

function matches(glob: string, path: string): boolean {
  let matcher = matchers.get(glob);
  if (!matcher) {
    if (matchers.size >= KEPT_MATCHERS) matchers.clear();
    // Names such as "(auth)" and "+page.svelte" are common, and picomatch would read them as regular expressions.
    const plain = expandBraces(glob).map((one) => one.replace(/[()|+{}"]/g, "\\$&"));
    matcher = picomatch(plain.filter(Boolean), { dot: true, noextglob: true, nonegate: true, posix: true });
    matchers.set(glob, matcher);
  }
  return matcher(path);
}

function expandBraces(glob: string): string[] {
  const done: string[] = [];
  for (const open = [glob]; open.length > 0; ) {
    const next = open.pop() ?? "";
    const braces = /\{([^{}]*,[^{}]*)\}/.exec(next);
    if (!braces) done.push(next);
    else open.push(...(braces[1] ?? "").split(",").map((choice) => next.replace(braces[0], () => choice)));
    if (done.length + open.length > MAX_ALTERNATIVES)
      throw new Error(`${JSON.stringify(glob)} has over ${MAX_ALTERNATIVES} alternatives. Use a simpler glob.`);
  }
  return done;
}

/** Throws unless `glob` is cheap to match and stays below its base. */
export function checkGlob(glob: string): void {
  for (const one of expandBraces(glob)) {
    if ((one.match(/\*+/g)?.length ?? 0) > MAX_STARS)
      throw new Error(`${JSON.stringify(glob)} has over ${MAX_STARS} stars. Use a simpler glob.`);
    if (one.startsWith("/") || one.split("/").includes(".."))
      throw new Error(`${JSON.stringify(glob)} may lead outside the project. Put ".." before the first wildcard.`);
  }
}

function isWithin(path: string, base: string): boolean {
  return base === "." || (path.startsWith(base) && (path.length === base.length || path[base.length] === "/"));
}

function stripBase(path: string, base: string): string {
  return base === "." ? path : path.slice(base.length + 1);
}

function normalize({ pattern, kind, base }: Extent): Extent {
  return { pattern: toComparable(pattern), kind, base: toComparable(base) };
}

export function covers(extent: Extent, given: string): boolean {
  const [{ pattern, kind, base }, path] = [normalize(extent), toComparable(given)];
  if (!isWithin(path, base)) return false;
  // A folder named "[id]" that does not exist yet was taken for a glob.
  return kind !== "glob" || isWithin(path, pattern) || matches(stripBase(pattern, base), stripBase(path, base));
}

/** Whether some sequence matches both lists. An item for which `isRun` is true matches any number of items. */
function canBothMatch<T>(a: T[], b: T[], isRun: (item: T) => boolean, agree: (x: T, y: T) => boolean): boolean {
  const seen = new Set<number>();
  const from = (i: number, j: number): boolean => {
    const key = i * (b.length + 1) + j;
    if (seen.has(key)) return false;
    seen.add(key);
    const [x, y] = [a[i], b[j]];
    if ((x !== undefined && isRun(x)) || (y !== undefined && isRun(y)))
      return (x !== undefined && from(i + 1, j)) || (y !== undefined && from(i, j + 1));
    if (x === undefined || y === undefined) return x === y;
    return agree(x, y) && from(i + 1, j + 1);
  };
  return from(0, 0);
}

/** A name as its characters, wildcards and classes. A literal character is marked by a leading "=". */
type Name = string[];

const ANY_DEPTH: Name = ["**"];

function parseLiteralName(name: string): Name {
  return [...name].map((character) => `=${character}`);
}

function parseGlobName(name: string): Name {
  if (name === "**") return ANY_DEPTH;
  const tokens = name.match(/\[(?:\[:\w+:\]|[^\]])+\]|\\?./gsu) ?? [];
  return tokens.map((token) => (/^([*?]|\[.+\])$/su.test(token) ? token : `=${token.replace(/^\\(?=.)/su, "")}`));
}

/** Two character classes are assumed to overlap. */
function charactersAgree(x: string, y: string): boolean {
  if (x[0] === "=" && y[0] === "=") return x === y;
  if (x[0] === "[" && y[0] === "=") return matches(`_${x}`, `_${y.slice(1)}`);
  return x[0] === "=" && y[0] === "[" ? charactersAgree(y, x) : true;
}

const forms = new WeakMap<Extent, Name[][]>();

function getForms(extent: Extent): Name[][] {
  const found = forms.get(extent) ?? parseExtent(normalize(extent));
  forms.set(extent, found);
  return found;
}

function parseExtent({ pattern, kind, base }: Extent): Name[][] {
  const start = base === "." ? [] : base.split("/").map(parseLiteralName);
  if (kind !== "glob") return [[...start, ANY_DEPTH]];
  return expandBraces(stripBase(pattern, base)).map((glob) => [...start, ...glob.split("/").map(parseGlobName)]);
}

/** Whether some path could match both, even if no such file exists yet. */
export function overlap(first: Extent, second: Extent): boolean {
  const [a, b] = [normalize(first), normalize(second)];
  if (!isWithin(a.base, b.base) && !isWithin(b.base, a.base)) return false;
  if (covers(a, b.pattern) && b.kind !== "glob") return true;
  if (covers(b, a.pattern) && a.kind !== "glob") return true;
  if (a.kind === "file") return isWithin(b.pattern, a.pattern);
  if (b.kind === "file") return isWithin(a.pattern, b.pattern);
  const namesAgree = (x: Name, y: Name): boolean => canBothMatch(x, y, (token) => token === "*", charactersAgree);
  const others = getForms(second);
  return getForms(first).some((x) => others.some((y) => canBothMatch(x, y, (name) => name === ANY_DEPTH, namesAgree)));
}
