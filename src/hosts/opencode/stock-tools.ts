import { isAbsolute, resolve, sep } from "node:path";
import type { AfterCommand, ToolHooks } from "../../api/tool-hooks.js";
import { makeRoom } from "../../util/bounded.js";
import { isFields } from "../../util/json.js";

/** Version 1 does not report a call that failed, so its entry stays until newer ones push it out. */
const KEPT_COMMANDS = 256;
const SHELL_TOOLS = new Set(["bash", "shell"]);
const FILE_TOOLS = new Set(["write", "edit", "multiedit"]);
const PATCH_TOOLS = new Set(["patch", "apply_patch"]);
/** Lines of content start with "+" or "-". Version 2 also takes a header that is indented. */
const PATCH_HEADER = /^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$/s;

interface ToolCall {
  sessionId: string;
  callId: string;
  tool: string;
  args: unknown;
}

function readPaths({ tool, args }: ToolCall): string[] {
  if (!isFields(args)) return [];
  if (FILE_TOOLS.has(tool)) return [args.filePath, args.path].filter((path) => typeof path === "string");
  if (!PATCH_TOOLS.has(tool) || typeof args.patchText !== "string") return [];
  return args.patchText.split("\n").flatMap((line) => PATCH_HEADER.exec(line)?.[1]?.trim() ?? []);
}

/** Turns calls of OpenCode's own tools into the edits and commands that features see. */
export class StockTools {
  private readonly commands = new Map<string, AfterCommand>();

  /** `expand` is what the host does to a path before it resolves it. */
  constructor(
    private readonly hooks: ToolHooks,
    private readonly directory: string,
    private readonly expand: (path: string) => string = (path) => path,
  ) {}

  /** Rejects only to stop the tool. */
  async before(call: ToolCall): Promise<void> {
    const { sessionId, callId, tool, args } = call;
    await this.hooks.beforeTool(sessionId, tool, this.listEdited(call));
    if (!SHELL_TOOLS.has(tool) || !isFields(args) || typeof args.command !== "string") return;
    const cwd = resolve(this.directory, typeof args.workdir === "string" ? this.expand(args.workdir) : ".");
    const after = await this.hooks.beforeCommand({ sessionId, command: args.command, cwd });
    makeRoom(this.commands, KEPT_COMMANDS);
    this.commands.set(`${sessionId} ${callId}`, after);
  }

  /** Takes the metadata of a call's result, and returns text to add to that result, or "". Never rejects. */
  async after(call: ToolCall, metadata: unknown): Promise<string> {
    const { sessionId, callId } = call;
    const paths = this.listEdited(call);
    if (paths.length > 0) return (await this.hooks.afterEdit({ sessionId, paths })).join("\n");
    const after = this.commands.get(`${sessionId} ${callId}`);
    this.commands.delete(`${sessionId} ${callId}`);
    const exitCode = isFields(metadata) && typeof metadata.exit === "number" ? metadata.exit : undefined;
    return (await after?.(exitCode))?.join("\n") ?? "";
  }

  private listEdited(call: ToolCall): string[] {
    const paths = [...new Set(readPaths(call))].filter(Boolean).map((path) => this.expand(path));
    return paths.map((path) => (isAbsolute(path) ? path : this.directory + sep + path));
  }
}
