import { constants, type FileHandle, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { Serial } from "../../../util/async.js";
import { errorText } from "../../../util/errors.js";

const MAX_FILE_BYTES = 4 * 1024 ** 3;

/** Opens a regular file without emptying it. It follows no link, because the permission is for `path` itself. */
export async function openOutput(path: string): Promise<FileHandle> {
  const { O_WRONLY, O_CREAT, O_NONBLOCK, O_NOFOLLOW } = constants;
  try {
    await mkdir(dirname(path), { recursive: true });
    const file = await open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOFOLLOW, 0o666);
    if ((await file.stat()).isFile()) return file;
    await file.close();
    throw new Error("it is not a regular file");
  } catch (error) {
    throw new Error(`output_path ${JSON.stringify(path)} cannot be written (${errorText(error)}). Name another file.`);
  }
}

/** A file that gets a job's output as it comes. No call rejects. */
export class OutputFile {
  /** Why the file is incomplete. */
  fault: string | undefined;
  readonly #serial = new Serial();
  #size = 0;
  #isBegun = false;
  #isClosed = false;

  constructor(private readonly file: FileHandle) {}

  /** The first call empties the file, so the old content survives if the program never starts. */
  add(chunk: Buffer): Promise<void> {
    return this.#serial.run(async () => {
      if (this.fault || this.#isClosed) return;
      try {
        if (!this.#isBegun) await this.file.truncate();
        this.#isBegun = true;
        this.#size += chunk.length;
        if (this.#size > MAX_FILE_BYTES) throw new Error("it has reached its limit of 4 GiB");
        await this.file.writeFile(chunk);
      } catch (error) {
        this.fault = errorText(error);
      }
    });
  }

  close(): Promise<void> {
    return this.#serial.run(() => {
      this.#isClosed = true;
      return this.file.close().catch((error: unknown) => {
        this.fault ??= errorText(error);
      });
    });
  }
}
