/** The reference of tools, from their definitions. */
import { type Tool, toJsonSchema } from "../../src/api/tool.js";
import { readOptions, TOOLSETS } from "../../src/mesh/options.js";
import type { ListedTool } from "./list-tools.js";
import { code, describeType, listFields, plain, table } from "./markdown.js";
import { ARGUMENT_TEXTS, TOOL_PAGES } from "./tool-texts.js";

function linkPage({ name }: Tool): string {
  const page = Object.keys(TOOL_PAGES).find((one) => TOOL_PAGES[one].test(name));
  if (!page) throw new Error(`no page explains the tool "${name}". Name one in scripts/docs/tool-texts.ts.`);
  return `See [${page}](${page}.md).`;
}

function writeArguments(tool: Tool): string {
  const rows = listFields(toJsonSchema(tool)).map(({ path, schema, isRequired }) => {
    const meaning = ARGUMENT_TEXTS[`${tool.name}.${path}`] ?? (plain(schema.description) || ARGUMENT_TEXTS[path]);
    const fallback = schema.default !== undefined && `Default: ${code(JSON.stringify(schema.default))}`;
    const name = isRequired ? `**${code(path)}**` : code(path);
    return [name, describeType(schema), [meaning, fallback].filter(Boolean).join(". ")];
  });
  return rows.length > 0 ? table(["argument", "type", "meaning"], rows) : "";
}

function refuseUnusedTexts(tools: ListedTool[]): void {
  const keys = tools.flatMap(({ tool }) =>
    listFields(toJsonSchema(tool)).flatMap(({ path }) => [path, `${tool.name}.${path}`]),
  );
  const unused = Object.keys(ARGUMENT_TEXTS).filter((key) => !keys.includes(key));
  if (unused.length > 0)
    throw new Error(`scripts/docs/tool-texts.ts describes ${unused.join(", ")}, which no tool has.`);
}

export function writeTools(tools: ListedTool[]): string {
  refuseUnusedTexts(tools);
  const writeTool = ({ tool, onlyIn }: ListedTool): string[] => [
    `### ${code(tool.name)}`,
    [plain(tool.description), onlyIn && `${onlyIn} only.`, linkPage(tool)].filter(Boolean).join(" "),
    writeArguments(tool),
  ];
  return TOOLSETS.flatMap((name) => [
    `## Toolset ${code(name)}`,
    ...tools.filter(({ toolset }) => toolset === name).flatMap(writeTool),
  ]).join("\n\n");
}

export function writeToolsetTable(tools: ListedTool[]): string {
  const rows = TOOLSETS.map((name) => [
    `[${code(name)}](tools.md#toolset-${name})`,
    readOptions({}, {}).options.toolsets.includes(name) ? "on" : "off",
    tools
      .flatMap(({ tool, toolset, onlyIn }) => (toolset === name && onlyIn !== "MCP" ? code(tool.name) : []))
      .join(", "),
  ]);
  return table(["toolset", "default", "tools"], rows);
}
