import { z } from "zod";
import { lazy } from "../util/lazy.js";
import { makePrintable } from "../util/text.js";

export const MAX_FILES = 20;
/** For all files of one message together. */
export const MAX_FILE_BYTES = 10 * 1024 * 1024;
export const MAX_NOTE_LENGTH = 2048;
const MAX_NAME_BYTES = 255;

/** Ends the `reason` of mail that was taken in without its files. */
export const TEXT_ONLY =
  "its files did not arrive, only its text, because the recipient runs an older peermesh. Send them again once it is updated";

/** Why `name` cannot be the name of a copy, if it cannot. */
export function findFileNameFault(name: string): string | undefined {
  if (/^\.{0,2}$|[/\\]/.test(name)) return "is not a plain file name";
  if (/[\n\t]/.test(name) || makePrintable(name) !== name || !name.isWellFormed()) return "has control characters";
  return Buffer.byteLength(name) > MAX_NAME_BYTES ? `is longer than ${MAX_NAME_BYTES} bytes` : undefined;
}

/** Names that differ only in letter case or Unicode form are one file on macOS. */
export function foldFileName(name: string): string {
  return name.normalize("NFKD").toUpperCase().toLowerCase();
}

export function sumBytes(files: readonly { bytes: number }[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}

const file = lazy(() =>
  z.object({ name: z.string().refine((name) => !findFileNameFault(name)), bytes: z.int().nonnegative() }),
);

/** Describes a message's files. It holds no path: the recipient decides where they are. */
export const attachment = lazy(() =>
  z.object({
    /** Names the folder of copies that the sender made. */
    id: z.string().regex(/^[a-f0-9]{24}$/),
    files: z
      .array(file)
      .min(1)
      .max(MAX_FILES)
      .refine((files) => sumBytes(files) <= MAX_FILE_BYTES)
      .refine((files) => new Set(files.map(({ name }) => foldFileName(name))).size === files.length),
    /** The text ends in a note of this length, for releases that know no files. */
    noteLength: z.int().nonnegative().max(MAX_NOTE_LENGTH),
    /** Encrypts the files on their way to another machine. */
    key: z
      .string()
      .regex(/^[a-f0-9]{64}$/)
      .optional(),
  }),
);

export type Attachment = z.infer<typeof attachment>;

/** The text as its sender wrote it. */
export function stripNote({ text, attached }: { text: string; attached?: Attachment }): string {
  return attached ? text.slice(0, Math.max(0, text.length - attached.noteLength)) : text;
}
