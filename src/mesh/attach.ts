/** Reads the files that a send names, and makes the copies that go with its message. */
import { randomBytes } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { open, realpath, stat } from "node:fs/promises";
import { basename, extname, join, resolve } from "node:path";
import type { MailboxHandle } from "../delivery/handle.js";
import type { SendResult } from "../delivery/outcome.js";
import { findFileNameFault, foldFileName, MAX_FILE_BYTES, MAX_FILES, MAX_NOTE_LENGTH } from "../mailbox/attachment.js";
import type { Draft } from "../mailbox/outbox.js";
import { parseMachine } from "../mailbox/state.js";
import { type FileContent, removeCopies, writeCopies } from "../storage/copies.js";
import type { Paths } from "../storage/paths.js";
import { errorCode, errorText, ignore } from "../util/errors.js";
import { pluralize, toOneLine } from "../util/text.js";

/** A path, or content that is in no file. `realPath` is read only if no link is on the way to it. */
export type FileSource = string | { name: string; content: string | Uint8Array } | { name: string; realPath: string };

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file. Check the path",
  ENOTDIR: "there is no such file. Check the path",
  EACCES: "you may not read it. Check its permissions",
};

function refuse(what: string, why: string): Error {
  return new Error(`${JSON.stringify(toOneLine(what, 300))} cannot be attached: ${why}.`);
}

function getName(source: FileSource): string {
  return typeof source === "string" ? basename(source) : source.name;
}

/** Checks what needs no disk, and fixes relative paths to `directory`. */
export function checkSources(sources: readonly FileSource[], directory = "."): FileSource[] {
  if (sources.length > MAX_FILES)
    throw new Error(`${sources.length} files are attached and the limit is ${MAX_FILES}. Pack them into one archive.`);
  return sources.map((given) => {
    if (given === "") throw new Error("the path of a file to attach is empty.");
    const source = typeof given === "string" ? resolve(directory, given) : given;
    const fault = findFileNameFault(getName(source));
    if (fault) throw refuse(typeof source === "string" ? source : source.name, `its name ${fault}. Rename it`);
    return source;
  });
}

function checkTotal(bytes: number): void {
  if (bytes <= MAX_FILE_BYTES) return;
  const [size, most] = [bytes, MAX_FILE_BYTES].map((count) => count.toLocaleString("en-US"));
  throw new Error(
    `the files are ${size} bytes and the limit is ${most} (10 MiB) a message. Compress them, or send them in parts.`,
  );
}

function checkKind(stats: Stats): void {
  if (stats.isDirectory()) throw new Error("it is a folder. Name its files, or pack it into an archive");
  if (!stats.isFile()) throw new Error("it is a pipe, socket or device. Save its content to a regular file");
}

async function readRegularFile(path: string, size: number): Promise<Buffer> {
  if ((await realpath(path)) !== path) throw new Error("it leads through a link that was not there before. Try again");
  // A pipe that took the file's place must not block the open.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    checkKind(await file.stat());
    const chunks: Buffer[] = [];
    // A file that grows is copied as far as it reached. One in /proc has content, but no size.
    const stream = file.createReadStream({ end: size > 0 ? size - 1 : MAX_FILE_BYTES, autoClose: false });
    for await (const chunk of stream as AsyncIterable<Buffer>) chunks.push(chunk);
    return Buffer.concat(chunks);
  } finally {
    await file.close();
  }
}

/** Finds a source's size without reading it. */
async function measure(source: FileSource): Promise<{ bytes: number; read(): Promise<Uint8Array> }> {
  if (typeof source !== "string" && "content" in source) {
    return { bytes: Buffer.byteLength(source.content), read: async () => Buffer.from(source.content) };
  }
  const given = typeof source === "string" ? source : source.realPath;
  const explain = (error: unknown): never => {
    throw refuse(given, CAUSES[errorCode(error) ?? ""] ?? errorText(error));
  };
  try {
    const stats = await stat(given);
    checkKind(stats);
    const path = typeof source === "string" ? await realpath(given) : given;
    return { bytes: stats.size, read: () => readRegularFile(path, stats.size).catch(explain) };
  } catch (error) {
    return explain(error);
  }
}

/** A second `index.ts` becomes `index-2.ts`. */
function chooseName(name: string, taken: readonly FileContent[]): string {
  const isTaken = (one: string): boolean => taken.some((file) => foldFileName(file.name) === foldFileName(one));
  const ending = extname(name);
  let chosen = name;
  for (let count = 2; isTaken(chosen); count++) chosen = `${basename(name, ending)}-${count}${ending}`;
  if (findFileNameFault(chosen)) throw refuse(name, "another file has the same name. Rename one");
  return chosen;
}

/** Takes what `checkSources` gave. Reads nothing unless all are regular files that fit together. */
export async function readSources(sources: readonly FileSource[]): Promise<FileContent[]> {
  const measured = await Promise.all(sources.map(async (one) => ({ name: getName(one), ...(await measure(one)) })));
  checkTotal(measured.reduce((sum, { bytes }) => sum + bytes, 0));
  const files: FileContent[] = [];
  for (const { name, read } of measured) {
    files.push({ name: chooseName(name, files), content: await read() });
    checkTotal(files.reduce((sum, { content }) => sum + content.length, 0));
  }
  return files;
}

/** What a release without attachments shows after the text. It counts towards that release's limit, so it may be short. */
function buildNote(files: readonly FileContent[], folder: string | undefined, room: number): string {
  const count = `${pluralize(files.length, "file")} attached`;
  const names = files.map(({ name }) => JSON.stringify(name)).join(", ");
  const where = folder ? `, in ${folder}` : ". Update peermesh to receive files";
  const notes = [`${count} (${names})${where}`, `${count}${where}`].map((note) => `\n\n[peermesh: ${note}]`);
  return notes.find((note) => Buffer.byteLength(note) <= Math.min(room, MAX_NOTE_LENGTH)) ?? `\n[${count}]`;
}

/**
 * Copies the files and adds them to the draft. The copies are durable before the message is. They go straight to a
 * local recipient's mailbox, and wait in the sender's own for another machine. Returns their folder.
 */
export async function attachFiles(
  draft: Draft,
  files: readonly FileContent[],
  { from, paths, maxTextBytes }: { from: string; paths: Paths; maxTextBytes: number },
): Promise<string> {
  const isRemote = parseMachine(draft.to) !== undefined;
  const id = randomBytes(12).toString("hex");
  const folder = join(paths.files(isRemote ? from : draft.to), id);
  await writeCopies(folder, files);
  const note = buildNote(files, isRemote ? undefined : folder, maxTextBytes - Buffer.byteLength(draft.letter.text));
  draft.letter.text += note;
  draft.letter.attached = {
    id,
    files: files.map(({ name, content }) => ({ name, bytes: content.length })),
    noteLength: note.length,
    key: isRemote ? randomBytes(32).toString("hex") : undefined,
  };
  return folder;
}

/** Sends a draft whose copies are in `folder`. Throws if a release that knows no files holds the sender's mailbox. */
export async function sendAttached(own: MailboxHandle, draft: Draft, folder: string): Promise<SendResult> {
  try {
    return await own.run("sendFiles", draft);
  } catch (error) {
    if (!errorText(error).includes('has no "sendFiles"')) throw error;
    await removeCopies(folder).catch(ignore("it is collected later, as no message names it"));
    throw new Error(
      "nothing was sent: a process with an older peermesh has the sender's mailbox open, and cannot send files. Restart it, or send under another name.",
    );
  }
}
