import { z } from "zod";
import { defineTool, type Tool } from "../../api/tool.js";

export const fetchTool: Tool = defineTool({
  name: "fetch_url",
  effect: "download",
  description:
    "Reads an http or https page as Markdown, after its JavaScript has run if Chromium is installed. A long page comes in parts: the result gives the next offset.",
  args: { url: z.string(), offset: z.number().min(0).multipleOf(1).optional() },
  run: async ({ url, offset = 0 }, context) => (await import("./fetch.js")).fetchPage(url, offset, context),
});
