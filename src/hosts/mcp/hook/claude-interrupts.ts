/** Claude Code runs no hook when its user breaks off a turn, but it notes that in the transcript. */
import { type FSWatcher, watch } from "node:fs";
import { open } from "node:fs/promises";
import { dirname } from "node:path";
import { Coalesced } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";

const TAIL_BYTES = 16_384;
/** Inside a message's text the quotes would be escaped. */
const NOTE = /"text":"\[Request interrupted by user[^"]*".*"timestamp":"([^"]+)"/g;

/** The time of the last interrupt near the end of the file, or 0. */
async function readLastInterrupt(transcript: string): Promise<number> {
  const file = await open(transcript);
  try {
    const position = Math.max((await file.stat()).size - TAIL_BYTES, 0);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(TAIL_BYTES), 0, TAIL_BYTES, position);
    return Date.parse([...buffer.toString("utf8", 0, bytesRead).matchAll(NOTE)].at(-1)?.[1] ?? "") || 0;
  } finally {
    await file.close();
  }
}

export class InterruptWatch {
  private watcher: FSWatcher | undefined;
  private transcript = "";
  private activeAt = 0;
  private readonly reading = new Coalesced(async () => {
    const at = await readLastInterrupt(this.transcript).catch(ignore("the next change is read again"));
    if (!at || at < this.activeAt || !this.watcher) return;
    this.stop();
    this.onInterrupt();
  });

  constructor(private readonly onInterrupt: () => void) {}

  /** Call it at each sign of a running turn. */
  follow(transcript: string): void {
    this.activeAt = Date.now();
    if (this.watcher && transcript === this.transcript) return;
    this.stop();
    this.transcript = transcript;
    this.start();
  }

  stop(): void {
    this.watcher?.close();
    this.watcher = undefined;
  }

  /** In a session's first turn the file does not exist yet, nor perhaps its folder. */
  private start(path = this.transcript): void {
    const isWaiting = path !== this.transcript;
    try {
      this.watcher = watch(path, { persistent: false }, () => {
        if (isWaiting) this.restart();
        void this.reading.request();
      }).on("error", () => this.stop());
    } catch {
      // Without any watcher, the agent counts as busy until its next turn ends.
      if (dirname(path) !== path) this.start(dirname(path));
    }
  }

  private restart(): void {
    this.stop();
    this.start();
  }
}
