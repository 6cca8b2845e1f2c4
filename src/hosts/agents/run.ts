/** One run of a CLI: from its prompt to its exit. */
import { StringDecoder } from "node:string_decoder";
import { decodeJson } from "../../api/tool.js";
import { without } from "../../util/json.js";
import { Runner } from "../../util/process/runner.js";
import type { Launch } from "./driver.js";

const KEPT_ERROR_CHARS = 400;
/** They name the session or the agent that OpenCode itself was started as or from. */
const NOT_INHERITED = [
  ...["PEERMESH_NAME", "PEERMESH_SESSION", "OPENCODE_SESSION_ID"],
  ...["CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID"],
];

interface Run extends Launch {
  program: string;
  cwd: string;
  signal: AbortSignal;
  /** Takes each line of output, parsed if it is JSON. Must not throw. */
  onLine(line: unknown): void;
}

/** Resolves once the CLI and all that it has started are gone. Rejects only if it never started. */
export async function runCli(run: Run): Promise<{ code: number; stderr: string }> {
  const { program, args, cwd, input, signal, onLine } = run;
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  let [open, stderr] = ["", ""];
  signal.throwIfAborted();
  const runner = await Runner.start({
    argv: [program, ...args],
    cwd,
    env: { ...without(process.env, ...NOT_INHERITED), PWD: cwd, ...run.env },
    takesInput: true,
    onOutput(chunk, stream) {
      const text = decoders[stream].write(chunk);
      if (stream === "stderr") stderr = (stderr + text).slice(-KEPT_ERROR_CHARS);
      else {
        const lines = text.split("\n");
        lines[0] = open + lines[0];
        open = lines.pop() ?? "";
        for (const line of lines) onLine(decodeJson(line));
      }
      return undefined;
    },
  });
  const stop = (): void => void (run.isKilled ? runner.kill() : runner.stop());
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  else runner.endInput(input);
  const code = await runner.ended;
  signal.removeEventListener("abort", stop);
  await runner.stop();
  return { code, stderr: stderr.trim() };
}
