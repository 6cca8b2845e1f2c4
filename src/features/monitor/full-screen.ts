import stringWidth from "string-width";

/** The alternate screen, no cursor, and no wrapping: a line that we measured too short is clipped by the terminal. */
const ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE = "\x1b[?7h\x1b[?25h\x1b[?1049l";
const QUIT_KEYS = ["q", "\x03", "\x04"];

const graphemes = new Intl.Segmenter();

function truncate(line: string, columns: number): string {
  let width = 0;
  let cut = 0;
  for (const { segment, index } of graphemes.segment(line)) {
    if (width < columns) cut = index;
    width += stringWidth(segment);
    if (width > columns) return `${line.slice(0, cut)}…`;
  }
  return line;
}

/** Takes over the terminal on standard output until `close`. */
export class FullScreen {
  private readonly onKeys = (keys: Buffer): void => {
    if (QUIT_KEYS.some((key) => keys.includes(key))) this.onQuit();
  };

  constructor(
    private readonly onResize: () => void,
    private readonly onQuit: () => void,
  ) {
    process.once("exit", this.close);
    process.stdout.on("resize", onResize).write(ENTER);
    if (process.stdin.isTTY) process.stdin.on("error", onQuit).setRawMode(true).on("data", this.onKeys);
  }

  get rows(): number {
    return process.stdout.rows || 24;
  }

  /** `lines` hold no control characters. Those that are not indented are headings. */
  draw(lines: readonly string[]): void {
    const drawn = lines.slice(0, this.rows).map((line) => {
      const text = truncate(line, process.stdout.columns || 80);
      return `\x1b[2K${line.startsWith(" ") ? text : `\x1b[1m${text}\x1b[0m`}`;
    });
    process.stdout.write(`\x1b[H${drawn.join("\r\n")}${drawn.length < this.rows ? "\r\n\x1b[J" : ""}`);
  }

  readonly close = (): void => {
    process.off("exit", this.close);
    process.stdout.off("resize", this.onResize).write(LEAVE);
    if (process.stdin.isTTY) process.stdin.off("data", this.onKeys).setRawMode(false).pause();
  };
}
