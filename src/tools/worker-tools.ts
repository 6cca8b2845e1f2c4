import type { Tool } from "./tool.js";

export const workerTools: Tool[] = [];
