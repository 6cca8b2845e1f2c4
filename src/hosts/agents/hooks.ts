/** Answers the hooks of one run: it checks each tool call, tells the features of it, and hands over mail after it. */
import { resolve } from "node:path";
import { z } from "zod";
import type { AfterCommand } from "../../api/tool-hooks.js";
import { errorText } from "../../util/errors.js";
import type { Action, Driver } from "./driver.js";
import type { WorkerMail } from "./mail.js";
import { toAbsolute, type WorkerRights } from "./rights.js";
import type { WorkerRuntime } from "./runtime.js";

const BEFORE_TOOL = ["PreToolUse", "BeforeTool"];
const AFTER_TOOL = ["PostToolUse", "PostToolUseFailure", "AfterTool"];

const hookEvent = z.object({
  hook_event_name: z.string(),
  session_id: z.string(),
  transcript_path: z.string().nullish(),
  cwd: z.string(),
  agent_id: z.string().nullish(),
  tool_name: z.string().default(""),
  tool_input: z.record(z.string(), z.unknown()).catch({}),
  tool_response: z.object({ error: z.unknown().optional() }).catch({}),
});
type HookEvent = z.infer<typeof hookEvent>;

interface HookPorts {
  runtime: WorkerRuntime;
  sessionId: string;
  driver: Driver;
  rights: WorkerRights;
  mail: WorkerMail;
  /** The model has called a tool. */
  onCall(): void;
  /** Writes the worker's record. */
  save(): Promise<void>;
}

function listEdited(action: Action | undefined, cwd: string): string[] {
  return action?.to === "edit" ? action.paths.map((path) => toAbsolute(cwd, path)) : [];
}

export class RunHooks {
  /** As the run's first hook names it. That one comes before any tool could start a second CLI. */
  conversation: { id: string; file?: string } | undefined;
  /** By the command's text. Not every CLI gives a call an id. */
  private readonly commands = new Map<string, AfterCommand>();

  constructor(private readonly ports: HookPorts) {}

  async answer(json: unknown): Promise<object> {
    const event = hookEvent.parse(json);
    const { hook_event_name: name, session_id: id, transcript_path: file } = event;
    this.conversation ??= { id, file: file ?? undefined };
    const isOwn = id === this.conversation.id && !event.agent_id;
    if (BEFORE_TOOL.includes(name)) {
      const refusal = isOwn ? await this.beforeTool(event).catch(errorText) : "a worker starts no other agents.";
      return this.ports.driver.formatVerdict(refusal);
    }
    const additionalContext = isOwn && AFTER_TOOL.includes(name) ? await this.afterTool(event) : "";
    return additionalContext ? { hookSpecificOutput: { hookEventName: name, additionalContext } } : {};
  }

  /** Rejects to stop the tool. */
  private async beforeTool({ tool_name: tool, tool_input, cwd }: HookEvent): Promise<undefined> {
    const { runtime, sessionId, driver, rights, onCall } = this.ports;
    const { hooks } = runtime.features;
    onCall();
    const action = driver.readAction(tool, tool_input);
    if (!action) throw new Error(`a worker cannot use ${tool}, because your parent's rules cannot be applied to it.`);
    await rights.check(action, cwd);
    await hooks.beforeTool(sessionId, tool, listEdited(action, cwd));
    if (action.to !== "run") return;
    const { command } = action;
    this.commands.set(command, await hooks.beforeCommand({ sessionId, command, cwd: resolve(cwd, action.cwd ?? ".") }));
  }

  private async afterTool(event: HookEvent): Promise<string> {
    const { runtime, sessionId, driver, mail, save } = this.ports;
    const action = driver.readAction(event.tool_name, event.tool_input);
    const hasFailed = event.hook_event_name === "PostToolUseFailure" || Boolean(event.tool_response.error);
    const paths = hasFailed ? [] : listEdited(action, event.cwd);
    const notes = paths.length > 0 ? await runtime.features.hooks.afterEdit({ sessionId, paths }) : [];
    if (action?.to === "run") {
      // No CLI tells its hooks a command's exit code.
      notes.push(...((await this.commands.get(action.command)?.(undefined)) ?? []));
      this.commands.delete(action.command);
    }
    const join = (texts: string[]): string => [...notes, ...texts].join("\n\n");
    const texts = mail.take((some) => driver.canCarry(join(some)));
    if (texts.length > 0) await save();
    return join(texts);
  }
}
