import type { Crew } from "../../mesh/crew.js";
import type { Context } from "./api.js";

export function crewOf(_ctx: Context): Crew {
  return {};
}
