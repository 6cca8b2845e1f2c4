import { lstat, mkdir, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { disk } from "../storage/disk.js";
import { tolerate } from "../util/errors.js";
import { resolveOwnFile } from "../util/own-package.js";

const SDK = "@opencode-ai/plugin";

/**
 * OpenCode installs its SDK into every `.opencode` folder and waits for that at start, for minutes when offline.
 * A folder that is new because of our state gets the SDK as a link, with the files that say it is installed.
 */
export async function prepareConfigFolder(folder: string): Promise<void> {
  const link = join(folder, "node_modules", SDK);
  // A link leads nowhere once this package has moved.
  const isDangling = (await tolerate(lstat(link), "ENOENT")) && !(await tolerate(stat(link), "ENOENT"));
  if (!isDangling && (await disk.list(folder)).includes("package.json")) return;
  const create = (name: string, text: string): Promise<unknown> =>
    tolerate(writeFile(join(folder, name), text, { flag: "wx" }), "EEXIST");
  const dependencies = { [SDK]: "*" };
  await mkdir(folder, { recursive: true });
  await create(".gitignore", "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n");
  await mkdir(join(folder, "node_modules", "@opencode-ai"), { recursive: true });
  if (isDangling) await disk.remove(link);
  await tolerate(symlink(resolveOwnFile("dist/sdk"), link), "EEXIST");
  await create("package-lock.json", `${JSON.stringify({ lockfileVersion: 3, packages: { "": { dependencies } } })}\n`);
  await create("package.json", `${JSON.stringify({ dependencies })}\n`);
}
