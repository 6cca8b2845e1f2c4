import { access, constants, stat } from "node:fs/promises";
import { delimiter, isAbsolute, join } from "node:path";
import { ignore } from "../errors.js";

/** Returns the first executable file with one of `names` in an absolute folder of PATH, or else among `otherPaths`. */
export async function findProgram(names: string[], otherPaths: string[] = []): Promise<string | undefined> {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  for (const path of [...names.flatMap((name) => folders.map((folder) => join(folder, name))), ...otherPaths]) {
    const stats = await access(path, constants.X_OK)
      .then(() => stat(path))
      .catch(ignore("it is missing or not executable"));
    if (stats?.isFile()) return path;
  }
  return undefined;
}
