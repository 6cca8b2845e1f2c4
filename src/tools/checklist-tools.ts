import type { Tool } from "./tool.js";

export const checklistTools: Tool[] = [];
