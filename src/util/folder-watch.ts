import { type FSWatcher, watch } from "node:fs";
import { join } from "node:path";
import { isBelow } from "../storage/paths.js";
import { errorCode, errorText } from "./errors.js";

/** Watches folders and files that come and go. The caller adds one again when its parent tells of it. */
export class FolderWatch {
  private readonly watchers = new Map<string, FSWatcher>();
  private closed = false;

  /** `name` is null where the system does not tell. */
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
      // A watcher stays with the folder that was removed, and not with its path.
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
