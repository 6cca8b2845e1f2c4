/** The rules by which another agent calls some of our tools without asking its user. */
import type { AgentCli } from "../../../api/agent-programs.js";
import type { AgentSettings } from "./agent-settings.js";
import { detectLineEnd, findNode, listItems, pruneEmpty, remove, withItem } from "./jsonc.js";
import { readStrings, TOML_SERVER } from "./server-entry.js";
import { readTable, withTable } from "./toml.js";

export const CLAUDE_PREFIX = "mcp__peermesh__";
const CLAUDE_ALLOW = ["permissions", "allow"];

const POLICY_START = "# peermesh: `peermesh install gemini` rewrites the lines from here";
const POLICY_END = "# peermesh: to here";
const POLICY_BLOCK = new RegExp(`(\\r?\\n)?${POLICY_START}[^]*?${POLICY_END}(\\r?\\n)?`);

/** The lowest priority, so that any rule of the user's outranks it. */
function formatPolicy(tools: readonly string[]): string[] {
  const names = tools.map((name) => `  ${JSON.stringify(name)},`);
  const rule = ['mcpName = "peermesh"', "toolName = [", ...names, "]", 'decision = "allow"', "priority = 0"];
  return [POLICY_START, "[[rule]]", ...rule, POLICY_END, ""];
}

/** Each leaves rules of ours for exactly `tools`, and gives the tools that now have one. */
const WRITERS: Record<AgentCli, (settings: AgentSettings, tools: readonly string[]) => string[]> = {
  /** Claude Code's `deny` and `ask` outrank `allow`, so they need no care here. */
  claude(settings, tools) {
    const { layout, receipt } = settings;
    const file = layout.approvalsFile;
    for (const stale of receipt.allowed.filter((name) => !tools.includes(name))) {
      settings.edit(file, (text) => {
        const rule = listItems(findNode(text, CLAUDE_ALLOW)).find(({ value }) => value === CLAUDE_PREFIX + stale);
        return rule ? pruneEmpty(remove(text, rule), CLAUDE_ALLOW, receipt.empty) : text;
      });
    }
    const present = readStrings(settings.value(file, ...CLAUDE_ALLOW));
    const missing = tools.filter((name) => !present.includes(CLAUDE_PREFIX + name));
    if (missing.length > 0) settings.noteEmpty(file, CLAUDE_ALLOW);
    for (const name of missing) settings.edit(file, (text) => withItem(text, CLAUDE_ALLOW, CLAUDE_PREFIX + name));
    return tools.filter((name) => missing.includes(name) || receipt.allowed.includes(name));
  },
  /** A tool's own mode outranks the server's, so none is set where the user has chosen either. */
  codex(settings, tools) {
    const { layout, receipt } = settings;
    const file = layout.approvalsFile;
    const place = (name: string): string[] => [...TOML_SERVER, "tools", name];
    const readMode = (name: string): unknown => settings.value(file, ...place(name), "approval_mode");
    const setMode = (name: string, mode: object): void =>
      settings.edit(file, (text) => {
        const { approval_mode: _, ...others } = readTable(text, place(name)) ?? {};
        const table = { ...others, ...mode };
        return withTable(text, place(name), Object.keys(table).length > 0 ? table : undefined);
      });
    const asksAlways = settings.value(file, ...TOML_SERVER, "default_tools_approval_mode") === "prompt";
    const wanted = asksAlways ? [] : tools;
    const ours = receipt.allowed.filter((name) => readMode(name) === "approve");
    for (const stale of ours.filter((name) => !wanted.includes(name))) setMode(stale, {});
    const missing = wanted.filter((name) => readMode(name) === undefined);
    for (const name of missing) setMode(name, { approval_mode: "approve" });
    return wanted.filter((name) => missing.includes(name) || ours.includes(name));
  },
  gemini(settings, tools) {
    settings.edit(settings.layout.approvalsFile, (text) => {
      const end = detectLineEnd(text);
      const block = formatPolicy(tools).join(end);
      if (!POLICY_BLOCK.test(text)) return tools.length > 0 ? (text && text + end) + block : text;
      return text.replace(POLICY_BLOCK, (found: string, before = "") => {
        if (tools.length > 0) return before + block;
        // The user's lines above and below must not become one.
        return text.endsWith(found) || text.includes(end + found) ? "" : before;
      });
    });
    return [...tools];
  },
};

export function allowTools(settings: AgentSettings, tools: readonly string[]): void {
  settings.receipt.allowed = WRITERS[settings.layout.cli](settings, tools);
}
