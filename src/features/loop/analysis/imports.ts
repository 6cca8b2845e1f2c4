import type { Tree } from "../tree.js";
import { CodeBase } from "./code-base.js";

const TEST_NAME =
  /(?:[._-](?:test|spec)\.[cm]?[jt]sx?|(?:^|\/)(?:test_[^/]*|tests?)\.py|_test\.(?:py|go|rs)|_(?:test|spec)\.rb)$/;
const TEST_FOLDER = /(?:^|\/)(?:tests?|__tests__|spec)\/.*\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|kt|sh)$/;

export function isNamedAsTest(path: string): boolean {
  return TEST_NAME.test(path);
}

/** Source code that is named as a test, or lies in a folder of tests. */
export function isTestFile(path: string): boolean {
  return isNamedAsTest(path) || TEST_FOLDER.test(path);
}

/** The repository's files that each of these imports. A file that cannot be read as code imports none. */
export async function importedFiles(tree: Tree, paths: string[]): Promise<Map<string, string[]>> {
  const code = await CodeBase.of(tree);
  const entries = paths.map(async (path): Promise<[string, string[]]> => {
    const imports = (await code.module(path))?.imports ?? [];
    const files = await Promise.all(imports.map((each) => code.listFiles(path, each)));
    return [path, [...new Set(files.flat())].filter((file) => file !== path)];
  });
  return new Map(await Promise.all(entries));
}
