/** Starts the features in an empty folder, only to ask them for their tools. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Sessions } from "../../src/api/feature.js";
import { FeatureSet } from "../../src/api/feature-set.js";
import type { Tool } from "../../src/api/tool.js";
import { features } from "../../src/features/index.js";
import { createReadTool } from "../../src/hosts/mcp/read-tool.js";
import { readOptions, TOOLSETS, type Toolset } from "../../src/mesh/options.js";

export interface ListedTool {
  tool: Tool;
  toolset: Toolset;
  /** Set if only one kind of host offers it. */
  onlyIn?: "OpenCode" | "MCP";
}

function fail(problem: string): never {
  throw new Error(`cannot list the tools: ${problem}`);
}

async function startTools(folder: string, toolset: Toolset, sessions?: Sessions): Promise<Tool[]> {
  const set = new FeatureSet(
    folder,
    readOptions({ toolsets: [toolset], storageDir: folder }, {}).options,
    fail,
    sessions,
  );
  await set.start(features);
  await set.close();
  return set.tools;
}

async function listToolset(folder: string, toolset: Toolset): Promise<ListedTool[]> {
  // A feature uses the sessions only once something happens in one.
  const inOpenCode = await startTools(folder, toolset, {} as Sessions);
  const overMcp = await startTools(folder, toolset);
  if (toolset === "mesh") overMcp.push(createReadTool(() => fail("a tool was called")));
  const has = (tools: Tool[], { name }: Tool) => tools.some((tool) => tool.name === name);
  return [...inOpenCode, ...overMcp.filter((tool) => !has(inOpenCode, tool))].map((tool) => ({
    tool,
    toolset,
    onlyIn: !has(overMcp, tool) ? "OpenCode" : !has(inOpenCode, tool) ? "MCP" : undefined,
  }));
}

/** While it runs, PATH holds only an empty `pwsh`, so that the list is the same on every machine. */
export async function listTools(): Promise<ListedTool[]> {
  const folder = await mkdtemp(join(tmpdir(), "peermesh-docs-"));
  const { PATH } = process.env;
  try {
    await writeFile(join(folder, "pwsh"), "", { mode: 0o755 });
    process.env.PATH = folder;
    const tools: ListedTool[] = [];
    for (const toolset of TOOLSETS) tools.push(...(await listToolset(folder, toolset)));
    return tools;
  } finally {
    process.env.PATH = PATH;
    await rm(folder, { recursive: true });
  }
}
