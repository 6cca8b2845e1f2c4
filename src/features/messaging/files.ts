import { basename, resolve } from "node:path";
import type { ToolContext } from "../../api/tool-context.js";
import { checkSources, type FileSource } from "../../mesh/attach.js";
import { resolveWriteTarget } from "../../project/edit-paths.js";
import { expandHome } from "../../storage/paths.js";

/** Asks for the right to read each file, by the path given and by the one behind its links. Only the latter is read. */
export async function allowFiles(given: readonly string[], context: ToolContext): Promise<FileSource[]> {
  checkSources(given, context.directory);
  const paths = given.map((path) => resolve(context.directory, expandHome(path)));
  const files = await Promise.all(
    paths.map(async (path) => ({ name: basename(path), realPath: await resolveWriteTarget(path) })),
  );
  await context.allow({ to: "read", paths: [...paths, ...files.map(({ realPath }) => realPath)] });
  return files;
}
