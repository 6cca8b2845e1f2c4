/** A program on a pseudo-terminal, as its user meets it: keys in, a screen out. Nothing here knows OpenCode's version. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import xterm from "@xterm/headless";
import type { Host, HostOptions } from "./host.js";
import { binary } from "./opencode-setup.js";
import { until } from "./scratch.js";
import type { Order } from "./terminal-relay.js";

export interface TerminalOptions extends HostOptions {
  /** 100 by 30 unless given. */
  columns?: number;
  rows?: number;
  /** The spec of the TUI entry, where it is not `plugin`. With `false` there is only the server entry. */
  tuiPlugin?: string | false;
  /** Merged over the generated TUI config, in the form of the host's version. */
  tuiConfig?: Record<string, unknown>;
  /** A running host to attach to. Its own options then configure the server entry. */
  attach?: Host;
  args?: string[];
}

/** How one version of OpenCode is started. */
export interface Launch {
  command: string[];
  env: Record<string, string>;
  /** On screen once keys are read. */
  ready: RegExp;
}

const KEYS = {
  enter: "\r",
  tab: "\t",
  "shift+tab": "\x1b[Z",
  escape: "\x1b",
  backspace: "\x7f",
  up: "\x1b[A",
  down: "\x1b[B",
  right: "\x1b[C",
  left: "\x1b[D",
  pageup: "\x1b[5~",
  pagedown: "\x1b[6~",
};
export type Key = keyof typeof KEYS | `ctrl+${string}`;
export type Sought = string | RegExp;

const RELAY = fileURLToPath(new URL("terminal-relay.ts", import.meta.url));
/** A fresh host's first turn takes 8 s on two cores, and much longer beside another test. */
const PATIENCE_MS = 60_000;
/** A key that follows Esc sooner than this reads as Alt and that key. */
const ESCAPE_GAP_MS = 120;

export class Terminal {
  readonly directory: string;
  readonly emulator: xterm.Terminal;
  readonly #relay: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<unknown>;
  #output = "";
  #errors = "";

  constructor({ command, env }: Launch, { directory, columns = 100, rows = 30 }: TerminalOptions) {
    this.directory = directory;
    this.emulator = new xterm.Terminal({ cols: columns, rows, allowProposedApi: true, logLevel: "off" });
    this.#relay = spawn(binary(), [RELAY, JSON.stringify({ command, columns, rows })], {
      cwd: directory,
      env: { ...env, COLORTERM: "truecolor", BUN_BE_BUN: "1" },
      detached: true,
    });
    this.#exited = once(this.#relay, "exit");
    // A key may be on its way when the program exits.
    this.#relay.stdin.on("error", () => {});
    this.#relay.stderr.setEncoding("utf8").on("data", (text) => {
      this.#errors += text;
    });
    this.#relay.stdout.setEncoding("utf8").on("data", (text) => {
      this.#output += text;
      this.emulator.write(text);
    });
    this.emulator.onData((answer) => this.type(answer));
  }

  get pid() {
    return Number.parseInt(this.#errors, 10);
  }

  running() {
    return this.#relay.exitCode === null && this.#relay.signalCode === null;
  }

  /** Everything that the program has written, escape sequences included. */
  output() {
    return this.#output;
  }

  screen() {
    const { active } = this.emulator.buffer;
    const line = (row: number) =>
      active.getLine(active.baseY + row)?.translateToString(false, 0, this.emulator.cols) ?? "";
    return Array.from({ length: this.emulator.rows }, (_, row) => line(row).trimEnd()).join("\n");
  }

  shows(sought: Sought) {
    return typeof sought === "string" ? this.screen().includes(sought) : sought.test(this.screen());
  }

  /** Returns the screen that has it. */
  waitFor(sought: Sought, timeoutMs = PATIENCE_MS) {
    const find = () => !this.#isDrawing() && this.shows(sought) && this.screen();
    return this.until(find, `${sought} on screen`, timeoutMs);
  }

  async waitForGone(sought: Sought, timeoutMs = PATIENCE_MS) {
    await this.until(() => !this.#isDrawing() && !this.shows(sought), `${sought} to leave the screen`, timeoutMs);
  }

  /** Waits for any condition. A failure shows the screen, and what was on it for a while, such as a toast. */
  async until<T>(condition: () => T | Promise<T>, what: string, timeoutMs = PATIENCE_MS) {
    const seen = new Set<string>();
    const check = async () => {
      for (const line of this.screen().split("\n")) seen.add(line);
      const value = await condition();
      if (!value && !this.running()) throw new Error(`the program exited before: ${what}\n${this.#errors}`);
      return value;
    };
    return until(check, what, timeoutMs).catch((error: Error) => {
      const passed = [...seen].filter((line) => !this.shows(line)).slice(-20);
      throw new Error([error.message, this.screen(), "Lines that came and went:", ...passed].join("\n"));
    });
  }

  type(text: string) {
    this.#order({ write: text });
  }

  paste(text: string) {
    this.type(`\x1b[200~${text.replaceAll("\n", "\r")}\x1b[201~`);
  }

  async press(...keys: Key[]) {
    for (const key of keys) {
      this.type(key in KEYS ? KEYS[key] : String.fromCharCode(key.charCodeAt("ctrl+".length) & 0x1f));
      if (key === "escape") await sleep(ESCAPE_GAP_MS);
    }
  }

  /** Types, and waits until the end of the text stands before the cursor. */
  async write(text: string) {
    this.type(text);
    await this.until(() => {
      const typed = this.#beforeCursor().trimEnd();
      const lastWord = text.trimEnd().split(/\b|\s/).at(-1) ?? "";
      const overlap = text.trimEnd().slice(-typed.replace(/^\W*\s/, "").length);
      return typed.endsWith(lastWord) && typed.endsWith(overlap);
    }, `the echo of ${text}`);
  }

  /** Types a line and presses Enter, once. */
  async submit(line: string) {
    await this.write(line);
    await this.press("enter");
  }

  resize(columns: number, rows = this.emulator.rows) {
    this.emulator.resize(columns, rows);
    this.#order({ resize: [columns, rows] });
  }

  /** SIGKILL. */
  async kill() {
    this.#relay.stdin.end();
    await this.#exited;
  }

  /** Leaves as a user does: each Ctrl+C closes a dialog, clears a draft or, with neither, exits. */
  async quit() {
    const presses = setInterval(() => this.press("ctrl+c"), 300);
    await this.until(() => !this.running(), "the program to exit").finally(() => clearInterval(presses));
  }

  /** A frame may come in pieces. OpenCode marks where each begins and ends, so that a terminal shows only whole ones. */
  #isDrawing() {
    return this.running() && this.emulator.modes.synchronizedOutputMode;
  }

  #beforeCursor() {
    const { active } = this.emulator.buffer;
    return active.getLine(active.baseY + active.cursorY)?.translateToString(false, 0, active.cursorX) ?? "";
  }

  #order(order: Order) {
    this.#relay.stdin.write(`${JSON.stringify(order)}\n`);
  }
}
