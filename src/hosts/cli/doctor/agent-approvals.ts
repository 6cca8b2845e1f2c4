/** Whether another agent asks its user about the right tools: not about messages, and always about commands. */
import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import picomatch from "picomatch";
import { z } from "zod";
import type { AgentCli } from "../../../api/agent-programs.js";
import { ignore, tolerate } from "../../../util/errors.js";
import type { AgentSettings } from "../install/agent-settings.js";
import { CLAUDE_PREFIX } from "../install/approvals.js";
import { readServerEntry, readStrings, TOML_SERVER } from "../install/server-entry.js";
import { readSettings } from "../install/settings-file.js";
import { parseToml, validateToml } from "../install/toml.js";
import type { ToolLists } from "../install/tool-lists.js";
import { type Finding, ok, warning } from "./finding.js";

/** The rule that decides on a tool. `source` tells the user where it stands. */
type Ruling = { allows: boolean; source: string } | undefined;
type Judge = (tool: string) => Ruling;

const matches = (pattern: string, name: string): boolean => pattern !== "" && picomatch.isMatch(name, pattern);

const geminiRule = z.object({
  mcpName: z.string().optional(),
  toolName: z.union([z.string(), z.array(z.string())]).default("*"),
  decision: z.string(),
  priority: z.number(),
  argsPattern: z.string().optional(),
  modes: z.array(z.string()).default(["default"]),
});

async function readGeminiRules(folder: string) {
  const names = (await tolerate(readdir(folder), "ENOENT")) ?? [];
  const files = await Promise.all(
    names
      .filter((name) => name.endsWith(".toml"))
      .map((name) => readSettings(join(folder, name), validateToml).catch(ignore("Gemini skips it too, and says so"))),
  );
  return files.flatMap((file) => {
    const rules = file ? z.array(z.unknown()).catch([]).parse(parseToml(file.text).rule) : [];
    return rules.flatMap((rule) => {
      const { data } = geminiRule.safeParse(rule);
      return data && !data.argsPattern && data.modes.includes("default")
        ? { ...data, source: `a rule in ${file?.path}` }
        : [];
    });
  });
}

/** Gemini ranks these settings among the user's policy rules by fixed priorities. */
const GEMINI_PRIORITY = { allowedServer: 100, trust: 200, allowedTool: 300, excludedTool: 400 };

const JUDGES: Record<AgentCli, (settings: AgentSettings) => Promise<Judge>> = {
  async claude(settings) {
    const file = settings.layout.approvalsFile;
    const rules = ["deny", "ask", "allow"].flatMap((list) =>
      readStrings(settings.value(file, "permissions", list)).map((rule) => ({ list, rule })),
    );
    return (tool) => {
      const found = rules.find(({ rule }) => `${rule}__` === CLAUDE_PREFIX || matches(rule, CLAUDE_PREFIX + tool));
      return (
        found && { allows: found.list === "allow", source: `"${found.rule}" in permissions.${found.list} of ${file}` }
      );
    };
  },
  async codex(settings) {
    const file = settings.layout.approvalsFile;
    const entry = readServerEntry(settings);
    return (tool) => {
      if (readStrings(entry?.disabled_tools).includes(tool))
        return { allows: false, source: `disabled_tools in ${file}` };
      if (entry?.enabled_tools && !readStrings(entry.enabled_tools).includes(tool))
        return { allows: false, source: `enabled_tools in ${file}` };
      const own = settings.value(file, ...TOML_SERVER, "tools", tool, "approval_mode");
      const mode = own ?? entry?.default_tools_approval_mode;
      const source = `${own ? "approval_mode" : "default_tools_approval_mode"} = "${mode}" in ${file}`;
      return mode ? { allows: mode === "approve", source } : undefined;
    };
  },
  async gemini(settings) {
    const { approvalsFile, serverFile } = settings.layout;
    const entry = readServerEntry(settings);
    const fromSetting = (name: string, decision: string, priority: number, toolName: string[], mcpName?: string) => ({
      mcpName,
      toolName,
      decision,
      priority,
      source: `${name} in ${serverFile}`,
    });
    const list = (...keys: string[]): string[] => readStrings(settings.value(serverFile, ...keys));
    const allIf = (isSet: boolean): string[] => (isSet ? ["*"] : []);
    const allowsHeadless = settings.value(serverFile, "mcp", "autoAllowInHeadless") === true;
    const { allowedServer, trust, allowedTool, excludedTool } = GEMINI_PRIORITY;
    const rules = [
      fromSetting("excludeTools", "deny", Infinity, readStrings(entry?.excludeTools), "peermesh"),
      fromSetting("tools.exclude", "deny", excludedTool, list("tools", "exclude")),
      fromSetting("tools.allowed", "allow", allowedTool, list("tools", "allowed")),
      fromSetting('"trust": true', "allow", trust, allIf(entry?.trust === true), "peermesh"),
      fromSetting(
        "mcp.allowed",
        "allow",
        allowedServer,
        allIf(list("mcp", "allowed").some((name) => matches(name, "peermesh"))),
        "peermesh",
      ),
      fromSetting("mcp.autoAllowInHeadless", "allow", allowedServer, allIf(allowsHeadless), "peermesh"),
      ...(await readGeminiRules(dirname(approvalsFile))),
    ].sort((a, b) => b.priority - a.priority);
    return (tool) => {
      const found = rules.find(
        ({ mcpName, toolName }) =>
          matches(mcpName ?? "*", "peermesh") &&
          [toolName].flat().some((pattern) => matches(pattern, mcpName ? tool : `mcp_peermesh_${tool}`)),
      );
      return found && { allows: found.decision === "allow", source: found.source };
    };
  },
};

/** Only warnings, because the user may have meant each of these. */
export async function checkApprovals(settings: AgentSettings, { unasked, asked }: ToolLists): Promise<Finding[]> {
  const { cli } = settings.layout;
  const judge = await JUDGES[cli](settings);
  const groupBySource = (tools: string[], allows: boolean): [string, string][] => {
    const rulings = tools.map((tool) => ({ tool, ...judge(tool) })).filter((one) => one.allows === allows);
    return [...new Set(rulings.map(({ source }) => `${source}`))].map((source) => [
      source,
      rulings.flatMap((one) => (one.source === source ? one.tool : [])).join(", "),
    ]);
  };
  const unruled = unasked.filter((tool) => !judge(tool));
  const faults = [
    ...groupBySource(asked, true).map(([source, tools]) =>
      warning(
        `${source} lets these tools run commands or fetch pages unasked: ${tools}`,
        "Remove that setting, unless you want this.",
      ),
    ),
    ...groupBySource(unasked, false).map(([source, tools]) =>
      warning(`${source} keeps a headless run from using ${tools}`, "Remove that setting, unless you want this."),
    ),
  ];
  if (unruled.length > 0)
    faults.push(
      warning(`no rule allows ${unruled.join(", ")}, so a headless run may be refused`, `Run: peermesh install ${cli}`),
    );
  return faults.length > 0 ? faults : [ok(`${unasked.length} tools are allowed, and ${asked.length} need approval`)];
}
