import type { Tool } from "./tool.js";

export const fetchTools: Tool[] = [];
