import { z } from "zod";
import { type Driver, type RunEvent, readString, SERVER } from "../driver.js";
import { allowsHooks, prepareHome } from "./gemini-home.js";

const ACTING_TOOLS = ["run_shell_command", "write_file", "replace"];
const HARMLESS_TOOLS = ["write_todos", "update_topic", "list_background_processes", "read_background_output"];
const AT_NOTE = "[peermesh] One backslash was put before each at sign in this prompt. It is not part of the text.";

const line = z.discriminatedUnion("type", [
  z.object({ type: z.literal("message"), role: z.literal("assistant"), content: z.string() }),
  z.object({
    type: z.literal("tool_use"),
    tool_id: z.string(),
    tool_name: z.string(),
    parameters: z.record(z.string(), z.unknown()).optional(),
  }),
  z.object({ type: z.literal("tool_result"), tool_id: z.string() }),
  z.object({ type: z.literal("error"), severity: z.literal("error"), message: z.string() }),
  z.object({
    type: z.literal("result"),
    status: z.string(),
    error: z.object({ message: z.string() }).optional(),
    /** For this run. */
    stats: z.object({ total_tokens: z.number(), input_tokens: z.number() }).optional(),
  }),
]);

/** It is recorded again each time it changes. */
const recordedAnswer = z.object({
  id: z.string(),
  timestamp: z.string(),
  tokens: z.object({ input: z.number(), total: z.number() }),
});

/** Gemini CLI puts a file in the place of "@name", and has no way to turn that off but a backslash. */
function escapePrompt(prompt: string): string {
  return prompt.includes("@") ? `${prompt.replaceAll("@", "\\@")}\n\n${AT_NOTE}` : prompt;
}

export const gemini: Driver = {
  // It loads ".env" into its own environment, which can name programs to start.
  projectFiles: [".gemini/settings.json", ".gemini/.env", ".env", ".gemini/policies", ".gemini/agents"],
  runsHooks: allowsHooks,

  async prepare(setup) {
    const { model, conversation } = setup.record;
    const { home, policies } = await prepareHome(setup, ACTING_TOOLS);
    return {
      args: [
        // It refuses to run headless in a folder that nobody has trusted, and a worktree is always new.
        ...["--output-format=stream-json", "--approval-mode=default", "--skip-trust"],
        `--allowed-mcp-server-names=${SERVER}`,
        ...policies.map((path) => `--policy=${path}`),
        ...(model ? [`--model=${model}`] : []),
        ...(conversation ? [`--resume=${conversation.id}`] : []),
      ],
      env: { GEMINI_CLI_HOME: home },
      input: escapePrompt(setup.prompt),
      // On SIGTERM it takes the whole run out of its history, with the task and the mail that it has read.
      isKilled: true,
    };
  },

  createReader(before) {
    let [step, text] = [0, ""];
    let lastError: string | undefined;
    return (json): RunEvent[] => {
      const event = line.safeParse(json).data;
      switch (event?.type) {
        case "message":
          text += event.content;
          return [{ type: "answering" }, { type: "text", messageId: `${step}`, partId: "", text }];
        case "tool_use":
          return [{ type: "toolStarted", callId: event.tool_id, tool: event.tool_name, args: event.parameters }];
        case "tool_result":
          [step, text] = [step + 1, ""];
          return [{ type: "toolEnded", callId: event.tool_id }];
        case "error":
          lastError = event.message;
          return [];
        case "result": {
          const { total_tokens: total = 0, input_tokens: input = 0 } = event.stats ?? {};
          const usage = { input: before.input + input, output: before.output + total - input };
          const error = event.status === "success" ? undefined : (event.error?.message ?? lastError ?? event.status);
          return [
            { type: "stepEnded", isWhole: !error },
            { type: "usage", usage },
            { type: "ended", error },
          ];
        }
        default:
          return [];
      }
    };
  },

  createUsageReader(before) {
    const startedAt = Date.now();
    const counted = new Set<string>();
    let usage = before;
    return (json) => {
      const answer = recordedAnswer.safeParse(json).data;
      if (!answer || counted.has(answer.id) || Date.parse(answer.timestamp) < startedAt) return undefined;
      counted.add(answer.id);
      const { input, total } = answer.tokens;
      usage = { input: usage.input + input, output: usage.output + total - input };
      return usage;
    };
  },

  readAction({ name: tool }, input) {
    switch (tool) {
      case "run_shell_command":
        return { to: "run", command: readString(input, "command"), cwd: readString(input, "dir_path", ".") };
      case "read_file":
        return { to: "read", paths: [readString(input, "file_path")] };
      case "write_file":
      case "replace":
        return { to: "edit", paths: [readString(input, "file_path")] };
      case "list_directory":
        return { to: "search", permission: "list", pattern: "*", folder: readString(input, "dir_path", ".") };
      case "glob":
      case "grep_search": {
        const [pattern, folder] = [readString(input, "pattern"), readString(input, "dir_path", ".")];
        return { to: "search", permission: tool === "glob" ? "glob" : "grep", pattern, folder };
      }
      default:
        return tool.startsWith(`mcp_${SERVER}_`) || HARMLESS_TOOLS.includes(tool) ? { to: "proceed" } : undefined;
    }
  },
};
