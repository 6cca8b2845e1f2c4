import type { Liaison } from "../liaison.js";
import type { Context } from "./api.js";

export async function registerToolHooks(_ctx: Context, _liaison: Liaison): Promise<void> {}
