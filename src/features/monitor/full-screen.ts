import { PassThrough } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import terminalKit from "terminal-kit";
import { type Line, type Style, truncateLine } from "./cells.js";

/** No wrapping, so that the terminal clips a line that we measured too short, and marks around pasted text. */
const ENTER = "\x1b[?7l\x1b[?2004h";
const LEAVE = "\x1b[?2004l\x1b[?7h\x1b[?25h";
const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";

export interface ScreenEvents {
  /** A character, or a name such as "UP", "ENTER" or "CTRL_C". */
  onKey(key: string, isCharacter: boolean): void;
  /** Pasted text never counts as keys. */
  onPaste(text: string): void;
  onResize(): void;
  onLost(): void;
}

/** Takes over the terminal on standard output until `close`, or until the process exits. */
export class FullScreen {
  /** terminal-kit hangs on a piece of a UTF-8 character, so it reads from here and gets only whole ones. */
  private readonly keys = new PassThrough();
  private readonly decoder = new StringDecoder();
  private readonly terminal = terminalKit.createTerminal({
    stdin: Object.assign(this.keys, { setRawMode: () => {} }),
    stdout: process.stdout,
    generic: "xterm",
    appId: "xterm",
    appName: "xterm",
    isTTY: true,
  });
  private readonly hasColour = !process.env.NO_COLOR;
  private drawn: string[] = [];
  private pasted: string | undefined;
  private isClosed = false;

  constructor(private readonly events: ScreenEvents) {
    const { terminal } = this;
    process.prependOnceListener("exit", this.close);
    process.stdout.on("resize", this.onResize).on("error", events.onLost);
    terminal.fullscreen(true);
    terminal.hideCursor().noFormat(ENTER);
    if (!process.stdin.isTTY) return;
    terminal.on("key", (key: string, _: unknown, data: { isCharacter: boolean }) =>
      events.onKey(key, data.isCharacter),
    );
    terminal.grabInput(true);
    process.stdin.on("error", events.onLost).on("end", events.onLost).setRawMode(true).on("data", this.onInput);
  }

  get columns(): number {
    return process.stdout.columns || 80;
  }

  get rows(): number {
    return process.stdout.rows || 24;
  }

  /** Writes only the lines that have changed. */
  draw(lines: readonly Line[]): void {
    if (this.isClosed) return;
    process.stdout.cork();
    for (let row = 0; row < this.rows; row++) {
      const line = truncateLine(lines[row] ?? [], this.columns);
      const picture = JSON.stringify(line);
      if (picture === this.drawn[row]) continue;
      this.drawn[row] = picture;
      this.terminal.moveTo(1, row + 1).eraseLine();
      for (const { text, style } of line) {
        if (style) this.setStyle(style);
        this.terminal.noFormat(text);
        if (style) this.terminal.styleReset();
      }
    }
    process.stdout.uncork();
  }

  readonly close = (): void => {
    if (this.isClosed) return;
    this.isClosed = true;
    process.off("exit", this.close);
    process.stdout.off("resize", this.onResize);
    while (process.stdout.writableCorked) process.stdout.uncork();
    this.terminal.grabInput(false);
    this.terminal.styleReset().noFormat(LEAVE);
    this.terminal.fullscreen(false);
    if (process.stdin.isTTY) process.stdin.off("data", this.onInput).setRawMode(false).pause();
  };

  private setStyle(style: Style): void {
    const { terminal } = this;
    if (style === "title" || style === "chosen") terminal.bold();
    if (style === "chosen") terminal.inverse();
    if (style === "faint") terminal.dim();
    if (!this.hasColour) return;
    if (style === "alert") terminal.brightRed();
    if (style === "warning") terminal.yellow();
    if (style === "good") terminal.green();
  }

  private readonly onResize = (): void => {
    this.drawn = [];
    this.events.onResize();
  };

  private readonly onInput = (bytes: Buffer): void => this.read(this.decoder.write(bytes));

  private read(input: string): void {
    const text = (this.pasted ?? "") + input;
    const mark = this.pasted === undefined ? PASTE_START : PASTE_END;
    const at = text.indexOf(mark);
    const before = at < 0 ? text : text.slice(0, at);
    if (mark === PASTE_START) {
      if (before) this.keys.write(before);
      if (at >= 0) this.pasted = "";
    } else if (at < 0) this.pasted = text;
    else {
      this.pasted = undefined;
      this.events.onPaste(before.replace(/\r\n?/g, "\n"));
    }
    if (at >= 0) this.read(text.slice(at + mark.length));
  }
}
