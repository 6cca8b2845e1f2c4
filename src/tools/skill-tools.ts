import type { Tool } from "./tool.js";

export const skillTools: Tool[] = [];
