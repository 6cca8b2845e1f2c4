import picomatch from "picomatch";
import type { Reservation } from "../features/reservations/store.js";
import { comparable } from "./path-spelling.js";

/** The files that a reservation is about, within a working tree. */
export type Extent = Pick<Reservation, "pattern" | "kind" | "base">;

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
    const plain = alternativesOf(glob).map((one) => one.replace(/[()|+{}"]/g, "\\$&"));
    matcher = picomatch(plain.filter(Boolean), { dot: true, noextglob: true, nonegate: true, posix: true });
    matchers.set(glob, matcher);
  }
  return matcher(path);
}

function alternativesOf(glob: string): string[] {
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
  for (const one of alternativesOf(glob)) {
    if ((one.match(/\*+/g)?.length ?? 0) > MAX_STARS)
      throw new Error(`${JSON.stringify(glob)} has over ${MAX_STARS} stars. Use a simpler glob.`);
    if (one.startsWith("/") || one.split("/").includes(".."))
      throw new Error(`${JSON.stringify(glob)} may lead outside the project. Put ".." before the first wildcard.`);
  }
}

function isWithin(path: string, base: string): boolean {
  return base === "." || (path.startsWith(base) && (path.length === base.length || path[base.length] === "/"));
}

function below(path: string, base: string): string {
  return base === "." ? path : path.slice(base.length + 1);
}

function normalize({ pattern, kind, base }: Extent): Extent {
  return { pattern: comparable(pattern), kind, base: comparable(base) };
}

export function covers(extent: Extent, given: string): boolean {
  const [{ pattern, kind, base }, path] = [normalize(extent), comparable(given)];
  if (!isWithin(path, base)) return false;
  // A folder named "[id]" that does not exist yet was taken for a glob.
  return kind !== "glob" || isWithin(path, pattern) || matches(below(pattern, base), below(path, base));
}

/** Whether some sequence fits both lists, in which a run stands for any number of items. */
function meet<T>(a: T[], b: T[], isRun: (item: T) => boolean, agree: (x: T, y: T) => boolean): boolean {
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

function literalName(name: string): Name {
  return [...name].map((character) => `=${character}`);
}

function globName(name: string): Name {
  if (name === "**") return ANY_DEPTH;
  const tokens = name.match(/\[(?:\[:\w+:\]|[^\]])+\]|\\?./gsu) ?? [];
  return tokens.map((token) => (/^([*?]|\[.+\])$/su.test(token) ? token : `=${token.replace(/^\\(?=.)/su, "")}`));
}

/** Two classes are taken to share a character. */
function charactersAgree(x: string, y: string): boolean {
  if (x[0] === "=" && y[0] === "=") return x === y;
  if (x[0] === "[" && y[0] === "=") return matches(`_${x}`, `_${y.slice(1)}`);
  return x[0] === "=" && y[0] === "[" ? charactersAgree(y, x) : true;
}

const forms = new WeakMap<Extent, Name[][]>();

function formsOf(extent: Extent): Name[][] {
  const found = forms.get(extent) ?? parsed(normalize(extent));
  forms.set(extent, found);
  return found;
}

function parsed({ pattern, kind, base }: Extent): Name[][] {
  const start = base === "." ? [] : base.split("/").map(literalName);
  if (kind !== "glob") return [[...start, ANY_DEPTH]];
  return alternativesOf(below(pattern, base)).map((glob) => [...start, ...glob.split("/").map(globName)]);
}

/** Whether one path could fall under both, be there such a file today or not. */
export function overlap(first: Extent, second: Extent): boolean {
  const [a, b] = [normalize(first), normalize(second)];
  if (!isWithin(a.base, b.base) && !isWithin(b.base, a.base)) return false;
  if (covers(a, b.pattern) && b.kind !== "glob") return true;
  if (covers(b, a.pattern) && a.kind !== "glob") return true;
  if (a.kind === "file") return isWithin(b.pattern, a.pattern);
  if (b.kind === "file") return isWithin(a.pattern, b.pattern);
  const namesAgree = (x: Name, y: Name): boolean => meet(x, y, (token) => token === "*", charactersAgree);
  const others = formsOf(second);
  return formsOf(first).some((x) => others.some((y) => meet(x, y, (name) => name === ANY_DEPTH, namesAgree)));
}
