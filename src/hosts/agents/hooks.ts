/** Answers the hooks of one run: it checks each tool call, tells the features of it, and hands over mail after it. */
import { resolve } from "node:path";
import { z } from "zod";
import type { AfterCommand } from "../../api/tool-hooks.js";
import { errorText } from "../../util/errors.js";
import { type Cli, type HookCall, type HookTool, parseEvent } from "../mcp/hook/event.js";
import { formatOutput, measureRoom } from "../mcp/hook/output.js";
import type { Action, Driver } from "./driver.js";
import type { WorkerMail } from "./mail.js";
import { toAbsolute, type WorkerRights } from "./rights.js";
import type { WorkerRuntime } from "./runtime.js";

const toolEvent = z.object({ tool_input: z.record(z.string(), z.unknown()).catch({}) });
type Input = Record<string, unknown>;

interface HookPorts {
  cli: Cli;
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
  if (action?.to === "run") return action.edits ?? [];
  return action?.to === "edit" ? action.paths.map((path) => toAbsolute(cwd, path)) : [];
}

export class RunHooks {
  /** As the run's first hook names it. That one comes before any tool could start a second CLI. */
  conversation: { id: string; file?: string } | undefined;
  /** By the command's text. Not every CLI gives a call an id. */
  private readonly commands = new Map<string, AfterCommand>();

  constructor(private readonly ports: HookPorts) {}

  /** Gives what the hook prints. Rejects if the event cannot be read, which blocks a tool. */
  async answer(json: unknown): Promise<string> {
    const { runtime, cli, driver } = this.ports;
    const call = parseEvent(json, { cwd: runtime.host.directory, cli });
    if (!call?.sessionId) throw new Error("the hook's event has no session.");
    const { sessionId: id, transcript: file, moment, tool } = call;
    this.conversation ??= { id, file };
    const isOwn = id === this.conversation.id && !call.isSubagent;
    const input = toolEvent.parse(json).tool_input;
    if (moment !== "beforeTool")
      return formatOutput(call, isOwn && tool ? await this.afterTool(call, tool, input) : "").stdout || "{}";
    const refusal =
      isOwn && tool ? await this.beforeTool(call, tool, input).catch(errorText) : "a worker starts no other agents.";
    return refusal ? formatOutput(call, refusal).stdout : JSON.stringify(driver.approval ?? {});
  }

  /** Rejects to stop the tool. */
  private async beforeTool({ cwd }: HookCall, tool: HookTool, input: Input): Promise<undefined> {
    const { runtime, sessionId, driver, rights, onCall } = this.ports;
    const { hooks } = runtime.features;
    onCall();
    const action = driver.readAction(tool, input);
    if (!action)
      throw new Error(`a worker cannot use ${tool.name}, because its parent's rules cannot be applied to it.`);
    await rights.check(action, cwd);
    await hooks.beforeTool(sessionId, tool.name, listEdited(action, cwd));
    if (action.to !== "run") return;
    const { command } = action;
    this.commands.set(command, await hooks.beforeCommand({ sessionId, command, cwd: resolve(cwd, action.cwd ?? ".") }));
  }

  private async afterTool(call: HookCall, tool: HookTool, input: Input): Promise<string> {
    const { runtime, sessionId, driver, mail, save } = this.ports;
    const action = driver.readAction(tool, input);
    const paths = tool.hasFailed ? [] : listEdited(action, call.cwd);
    const notes = paths.length > 0 ? await runtime.features.hooks.afterEdit({ sessionId, paths }) : [];
    if (action?.to === "run") {
      // The CLIs do not agree on where a command's exit code is, so it counts as unknown.
      notes.push(...((await this.commands.get(action.command)?.(undefined)) ?? []));
      this.commands.delete(action.command);
    }
    const join = (texts: string[]): string => [...notes, ...texts].join("\n\n");
    const { bytes, altered } = measureRoom(call);
    const texts = mail.take((some) => Buffer.byteLength(join(some)) <= bytes && !altered?.test(some.join("")));
    if (texts.length > 0) await save();
    return join(texts);
  }
}
