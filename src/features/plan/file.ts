import { constants } from "node:fs";
import { copyFile, lstat, mkdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { findProject } from "../../project/project.js";
import { writeAtomic } from "../../storage/atomic-file.js";
import { decodeText } from "../../util/encoding.js";
import { errorText, ignore, tolerate } from "../../util/errors.js";
import { digest } from "../../util/text.js";

const MAX_BYTES = 256 * 1024;
/** Files in these folders are run as code or read as config. */
const CLOSED_FOLDERS = [".git", ".opencode"];

/** The real path of a file that may not exist yet. */
async function resolveRealPath(path: string): Promise<string> {
  const real = await tolerate(realpath(path), "ENOENT");
  if (real) return real;
  if (await tolerate(lstat(path), "ENOENT")) throw new Error(`${path} is a link that leads nowhere`);
  return join(await resolveRealPath(dirname(path)), basename(path));
}

/** A plan on disk. Its place is checked at each use, since links can change while the planner works. */
export class PlanFile {
  constructor(
    private readonly directory: string,
    readonly name: string,
    /** The digest of what we last wrote. Anything else in the file is the user's. */
    public written?: string,
  ) {}

  async locate(): Promise<string> {
    try {
      const { worktree } = await findProject(this.directory);
      const path = await resolveRealPath(resolve(this.directory, this.name));
      const parts = relative(worktree, path).split(sep);
      if (parts[0] === ".." || this.name.startsWith("~/")) throw new Error(`it is outside the project ${worktree}`);
      const closed = parts.find((part) => CLOSED_FOLDERS.includes(part.toLowerCase()));
      if (closed) throw new Error(`it is inside ${closed}`);
      if (this.name.endsWith("/") || (await tolerate(stat(path), "ENOENT"))?.isFile() === false)
        throw new Error("it is not a plain file");
      return path;
    } catch (cause) {
      throw new Error(`${this.name} cannot hold a plan: ${errorText(cause)}. Name another with /plan:FILE.`, { cause });
    }
  }

  async read(): Promise<string> {
    const path = await this.locate();
    const stats = await tolerate(stat(path), "ENOENT");
    if (!stats) throw new Error(`${this.name} does not exist. Start a plan with /plan <requirement>.`);
    if (stats.size > MAX_BYTES) throw new Error(`${this.name} is larger than ${MAX_BYTES / 1024} KiB. Shorten it.`);
    try {
      return decodeText(await readFile(path));
    } catch (cause) {
      throw new Error(`${this.name} cannot be read: ${errorText(cause)}.`, { cause });
    }
  }

  /** Returns the name of the backup, if there was something to keep. */
  async write(text: string): Promise<string | undefined> {
    const path = await this.locate();
    const before = await tolerate(stat(path), "ENOENT");
    const current = this.written && (await this.read().catch(ignore("a file that cannot be read is backed up")));
    const isOurs = !!current && digest(32, current) === this.written;
    const backup = before && !isOurs ? await backUp(path) : undefined;
    await mkdir(dirname(path), { recursive: true });
    await writeAtomic(path, text, { mode: before ? before.mode & 0o777 : 0o644 });
    this.written = digest(32, text);
    return backup;
  }
}

async function backUp(path: string): Promise<string> {
  for (let number = 1; ; number++) {
    const backup = `${path}.${number}.bak`;
    const copied = copyFile(path, backup, constants.COPYFILE_EXCL).then(() => true);
    if (await tolerate(copied, "EEXIST")) return basename(backup);
  }
}
