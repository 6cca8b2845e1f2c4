/** Reads and saves another program's settings, keeping the file's link, mode and encoding. */
import { constants } from "node:fs";
import { access, readlink, realpath, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { writeAtomic } from "../../../storage/atomic-file.js";
import { disk } from "../../../storage/disk.js";
import { decodeText, encodeLike } from "../../../util/encoding.js";
import { errorText, tolerate } from "../../../util/errors.js";
import { detectLineEnd, lineAt, parseJsonc } from "./jsonc.js";

export interface SettingsFile {
  path: string;
  /** What was on disk. Undefined if the file is missing. */
  bytes: Buffer | undefined;
  /** For JSON, always holds an object: a missing or blank file reads as an empty one. */
  text: string;
  validate(text: string): string;
}

export interface Change {
  file: SettingsFile;
  /** Undefined deletes the file. */
  text: string | undefined;
}

function asJsonObject(text: string): string {
  const root = parseJsonc(text);
  if (root && root.type !== "object") throw new Error(`line ${lineAt(text, root.offset)}: { expected`);
  const end = detectLineEnd(text);
  return root ? text : `${text}${/[^\r\n]$/.test(text) ? end : ""}{${end}}${end}`;
}

/** Errors name the path and, if known, the line. `validate` returns the text to edit, or throws. */
export async function readSettings(path: string, validate = asJsonObject): Promise<SettingsFile> {
  try {
    const bytes = await disk.read(path);
    return { path, bytes, text: validate(bytes ? decodeText(bytes) : ""), validate };
  } catch (cause) {
    throw new Error(`cannot read ${path}: ${errorText(cause)}`, { cause });
  }
}

/** The file behind any links, even if it is yet to be made. */
async function resolveTarget(path: string): Promise<string> {
  const real = await tolerate(realpath(path), "ENOENT");
  if (real) return real;
  const link = await tolerate(readlink(path), "ENOENT", "EINVAL");
  return link ? resolveTarget(resolve(await realpath(dirname(path)), link)) : path;
}

async function prepare({ file, text }: Change) {
  if (text !== undefined) file.validate(text);
  const target = await resolveTarget(file.path);
  await disk.makeFolder(dirname(target));
  await access(dirname(target), constants.W_OK);
  // A rename would get past a read-only file, which its user has asked us not to change.
  await tolerate(access(target, constants.W_OK), "ENOENT");
  const mode = ((await tolerate(stat(target), "ENOENT"))?.mode ?? 0o600) & 0o7777;
  // Root passes the check of access.
  if ((mode & 0o222) === 0) throw new Error("it is read-only");
  const { bytes } = file;
  if (Buffer.compare((await disk.read(target)) ?? Buffer.of(), bytes ?? Buffer.of()) !== 0) {
    throw new Error("another program changed it meanwhile");
  }
  return {
    path: file.path,
    save: () => (text === undefined ? disk.remove(target) : writeAtomic(target, encodeLike(text, bytes), { mode })),
    undo: () => (bytes ? writeAtomic(target, bytes, { mode }) : disk.remove(target)),
  };
}

/** Saves all files or none, each in one step, and keeps their links, modes and encodings. */
async function saveSettings(changes: readonly Change[]): Promise<void> {
  const failure = (path: string) => (cause: unknown) => {
    throw new Error(`cannot write ${path}: ${errorText(cause)}`, { cause });
  };
  const steps: Awaited<ReturnType<typeof prepare>>[] = [];
  for (const change of changes) steps.push(await prepare(change).catch(failure(change.file.path)));
  for (const [index, { path, save }] of steps.entries()) {
    await save().catch(async (cause: unknown) => {
      for (const done of steps.slice(0, index)) await done.undo();
      failure(path)(cause);
    });
  }
}

/** Saves the planned texts that differ from their files, and gives those files' paths. */
export async function changeSettings(planning: Promise<Change[]>): Promise<string[]> {
  try {
    const changes = (await planning).filter(({ file, text }) => (text === undefined ? file.bytes : text !== file.text));
    await saveSettings(changes);
    return changes.map(({ file }) => file.path);
  } catch (cause) {
    throw new Error(`${errorText(cause)}. No file was changed. Fix that and run this again.`, { cause });
  }
}
