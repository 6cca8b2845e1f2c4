/** What a path in a repository tells about its file. */
import { posix } from "node:path";

export const PACKAGE_JSON = /(?:^|\/)package\.json$/;
const FOREIGN =
  /(?:^|\/)(?:node_modules|_?vendor(?:ed)?|third_party|site-packages|_*fixtures?_*|test_?data|templates?)\//;
const TEST_NAME =
  /(?:[._-](?:test|spec)\.[cm]?[jt]sx?|(?:^|\/)(?:test_[^/]*|tests?)\.py|_test\.(?:py|go|rs)|_(?:test|spec)\.rb)$/;
const TEST_FOLDER = /(?:^|\/)(?:tests?|__tests__|spec)\/.*\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|kt|sh)$/;

/** The folders above a path, nearest first. The last is ".". */
export function listAncestors(path: string): string[] {
  return path === "." || path === "/" ? [] : [posix.dirname(path), ...listAncestors(posix.dirname(path))];
}

export function isJs(path: string): boolean {
  return /\.(?:[cm]?[jt]s|[jt]sx)$/.test(path);
}

export function isPython(path: string): boolean {
  return /\.pyi?$/.test(path);
}

/** Samples, templates and other people's code: what they import need not exist here. */
export function isForeign(path: string): boolean {
  return FOREIGN.test(path);
}

export function isNamedAsTest(path: string): boolean {
  return TEST_NAME.test(path);
}

/** Source code that is named as a test, or lies in a folder of tests. */
export function isTestFile(path: string): boolean {
  return isNamedAsTest(path) || TEST_FOLDER.test(path);
}
