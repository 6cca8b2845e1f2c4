/** Which files a tool may read for an agent whose user is not asked about the call. */
import { relative } from "node:path";
import { resolveWriteTarget } from "../../project/edit-paths.js";
import { git, splitFields } from "../../project/git.js";
import { findProject } from "../../project/project.js";
import { isBelow, tryRealpath } from "../../storage/paths.js";

const WAY_OUT =
  "Read it with your own tools and send the text, or copy it to a path in your folder that git does not ignore.";

/** Rejects unless each file is in `directory` and git would track it. Secrets usually lie outside, or are ignored. */
export async function requireProjectFiles(directory: string, paths: readonly string[]): Promise<void> {
  const root = await tryRealpath(directory);
  const files = await Promise.all(paths.map((path) => resolveWriteTarget(path)));
  const refuse = (file: string, cause: string): never => {
    throw new Error(`${JSON.stringify(file)} cannot be attached, because ${cause}. ${WAY_OUT}`);
  };
  for (const file of files) {
    if (!isBelow(root, file)) refuse(file, `it is outside ${root}`);
    if (/(^|\/)\.git(\/|$)/i.test(relative(root, file))) refuse(file, "it is one of git's own files");
  }
  if (!(await findProject(root)).git) return;
  const options = { input: files.map((file) => `${file}\0`).join(""), tolerate: [1] };
  const [ignored] = splitFields(await git(root, ["check-ignore", "-z", "--stdin"], options));
  if (ignored) refuse(ignored, "git ignores it");
}
