import { join } from "node:path";
import { z } from "zod";
import { findGitDir, findProject } from "../../../project/project.js";
import { Repository } from "../../../project/worktrees/repository.js";
import { isFields } from "../../../util/json.js";
import { formatHookKey, hashHook } from "../../cli/install/codex-trust.js";
import type { ListedHook } from "../../cli/install/hook-entries.js";
import {
  CALL_SECONDS,
  type Driver,
  HOOK_SECONDS,
  type RunEvent,
  type RunSetup,
  readString,
  SERVER,
} from "../driver.js";
import { listCodexHooks } from "./codex-listing.js";

/** What no hook could check: subagents, tools that run at the provider, and input typed into a running command. */
const FEATURES_OFF = [
  ...["multi_agent", "multi_agent_v2", "goals", "apps", "plugins", "browser_use", "computer_use"],
  ...["image_generation", "unified_exec_tty"],
];
/** How Codex names the source of what `-c` sets. */
const FLAGS_SOURCE = "/<session-flags>/config.toml";
const HARMLESS_TOOLS = ["update_plan", "tool_search", "write_stdin", "exec", "wait", "sleep"];
const TOOL_ITEMS = ["command_execution", "file_change", "mcp_tool_call"];

const line = z.discriminatedUnion("type", [
  z.object({
    type: z.enum(["item.started", "item.completed"]),
    item: z.looseObject({ id: z.string(), type: z.string(), text: z.string().optional(), tool: z.string().optional() }),
  }),
  z.object({
    type: z.literal("turn.completed"),
    /** It adds up over resumes. */
    usage: z.object({ input_tokens: z.number(), output_tokens: z.number() }),
  }),
  z.object({ type: z.literal("turn.failed"), error: z.object({ message: z.string() }) }),
  z.object({ type: z.literal("error"), message: z.string() }),
]);

const tokenCount = z.object({
  payload: z.object({
    type: z.literal("token_count"),
    info: z.object({ total_token_usage: z.object({ input_tokens: z.number(), output_tokens: z.number() }) }),
  }),
});

/** One line of TOML, as `-c` takes it. */
function toInlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(toInlineToml).join(",")}]`;
  if (!isFields(value)) return JSON.stringify(value);
  const fields = Object.entries(value).map(([key, field]) => `${JSON.stringify(key)}=${toInlineToml(field)}`);
  return `{${fields.join(",")}}`;
}

/** Codex skips a hook unless its hash is trusted. This trusts ours for one run, and no other. */
function createTrustedHooks(commands: Record<string, string>): object {
  const hooks: Record<string, object> = {};
  const state: Record<string, object> = {};
  for (const [event, command] of Object.entries(commands)) {
    const handler = { command, timeout: HOOK_SECONDS, type: "command" };
    const hook: ListedHook = { event, handler, isOurs: true, position: [0, 0] };
    hooks[event] = [{ hooks: [handler] }];
    state[formatHookKey(FLAGS_SOURCE, hook)] = { enabled: true, trusted_hash: hashHook(hook) };
  }
  return { ...hooks, state };
}

/** What a commit or a merge in a linked worktree writes. The repository's config and hooks stay closed. */
async function listGitFolders(directory: string): Promise<string[]> {
  const { worktree } = await findProject(directory);
  const gitDir = await findGitDir(worktree);
  if (!gitDir) return [];
  const { commonDir } = await Repository.open(directory);
  if (gitDir === commonDir) return [];
  return [worktree, gitDir, ...["objects", "refs", "logs"].map((name) => join(commonDir, name))];
}

function createHookSettings({ hook, gate }: RunSetup): object {
  return {
    features: { hooks: true, ...Object.fromEntries(FEATURES_OFF.map((name) => [name, false])) },
    hooks: createTrustedHooks({ UserPromptSubmit: hook, PreToolUse: gate, PostToolUse: hook }),
  };
}

function toFlags(settings: object): string[] {
  return Object.entries(settings).flatMap(([key, value]) => ["-c", `${key}=${toInlineToml(value)}`]);
}

export const codex: Driver = {
  projectFiles: [".codex/config.toml", ".codex/hooks.json", ".codex/rules"],

  async runsHooks(setup) {
    const listing = await listCodexHooks(
      setup.program,
      setup.directory,
      toFlags(createHookSettings(setup)),
      setup.signal,
    );
    if (!listing) throw new Error("Codex CLI did not list its hooks. Run `codex app-server` to see why");
    const isGate = (key: string): boolean => key.startsWith(`${FLAGS_SOURCE}:pre_tool_use:`);
    return listing.hooks.some(({ key, trustStatus }) => isGate(key) && trustStatus === "trusted");
  },

  async prepare(setup) {
    const { record, directory, prompt, mayEdit, server } = setup;
    const { model, conversation } = record;
    const settings = {
      sandbox_mode: mayEdit ? "workspace-write" : "read-only",
      "sandbox_workspace_write.writable_roots": mayEdit ? await listGitFolders(directory) : [],
      // `codex exec` refuses whatever would go to the user, so nothing leaves the sandbox on request.
      approval_policy: "on-request",
      approvals_reviewer: "user",
      web_search: "disabled",
      ...createHookSettings(setup),
      [`mcp_servers.${SERVER}`]: {
        ...server,
        enabled: true,
        required: true,
        tool_timeout_sec: CALL_SECONDS,
        // Each of these tools checks the worker's rules itself.
        default_tools_approval_mode: "approve",
      },
    };
    return {
      args: [
        ...["exec", "--json", "--skip-git-repo-check"],
        ...toFlags(settings),
        ...(model ? [`--model=${model}`] : []),
        ...(conversation ? ["resume", conversation.id] : []),
        "-",
      ],
      input: prompt,
    };
  },

  createReader() {
    return (json): RunEvent[] => {
      const event = line.safeParse(json).data;
      switch (event?.type) {
        case "item.started":
        case "item.completed": {
          const { id, type, text = "", tool = type } = event.item;
          if (type === "reasoning") return [{ type: "answering" }];
          if (type === "agent_message")
            return [{ type: "answering" }, { type: "text", messageId: id, partId: id, text }];
          if (!TOOL_ITEMS.includes(type)) return [];
          const started: RunEvent = { type: "toolStarted", callId: id, tool, args: event.item };
          return event.type === "item.started" ? [started] : [started, { type: "toolEnded", callId: id }];
        }
        case "turn.completed": {
          const usage = { input: event.usage.input_tokens, output: event.usage.output_tokens };
          return [{ type: "stepEnded", isWhole: true }, { type: "usage", usage }, { type: "ended" }];
        }
        case "turn.failed":
          return [{ type: "ended", error: event.error.message }];
        case "error":
          return event.message.startsWith("Reconnecting") ? [{ type: "retry", cause: event.message }] : [];
        default:
          return [];
      }
    };
  },

  createUsageReader: () => (json) => {
    const total = tokenCount.safeParse(json).data?.payload.info.total_token_usage;
    return total && { input: total.input_tokens, output: total.output_tokens };
  },

  readAction({ name: tool, paths }, input) {
    if (tool === "Bash")
      return { to: "run", command: readString(input, "command"), cwd: readString(input, "workdir", "."), edits: paths };
    if (tool === "apply_patch") return { to: "edit", paths };
    if (tool === "view_image") return { to: "read", paths: [readString(input, "path")] };
    return tool.startsWith(`mcp__${SERVER}__`) || HARMLESS_TOOLS.includes(tool) ? { to: "proceed" } : undefined;
  },
};
