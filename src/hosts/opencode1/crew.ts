import type { Crew } from "../../mesh/crew.js";
import type { Client } from "./api.js";

export function crewOf(_client: Client, _directory: string, _config: () => object): Crew {
  return {};
}
