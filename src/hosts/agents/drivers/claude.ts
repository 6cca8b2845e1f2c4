import { rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Usage } from "../../../registry/status.js";
import { ignore, tolerate } from "../../../util/errors.js";
import { quoteWord } from "../../../util/shell/quote.js";
import { CALL_SECONDS, type Driver, HOOK_SECONDS, type RunEvent, readString, SERVER } from "../driver.js";
import { runCli } from "../run.js";

const TOOLS = "Bash,Read,Edit,Write,NotebookEdit,Glob,Grep,WebFetch";

const count = z.number().nullish();
const tokens = z.object({
  input_tokens: count,
  cache_creation_input_tokens: count,
  cache_read_input_tokens: count,
  output_tokens: count,
});
type Tokens = z.infer<typeof tokens>;

const block = z.object({
  type: z.string(),
  text: z.string().optional(),
  id: z.string().optional(),
  name: z.string().optional(),
  input: z.record(z.string(), z.unknown()).optional(),
  tool_use_id: z.string().optional(),
});

const line = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("stream_event"),
    event: z.object({
      type: z.string(),
      message: z.object({ usage: tokens }).optional(),
      delta: z.object({ stop_reason: z.string().nullish() }).optional(),
      usage: tokens.optional(),
    }),
  }),
  z.object({
    type: z.enum(["assistant", "user"]),
    uuid: z.string().default(""),
    /** Set on a message that Claude Code has written in the model's place. */
    error: z.unknown().optional(),
    message: z.object({ id: z.string().default(""), content: z.array(block) }),
  }),
  z.object({
    type: z.literal("system"),
    subtype: z.literal("api_retry"),
    error: z.string().catch("the provider refused a request"),
    retry_delay_ms: z.number().catch(0),
  }),
  z.object({
    type: z.literal("result"),
    subtype: z.string(),
    is_error: z.boolean(),
    result: z.string().optional(),
    errors: z.array(z.string()).optional(),
    usage: tokens.optional(),
    /** It adds up over resumes, and `usage` does not. */
    total_cost_usd: z.number().catch(0),
  }),
]);

function add(usage: Usage, more: Tokens): Usage {
  const cached = (more.cache_creation_input_tokens ?? 0) + (more.cache_read_input_tokens ?? 0);
  const input = usage.input + (more.input_tokens ?? 0) + cached;
  return { ...usage, input, output: usage.output + (more.output_tokens ?? 0) };
}

function readBlock(part: z.infer<typeof block>, messageId: string, partId: string): RunEvent[] {
  const { type, text, id, name, input, tool_use_id } = part;
  if (type === "text" && text && messageId) return [{ type: "text", messageId, partId, text }];
  if (type === "tool_use" && id && name) return [{ type: "toolStarted", callId: id, tool: name, args: input }];
  return tool_use_id ? [{ type: "toolEnded", callId: tool_use_id }] : [];
}

const run = (command: string) => [{ hooks: [{ type: "command", command, timeout: HOOK_SECONDS }] }];
const toSettingsFlag = (hooks: object): string => `--settings=${JSON.stringify({ disableAllHooks: false, hooks })}`;

export const claude: Driver = {
  // Without this, Claude Code refuses what it would ask about. So a tool also stays blocked if the hook does not run.
  approval: { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "allow" } },

  projectFiles: [".claude/settings.json", ".claude/settings.local.json"],

  async runsHooks({ program, directory, folder, signal }) {
    const proof = join(folder, "hook-ran");
    await rm(proof, { force: true });
    const settings = toSettingsFlag({ SessionStart: run(`: > ${quoteWord(proof)}`) });
    const args = ["--init-only", "--setting-sources=", "--strict-mcp-config", settings];
    const onLine = ignore("only the hook's file counts");
    const { code, stderr } = await runCli({ program, args, cwd: directory, input: "", signal, onLine });
    if (code !== 0) throw new Error(`Claude Code exited with status ${code} at its start. ${stderr}`.trim());
    return (await tolerate(stat(proof), "ENOENT")) !== undefined;
  },

  async prepare({ record: { model, conversation }, prompt, server, hook, gate }) {
    const hooks = {
      UserPromptSubmit: run(hook),
      PreToolUse: run(gate),
      PostToolUse: run(hook),
      PostToolUseFailure: run(hook),
      // Settings that change during the run would otherwise take effect at once.
      ConfigChange: run("exit 2"),
    };
    // `client_composed` keeps "@file" and "/command" from being expanded.
    const message = { type: "user", client_composed: true, message: { role: "user", content: prompt } };
    return {
      args: [
        ...["-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose"],
        ...["--include-partial-messages", "--permission-mode=manual", "--permission-prompts=none"],
        `--tools=${TOOLS}`,
        toSettingsFlag(hooks),
        `--mcp-config=${JSON.stringify({ mcpServers: { [SERVER]: { ...server, alwaysLoad: true } } })}`,
        "--strict-mcp-config",
        ...(model ? [`--model=${model}`] : []),
        ...(conversation ? [`--resume=${conversation.id}`] : []),
      ],
      env: { CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1", MCP_TOOL_TIMEOUT: `${CALL_SECONDS * 1000}` },
      input: `${JSON.stringify(message)}\n`,
    };
  },

  createReader(before) {
    let usage = before;
    let request: Tokens = {};
    return (json) => {
      const event = line.safeParse(json).data;
      switch (event?.type) {
        case "stream_event": {
          const { type, message, delta, usage: last } = event.event;
          if (type === "message_start") {
            request = message?.usage ?? {};
            return [{ type: "answering" }];
          }
          if (type !== "message_delta") return [{ type: "output" }];
          usage = add(usage, { ...request, output_tokens: last?.output_tokens });
          const isWhole = !["max_tokens", "refusal"].includes(delta?.stop_reason ?? "");
          return [
            { type: "stepEnded", isWhole },
            { type: "usage", usage },
          ];
        }
        case "assistant":
        case "user":
          return event.error
            ? []
            : event.message.content.flatMap((one) => readBlock(one, event.message.id, event.uuid));
        case "system":
          return [{ type: "retry", cause: event.error, nextAt: Date.now() + event.retry_delay_ms }];
        case "result": {
          const total = add(before, event.usage ?? {});
          const cost = Math.max(event.total_cost_usd, before.cost ?? 0);
          const error = event.is_error ? event.result || event.errors?.join(" ") || event.subtype : undefined;
          return [
            { type: "usage", usage: { ...(total.input >= usage.input ? total : usage), cost } },
            { type: "ended", error },
          ];
        }
        default:
          return [];
      }
    };
  },

  readAction({ name: tool }, input) {
    switch (tool) {
      case "Bash":
        return { to: "run", command: readString(input, "command") };
      case "Read":
        return { to: "read", paths: [readString(input, "file_path")] };
      case "Edit":
      case "Write":
        return { to: "edit", paths: [readString(input, "file_path")] };
      case "NotebookEdit":
        return { to: "edit", paths: [readString(input, "notebook_path")] };
      case "Glob":
      case "Grep": {
        const [pattern, folder] = [readString(input, "pattern"), readString(input, "path", ".")];
        return { to: "search", permission: tool === "Glob" ? "glob" : "grep", pattern, folder };
      }
      case "WebFetch":
        return { to: "fetch", url: readString(input, "url") };
      default:
        return tool.startsWith(`mcp__${SERVER}__`) ? { to: "proceed" } : undefined;
    }
  },
};
