import { lstat, mkdir, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { disk } from "../storage/disk.js";
import { tolerate } from "../util/errors.js";
import { resolveOwnFile } from "../util/own-package.js";

const SDK = "@opencode-ai/plugin";

const resolveLink = (folder: string): string => join(folder, "node_modules", SDK);

async function linkSdk(folder: string): Promise<void> {
  await tolerate(symlink(resolveOwnFile("dist/sdk"), resolveLink(folder)), "EEXIST");
}

/** The link to the SDK leads nowhere once this package has moved, or has been upgraded from release 0.1.0. */
export async function mendSdkLink(folder: string): Promise<void> {
  const link = resolveLink(folder);
  if (!(await tolerate(lstat(link), "ENOENT")) || (await tolerate(stat(link), "ENOENT"))) return;
  await disk.remove(link);
  await linkSdk(folder);
}

/**
 * OpenCode installs its SDK into every `.opencode` folder and waits for that at start, for minutes when offline.
 * A folder that is new because of our state gets the SDK as a link, with the files that say it is installed.
 */
export async function prepareConfigFolder(folder: string): Promise<void> {
  await mendSdkLink(folder);
  if ((await disk.list(folder)).includes("package.json")) return;
  const create = (name: string, text: string): Promise<unknown> =>
    tolerate(writeFile(join(folder, name), text, { flag: "wx" }), "EEXIST");
  const dependencies = { [SDK]: "*" };
  await mkdir(folder, { recursive: true });
  await create(".gitignore", "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n");
  await mkdir(join(folder, "node_modules", "@opencode-ai"), { recursive: true });
  await linkSdk(folder);
  await create("package-lock.json", `${JSON.stringify({ lockfileVersion: 3, packages: { "": { dependencies } } })}\n`);
  await create("package.json", `${JSON.stringify({ dependencies })}\n`);
}
