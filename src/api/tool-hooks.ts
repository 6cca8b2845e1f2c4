import { isAbsolute, resolve, sep } from "node:path";
import { waitAtMost } from "../delivery/ports.js";
import { loopWatcher } from "../features/loop/hooks.js";
import { editWatcher } from "../features/reservations/hooks.js";
import type { PluginRuntime } from "../hosts/opencode/runtime.js";
import { makeRoom } from "../util/bounded.js";
import { isFields } from "../util/json.js";
import type { AfterCommand, Edit, ShellCommand, ToolCall, Watcher } from "./tool-events.js";

/** After this long a tool goes on without the watchers that have not answered. */
const PATIENCE_MS = 2000;
/** A command's watchers may have to hash a large working tree. */
const COMMAND_PATIENCE_MS = 10_000;
/** Version 1 does not tell of a call that failed, so its entry stays until newer ones push it out. */
const KEPT_COMMANDS = 256;
const SHELL_TOOLS = new Set(["bash", "shell"]);
const FILE_TOOLS = new Set(["write", "edit", "multiedit"]);
const PATCH_TOOLS = new Set(["patch", "apply_patch"]);
/** Lines of content start with "+" or "-". Version 2 also takes a header that is indented. */
const PATCH_HEADER = /^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$/s;

function spelledPaths({ tool, args }: ToolCall): string[] {
  if (!isFields(args)) return [];
  if (FILE_TOOLS.has(tool)) return [args.filePath, args.path].filter((path) => typeof path === "string");
  if (!PATCH_TOOLS.has(tool) || typeof args.patchText !== "string") return [];
  return args.patchText.split("\n").flatMap((line) => PATCH_HEADER.exec(line)?.[1]?.trim() ?? []);
}

const keyOf = ({ sessionId, callId }: ToolCall): string => `${sessionId} ${callId}`;

/** Tells watchers what the host's own tools do, whatever the host's version. */
export class ToolHooks {
  private readonly watchers: Watcher[];
  private readonly commands = new Map<string, AfterCommand>();

  /** `expand` is what the host does to a path before it resolves it. */
  constructor(
    private readonly runtime: PluginRuntime,
    private readonly expand: (path: string) => string = (path) => path,
  ) {
    const { toolsets } = runtime.lodger.options;
    this.watchers = [
      ...(toolsets.includes("team") ? [editWatcher(runtime)] : []),
      ...(toolsets.includes("loop") ? [loopWatcher(runtime)] : []),
    ];
    runtime.shell = this;
  }

  /** The one watch of a host. A second one would not know of the edits that the first has seen. */
  static of({ shell }: PluginRuntime): ToolHooks {
    if (shell instanceof ToolHooks) return shell;
    throw new Error("the host's tool hooks are not registered yet.");
  }

  /** Rejects only to stop the tool. */
  async before(call: ToolCall): Promise<void> {
    const edit = this.editOf(call);
    const [objection] = await this.gather("an edit went ahead unchecked", this.watchers, async (watcher) => {
      await watcher.beforeCall?.(call);
      return edit && watcher.beforeEdit?.(edit);
    });
    if (objection) throw new Error(objection);
    await this.beforeCommand(call);
  }

  /** For a call that returned, given its result's metadata: text to add to that result, or "". Never rejects. */
  async after(call: ToolCall, metadata: unknown): Promise<string> {
    const edit = this.editOf(call);
    const notes = edit
      ? this.gather("an edit cannot be followed", this.watchers, async (watcher) => watcher.afterEdit?.(edit))
      : this.afterCommand(call, metadata);
    return (await notes).join("\n");
  }

  shellEnv(sessionId: string): Record<string, string> {
    return Object.assign({}, ...this.watchers.map((watcher) => watcher.shellEnv?.(sessionId)));
  }

  /** Tells the watchers of a command that is about to run. Neither this nor what it gives rejects. */
  async observe(command: ShellCommand): Promise<AfterCommand> {
    const ask = async (watcher: Watcher): Promise<AfterCommand | undefined> => watcher.beforeCommand?.(command);
    const afters = await this.gather("a command went ahead unobserved", this.watchers, ask, COMMAND_PATIENCE_MS);
    return (code) => this.gather("a command cannot be followed", afters, (after) => after(code), COMMAND_PATIENCE_MS);
  }

  private async beforeCommand(call: ToolCall): Promise<void> {
    const asked = this.commandOf(call);
    if (!asked || !this.watchers.some((watcher) => watcher.beforeCommand)) return;
    this.commands.delete(keyOf(call));
    const after = await this.observe(asked);
    makeRoom(this.commands, KEPT_COMMANDS);
    this.commands.set(keyOf(call), after);
  }

  private async afterCommand(call: ToolCall, metadata: unknown): Promise<string[]> {
    const after = this.commands.get(keyOf(call));
    if (!after) return [];
    this.commands.delete(keyOf(call));
    const exitCode = isFields(metadata) && typeof metadata.exit === "number" ? metadata.exit : undefined;
    return after(exitCode);
  }

  private commandOf({ sessionId, tool, args }: ToolCall): ShellCommand | undefined {
    if (!SHELL_TOOLS.has(tool) || !isFields(args) || typeof args.command !== "string") return undefined;
    const folder = typeof args.workdir === "string" ? this.expand(args.workdir) : ".";
    return {
      sessionId,
      command: args.command,
      cwd: resolve(this.runtime.createToolContext(sessionId).directory, folder),
    };
  }

  private editOf(call: ToolCall): Edit | undefined {
    const { sessionId } = call;
    const spelled = [...new Set(spelledPaths(call))].filter(Boolean).map((path) => this.expand(path));
    if (spelled.length === 0) return undefined;
    const { directory } = this.runtime.createToolContext(sessionId);
    return { sessionId, paths: spelled.map((path) => (isAbsolute(path) ? path : directory + sep + path)) };
  }

  /** Gives only the answers that came in time. */
  private async gather<Asked, Answer>(
    fault: string,
    all: readonly Asked[],
    ask: (one: Asked) => Promise<Answer | Answer[] | undefined>,
    patienceMs = PATIENCE_MS,
  ): Promise<Answer[]> {
    const { lodger } = this.runtime;
    const answers: Answer[][] = [];
    let waiting = all.length;
    const asked = all.map(async (one, index) => {
      await lodger.guard(fault, async () => {
        const answer = (await ask(one)) ?? [];
        answers[index] = Array.isArray(answer) ? answer : [answer];
      });
      waiting--;
    });
    await waitAtMost(patienceMs, Promise.all(asked));
    if (waiting > 0) await lodger.guard(fault, () => Promise.reject(new Error(`no answer came in ${patienceMs} ms.`)));
    return answers.flat();
  }
}
