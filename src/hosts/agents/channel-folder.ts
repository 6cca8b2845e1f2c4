/** The temporary folder that holds the sockets of one run. */
import { once } from "node:events";
import { lstat, mkdtemp, readdir, rm } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { errorCode, ignore } from "../../util/errors.js";

const PREFIX = "pm-cli-";
export const HOOK_SOCKET = "hook";
/** A socket's whole path may have about 100 bytes. */
const MAX_FOLDER_BYTES = 75;
/** A younger folder may be about to get its listener. */
const MIN_AGE_MS = 60_000;

async function removeIfAbandoned(folder: string): Promise<void> {
  const found = await lstat(folder);
  if (!found.isDirectory() || found.uid !== process.getuid?.() || Date.now() - found.mtimeMs < MIN_AGE_MS) return;
  const socket = connect(join(folder, HOOK_SOCKET));
  const code = await once(socket, "connect").then(() => undefined, errorCode);
  socket.destroy();
  if (code === "ECONNREFUSED" || code === "ENOENT") await rm(folder, { recursive: true, force: true });
}

/** It first removes the folders that killed hosts have left. */
export async function createChannelFolder(): Promise<string> {
  const parent = Buffer.byteLength(tmpdir()) > MAX_FOLDER_BYTES ? "/tmp" : tmpdir();
  const names = (await readdir(parent).catch(ignore("cleaning up is optional"))) ?? [];
  for (const name of names.filter((one) => one.startsWith(PREFIX)))
    await removeIfAbandoned(join(parent, name)).catch(ignore("the next run tries again"));
  return mkdtemp(join(parent, PREFIX));
}
