import type { Tool } from "./tool.js";

export const planTools: Tool[] = [];
