import { setImmediate as nextTurn } from "node:timers/promises";
import { compilePattern } from "../../../util/pattern.js";
import { fromWholeCharacter, toReadable } from "./excerpt.js";
import type { Spool } from "./spool.js";

/** The search yields to the event loop after each step, so that no pattern blocks the host for long. */
const STEP_BYTES = 8192;
/** A match of up to this length is found wherever the output was split. */
const OVERLAP_BYTES = 2048;
const NEWLINE = 10;

type Matcher = (text: string) => boolean;

/** Letter case counts, and ^ and $ match at each line. Throws for a pattern that is bad or too costly. */
export function createOutputMatcher(pattern: string): Matcher {
  return compilePattern(pattern, "lines");
}

/** Looks for a pattern in the output after a position, at its own pace: the job never waits for it. */
export class OutputSearch {
  matched = false;
  #skipped = 0;
  #carried: Buffer = Buffer.alloc(0);

  constructor(
    private readonly spool: Spool,
    private readonly matches: Matcher,
    private position: number,
  ) {}

  get isBehind(): boolean {
    return !this.matched && this.position < this.spool.size;
  }

  /** Bytes that it has not looked at. */
  get missed(): number {
    return this.#skipped + this.spool.size - this.position;
  }

  async step(): Promise<void> {
    const to = Math.min(this.position + STEP_BYTES, this.spool.size);
    const { from, bytes } = await this.spool.read(this.position, to);
    if (from > this.position) this.skipTo(this.spool.size - STEP_BYTES);
    else this.look(to < this.spool.size ? bytes.subarray(0, bytes.lastIndexOf(NEWLINE) + 1 || undefined) : bytes);
    await nextTurn();
  }

  /** Called when time is up. Skips to the end of the output, where a match is most likely. */
  async lookAtEnd(): Promise<void> {
    if (!this.isBehind) return;
    this.skipTo(this.spool.size - STEP_BYTES);
    await this.step();
  }

  private skipTo(position: number): void {
    if (position <= this.position) return;
    this.#skipped += position - this.position;
    this.position = position;
    this.#carried = Buffer.alloc(0);
  }

  private look(bytes: Buffer): void {
    const window = Buffer.concat([this.#carried, bytes]);
    this.position += bytes.length;
    this.matched = this.matches(toReadable(window));
    const cut = window.length - OVERLAP_BYTES;
    this.#carried =
      cut <= 0 ? window : fromWholeCharacter(window.subarray(window.indexOf(NEWLINE, cut - 1) + 1 || cut));
  }
}
