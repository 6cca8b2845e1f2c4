import type { Tool } from "./tool.js";

export const reserveTools: Tool[] = [];
