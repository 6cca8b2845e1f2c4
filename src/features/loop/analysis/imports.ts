import type { Tree } from "../repo/tree.js";
import { CodeBase } from "./code-base.js";

/** The repository's files that each of these imports. A file that cannot be read as code imports none. */
export async function listImportedFiles(tree: Tree, paths: string[]): Promise<Map<string, string[]>> {
  const code = await CodeBase.load(tree);
  const entries = paths.map(async (path): Promise<[string, string[]]> => {
    const imports = (await code.module(path))?.imports ?? [];
    const files = await Promise.all(imports.map((each) => code.listFiles(path, each)));
    return [path, [...new Set(files.flat())].filter((file) => file !== path)];
  });
  return new Map(await Promise.all(entries));
}
