/** Some turns end with no hook: by Esc in Claude Code and Gemini CLI, by a failure in Codex and Gemini. A file notes it. */
import { open } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { z } from "zod";
import { FolderWatch } from "../../../storage/folder-watch.js";
import { Coalesced } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import type { Cli, HookCall } from "./event.js";

const TAIL_BYTES = 16_384;
/** Inside a message's text these quotes would be escaped. */
const GEMINI_NOTE =
  /"timestamp":"([^"]+)","type":"(?:info","content":"Request cancelled|error","content":"\[(API Error[^"\\\]]*))/g;
const claudeState = z.object({ status: z.string(), statusUpdatedAt: z.number() });
const codexFailure = z.object({
  timestamp: z.string(),
  payload: z.object({ error: z.object({ message: z.string() }) }),
});

/** "answered" means that a prompt has closed and the turn goes on. */
export interface Change {
  kind: "interrupt" | "failure" | "answered";
  at: number;
  cause?: string;
}

function parseClaudeState(text: string): Change | undefined {
  const { status, statusUpdatedAt: at } = claudeState.parse(JSON.parse(text));
  if (status === "idle") return { kind: "interrupt", at };
  return status === "busy" ? { kind: "answered", at } : undefined;
}

function parseGeminiTranscript(text: string): Change | undefined {
  const [, time, cause] = [...text.matchAll(GEMINI_NOTE)].at(-1) ?? [];
  return time ? { kind: cause ? "failure" : "interrupt", at: Date.parse(time), cause } : undefined;
}

function parseCodexTranscript(text: string): Change | undefined {
  const line = text.match(/^.*"payload":\{"type":"task_complete".*$/gm)?.at(-1);
  const failure = codexFailure.safeParse(line && JSON.parse(line)).data;
  return failure && { kind: "failure", at: Date.parse(failure.timestamp), cause: failure.payload.error.message };
}

const PARSERS: Record<Cli, (text: string) => Change | undefined> = {
  claude: parseClaudeState,
  codex: parseCodexTranscript,
  gemini: parseGeminiTranscript,
};

async function readTail(path: string): Promise<string> {
  const file = await open(path);
  try {
    const position = Math.max((await file.stat()).size - TAIL_BYTES, 0);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(TAIL_BYTES), 0, TAIL_BYTES, position);
    return buffer.toString("utf8", 0, bytesRead);
  } finally {
    await file.close();
  }
}

/** Watches that file while a turn runs. */
export class UnhookedWatch {
  private watch: FolderWatch | undefined;
  private file = "";
  private activeAt = 0;

  constructor(
    private readonly agentPid: number,
    private readonly onChange: (change: Change) => void,
    private readonly report: (problem: string) => void,
  ) {}

  /** Call it at each sign of a running turn. Only what is noted later counts. */
  follow({ cli, transcript, isSubagent }: HookCall): void {
    // A subagent of Codex has a transcript of its own.
    if (!transcript || (cli === "codex" && isSubagent)) return;
    this.activeAt = Date.now();
    const file = cli === "claude" ? resolve(transcript, "../../../sessions", `${this.agentPid}.json`) : transcript;
    if (this.watch && file === this.file) return;
    this.stop();
    this.file = file;
    const reading = new Coalesced(async () => {
      const change = await readTail(file).then(PARSERS[cli]).catch(ignore("it is read again after its next change"));
      if (change && change.at > this.activeAt && this.watch) this.onChange(change);
    });
    this.watch = new FolderWatch((_, name) => {
      if (name === null || name === basename(file)) void reading.request();
    }, this.report);
    this.watch.add(dirname(file));
  }

  stop(): void {
    this.watch?.close();
    this.watch = undefined;
  }
}
