import { type FSWatcher, watch } from "node:fs";
import { join } from "node:path";
import { errorCode, errorText } from "../util/errors.js";
import { isBelow } from "./paths.js";

/** Watches folders and files that come and go. The caller adds one again when its parent reports a change. */
export class FolderWatch {
  private readonly watchers = new Map<string, FSWatcher>();
  private closed = false;

  /** `name` is null if the system does not report it. */
  constructor(
    private readonly onChange: (folder: string, name: string | null) => void,
    private readonly report: (problem: string) => void,
  ) {}

  /** Does nothing if the folder is watched already or is not there. Add before reading, and no change is missed. */
  add(folder: string): void {
    if (this.closed || this.watchers.has(folder)) return;
    const failed = (error: unknown): void => {
      this.drop(folder);
      if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return;
      const cause = errorCode(error) ?? errorText(error);
      this.report(`a folder cannot be watched (${cause}), so this may lag. Raise the system's limit on file watchers.`);
    };
    const changed = (event: string, name: string | null): void => {
      // A watcher follows the removed folder, not its path, so it must be replaced.
      if (event === "rename" && name && this.watchers.has(join(folder, name))) this.drop(join(folder, name));
      this.onChange(folder, name);
    };
    try {
      this.watchers.set(folder, watch(folder, changed).on("error", failed));
    } catch (error) {
      failed(error);
    }
  }

  close(): void {
    this.closed = true;
    for (const watcher of this.watchers.values()) watcher.close();
  }

  private drop(folder: string): void {
    for (const [path, watcher] of this.watchers)
      if ((path === folder || isBelow(folder, path)) && this.watchers.delete(path)) watcher.close();
  }
}
