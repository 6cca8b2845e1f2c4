import type { Feature } from "../../../api/feature.js";
import { FeatureSet } from "../../../api/feature-set.js";
import { readOptions } from "../../../mesh/options.js";
import { mayRunUnasked } from "../../mcp/annotations.js";
import { createReadTool } from "../../mcp/read-tool.js";

export interface ToolLists {
  unasked: string[];
  asked: string[];
}

/** The names of the MCP server's tools in all toolsets, by whether they may be called without the user's consent. */
export async function sortTools(features: readonly Feature[]): Promise<ToolLists> {
  const problems: string[] = [];
  const { options } = readOptions({ toolsets: "all" }, {});
  const set = new FeatureSet(process.cwd(), options, (problem) => void problems.push(problem));
  await set.start(features);
  const tools = [...set.tools, createReadTool(() => Promise.reject(new Error("this tool is only listed.")))];
  await set.close();
  if (problems.length > 0) throw new Error(`cannot list the tools: ${problems.join("; ")}`);
  return {
    unasked: tools.filter(mayRunUnasked).map(({ name }) => name),
    asked: tools.filter((tool) => !mayRunUnasked(tool)).map(({ name }) => name),
  };
}
