import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { stripVTControlCharacters } from "node:util";
import { findOpenCode } from "../../../api/opencode-version.js";
import { decodeJson } from "../../../api/tool.js";
import { errorText, ignore } from "../../../util/errors.js";
import { isFields } from "../../../util/json.js";
import { listDescendants, trySignal } from "../../../util/process/table.js";
import { toOneLine } from "../../../util/text.js";

/** How long OpenCode has to obey SIGINT, and how long its children may keep its output open after it. */
const GRACE_MS = 3000;
const SESSION_ID = /^ses[\w-]*$/;

interface RunOptions {
  cwd: string;
  model?: string;
  /** Added to our own environment. */
  env: Record<string, string>;
  signal: AbortSignal;
  /** Receives one printable line for each thing that the agent does. */
  show(line: string): void;
}

function readString(value: unknown, ...keys: string[]): string | undefined {
  const found = keys.reduce((inner, key) => (isFields(inner) ? inner[key] : undefined), value);
  return typeof found === "string" ? found : undefined;
}

function parseEvent(line: string): unknown {
  const event = decodeJson(line);
  // A line that is not JSON is shown as it is.
  return event === line ? { type: "text", part: { text: line } } : event;
}

function describe(event: unknown): string | undefined {
  if (readString(event, "type") === "text") return readString(event, "part", "text");
  if (readString(event, "type") !== "tool_use") return undefined;
  const [subject] = ["command", "filePath", "path", "pattern"].flatMap(
    (name) => readString(event, "part", "state", "input", name) ?? [],
  );
  const error = readString(event, "part", "state", "error");
  return `${readString(event, "part", "tool")} ${subject ?? ""}${error ? `: ${error}` : ""}`;
}

/** One session of the `opencode` on PATH, with a process for each turn. */
export class OpenCodeRun {
  sessionId: string | undefined;

  private constructor(private readonly major: number) {}

  static async find(): Promise<OpenCodeRun> {
    const { text, major } = await findOpenCode();
    if (!major) throw new Error(`${text}. Put OpenCode 1 or 2 on PATH.`);
    return new OpenCodeRun(major);
  }

  /** Rejects if OpenCode or its model fails. The prompt goes in on standard input, where nothing interprets it. */
  async turn(prompt: string, { cwd, model, env, signal, show }: RunOptions): Promise<void> {
    signal.throwIfAborted();
    const args = ["run", "--format=json"];
    // Version 2 would start a background service, which outlives us and goes on working after Ctrl-C.
    if (this.major === 2) args.push("--standalone");
    if (model) args.push(`--model=${model}`);
    if (this.sessionId) args.push(`--session=${this.sessionId}`);
    // OpenCode takes its folder from PWD where that is set. Detached, it gets Ctrl-C only through us.
    const child = spawn("opencode", args, { cwd, detached: true, env: { ...process.env, ...env, PWD: cwd } });
    let failure: string | undefined;
    let lastErrorLine = "";
    createInterface(child.stdout).on("line", (line) => {
      const event = parseEvent(line);
      const id = readString(event, "sessionID");
      if (id && SESSION_ID.test(id)) this.sessionId ??= id;
      if (readString(event, "type") === "error")
        failure = readString(event, "error", "data", "message") ?? readString(event, "error", "message") ?? line;
      const text = toOneLine(describe(event) ?? "");
      if (text) show(text);
    });
    createInterface(child.stderr).on("line", (line) => {
      const text = toOneLine(stripVTControlCharacters(line));
      if (!text) return;
      lastErrorLine = text;
      show(text);
    });
    child.stdin.on("error", ignore("the exit status reports the failure")).end(prompt);

    const timers: NodeJS.Timeout[] = [];
    // Version 1 leaves its shell commands running. List them first: after it exits, they cannot be traced to it.
    let leftovers: Promise<number[]> | undefined;
    const stop = (): void => {
      leftovers = listDescendants(child.pid).finally(() => {
        if (child.kill("SIGINT")) timers.push(setTimeout(() => child.kill("SIGKILL"), GRACE_MS));
      });
    };
    signal.addEventListener("abort", stop);
    const status = await new Promise<number | string | null>((done, fail) => {
      child.once("error", (error) => fail(new Error(`opencode cannot start: ${errorText(error)}`)));
      child.once("exit", (code, death) => timers.push(setTimeout(() => done(code ?? death), GRACE_MS)));
      child.once("close", (code, death) => done(code ?? death));
    }).finally(() => {
      signal.removeEventListener("abort", stop);
      for (const timer of timers) clearTimeout(timer);
      child.stdout.destroy();
      child.stderr.destroy();
    });
    for (const pid of (await leftovers) ?? []) trySignal(pid, "SIGTERM");
    signal.throwIfAborted();
    if (status !== 0) throw new Error(`opencode run failed (${status}): ${toOneLine(failure ?? lastErrorLine, 500)}`);
    if (!this.sessionId) throw new Error(`opencode run named no session. ${lastErrorLine}`);
  }
}
