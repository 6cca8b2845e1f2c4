import type { Tool } from "./tool.js";

export const loopTools: Tool[] = [];
