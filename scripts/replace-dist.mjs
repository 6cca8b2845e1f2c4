/** Hosts and hooks run from dist/ during a build, so no file there is ever missing or half written. */
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

async function replaceFile(name, content) {
  const path = join("dist", name);
  // A file that cannot be read is written again.
  const present = await readFile(path).catch(() => undefined);
  if (present?.equals(Buffer.from(content))) return;
  const temp = `${path}.${process.pid}.tmp`;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(temp, content, { mode: name === "cli.js" ? 0o755 : 0o644 });
  await rename(temp, path);
}

/** Takes the content of each file by its name. Chunks come before the entries that import them, and old code goes last. */
export async function replaceDist(files) {
  const chunks = [...files.keys()].filter((name) => name.startsWith("chunks/"));
  for (const name of new Set([...chunks, ...files.keys()])) await replaceFile(name, files.get(name));
  for (const name of await readdir("dist", { recursive: true })) {
    if (/\.js(\.map)?$/.test(name) && !files.has(name)) await rm(join("dist", name), { force: true });
  }
}
