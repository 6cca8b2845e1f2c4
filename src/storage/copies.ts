/** Folders that each hold the copies of one message's files. */
import { lstat, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { ignore, tolerate } from "../util/errors.js";
import { disk } from "./disk.js";

export interface FileContent {
  name: string;
  content: Uint8Array;
}

type Listed = readonly { name: string; bytes: number }[];

export function removeCopies(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true });
}

/** Resolves once all are durable. No message may name the folder before that. */
export async function writeCopies(folder: string, files: readonly FileContent[]): Promise<void> {
  try {
    await disk.makeFolder(folder);
    for (const { name, content } of files) await disk.write(join(folder, name), content, { sync: true });
    await disk.syncFolder(folder);
  } catch (error) {
    await removeCopies(folder).catch(ignore("it is collected later, as no message names it"));
    throw error;
  }
}

export async function areCopiesWhole(folder: string, files: Listed): Promise<boolean> {
  for (const { name, bytes } of files) {
    const stats = await tolerate(lstat(join(folder, name)), "ENOENT", "ENOTDIR");
    if (!stats?.isFile() || stats.size !== bytes) return false;
  }
  return true;
}

/** The files, one after the other. Undefined unless all are whole. */
export async function readCopies(folder: string, files: Listed): Promise<Buffer | undefined> {
  if (!(await areCopiesWhole(folder, files))) return undefined;
  return Buffer.concat(await Promise.all(files.map(({ name }) => readFile(join(folder, name)))));
}
