/** A project's pause: while its file exists, mail starts no turn in any session of the project. */
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { writeAtomic } from "../storage/atomic-file.js";
import { disk } from "../storage/disk.js";
import { FolderWatch } from "../storage/folder-watch.js";
import type { Paths } from "../storage/paths.js";
import { Coalesced } from "../util/async.js";
import { errorText, tolerate } from "../util/errors.js";

function resolveFile({ root }: Paths, project: string): string {
  return join(root, "paused", createHash("sha256").update(project).digest("hex").slice(0, 32));
}

/** Since when the project is paused. A damaged file still pauses it. */
export async function readPause(paths: Paths, project: string): Promise<number | undefined> {
  const text = await tolerate(readFile(resolveFile(paths, project), "utf8"), "ENOENT");
  return text === undefined ? undefined : Number.parseInt(text, 10) || 1;
}

export async function beginPause(paths: Paths, project: string): Promise<void> {
  const file = resolveFile(paths, project);
  await disk.makeFolder(dirname(file));
  await writeAtomic(file, `${Date.now()}\n${project}\n`);
}

/** Returns whether the project was paused. */
export async function endPause(paths: Paths, project: string): Promise<boolean> {
  if ((await readPause(paths, project)) === undefined) return false;
  await disk.remove(resolveFile(paths, project));
  return true;
}

/** Follows a project's pause. A new pause is seen at the next `refresh`, and its end at once. */
export class PauseWatch {
  since: number | undefined;
  private watch: FolderWatch | undefined;
  private readonly reading = new Coalesced(() => this.read());

  constructor(
    private readonly paths: Paths,
    private readonly project: string,
    private readonly onChange: (since: number | undefined) => void,
    private readonly report: (problem: string) => void,
    /** Nothing is watched while this is false. */
    private readonly isWanted: () => boolean,
  ) {}

  /** Never rejects. */
  refresh(): Promise<void> {
    return this.reading
      .request()
      .catch((error: unknown) => this.report(`it cannot be told whether the project is stopped: ${errorText(error)}`));
  }

  unwatch(): void {
    this.watch?.close();
    this.watch = undefined;
  }

  private async read(): Promise<void> {
    const since = await readPause(this.paths, this.project);
    if (since === undefined) this.unwatch();
    else if (!this.watch && this.isWanted()) {
      this.watch = new FolderWatch(() => void this.refresh(), this.report);
      this.watch.add(dirname(resolveFile(this.paths, this.project)));
      // The file may have gone before the watch began.
      void this.refresh();
    }
    if (since === this.since) return;
    this.since = since;
    this.onChange(since);
  }
}
