import { isAbsolute, sep } from "node:path";
import { atMost } from "../mesh/ports.js";
import { isFields } from "../state/json.js";
import { editWatcher } from "./edit-watcher.js";
import type { Liaison } from "./liaison.js";
import type { Edit, ToolCall, Watcher } from "./tool-watcher.js";

/** After this long a tool goes on without the watchers that have not answered. */
const PATIENCE_MS = 2000;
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

/** Tells watchers what the host's own tools do, whatever the host's version. */
export class ToolWatch {
  private readonly watchers: Watcher[];

  /** `expand` is what the host does to a path before it resolves it. */
  constructor(
    private readonly liaison: Liaison,
    private readonly expand: (path: string) => string = (path) => path,
  ) {
    this.watchers = liaison.lodger.options.toolsets.includes("team") ? [editWatcher(liaison)] : [];
  }

  /** Rejects only to stop the tool. */
  async before(call: ToolCall): Promise<void> {
    const edit = this.editOf(call);
    const [objection] = await this.gather("an edit went ahead unchecked", async (watcher) => {
      await watcher.beforeCall?.(call);
      return edit && watcher.beforeEdit?.(edit);
    });
    if (objection) throw new Error(objection);
  }

  /** For a call that succeeded: text to add to its result, or "". Never rejects. */
  async after(call: ToolCall): Promise<string> {
    const edit = this.editOf(call);
    if (!edit) return "";
    return (await this.gather("an edit cannot be followed", async (watcher) => watcher.afterEdit?.(edit))).join("\n");
  }

  shellEnv(sessionId: string): Record<string, string> {
    return Object.assign({}, ...this.watchers.map((watcher) => watcher.shellEnv?.(sessionId)));
  }

  private editOf(call: ToolCall): Edit | undefined {
    const { sessionId } = call;
    const spelled = [...new Set(spelledPaths(call))].filter(Boolean).map(this.expand);
    if (spelled.length === 0) return undefined;
    const { directory } = this.liaison.contextOf(sessionId);
    return { sessionId, paths: spelled.map((path) => (isAbsolute(path) ? path : directory + sep + path)) };
  }

  private async gather(
    fault: string,
    ask: (watcher: Watcher) => Promise<string | string[] | undefined>,
  ): Promise<string[]> {
    const { lodger } = this.liaison;
    const answers: string[][] = [];
    let waiting = this.watchers.length;
    const asked = this.watchers.map(async (watcher, index) => {
      await lodger.guard(fault, async () => {
        answers[index] = [(await ask(watcher)) ?? []].flat();
      });
      waiting--;
    });
    await atMost(PATIENCE_MS, Promise.all(asked));
    if (waiting > 0) await lodger.guard(fault, () => Promise.reject(new Error(`no answer came in ${PATIENCE_MS} ms.`)));
    return answers.flat();
  }
}
