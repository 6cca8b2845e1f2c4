import { join, relative } from "node:path";
import { z } from "zod";
import { errorText } from "../../../util/errors.js";
import type { Fields } from "../../../util/json.js";
import { listConfigFolders } from "../folders.js";
import { readDocument } from "../frontmatter.js";
import { findFiles } from "../walk.js";
import { inferCapabilities } from "./capabilities.js";

const MAX_NAME_LENGTH = 256;
const MARKDOWN = /\.md$/i;

type Agent = ReturnType<typeof toAgent>;
type AgentFilter = Partial<Record<"model" | "name" | "capability", string>>;

const map = z.record(z.string(), z.unknown());
const scalar = z.union([z.string(), z.number(), z.boolean()]).transform((value) => String(value).trim());

/** Accepts a YAML list, or text with commas. */
function toList(value: unknown): string[] {
  const items = Array.isArray(value) ? value : typeof value === "string" ? value.split(",") : [];
  return items.map((item) => scalar.safeParse(item).data ?? "").filter(Boolean);
}

/** Also accepts a list: YAML reads `[draft]` as one, and some agents name several models. */
function toText(value: unknown): string {
  return scalar.safeParse(value).data ?? toList(value).join(", ");
}

/** `tools` is the older form of `permission`. If both name a tool, `permission` wins. */
function readPermissions({ tools, permission }: Fields): Fields {
  const switches = Object.entries(map.safeParse(tools).data ?? {});
  return {
    ...Object.fromEntries(toList(tools).map((tool) => [tool, "allow"])),
    ...Object.fromEntries(switches.map(([tool, on]) => [tool, on === false ? "deny" : "allow"])),
    ...(typeof permission === "string" ? { "*": permission } : map.safeParse(permission).data),
  };
}

function toAgent(name: string, fields: Fields) {
  const description = toText(fields.description);
  const declared = toList(fields.capabilities).map((capability) => capability.toLowerCase());
  return {
    name,
    description,
    model: toText(fields.model) || "inherit",
    mode: toText(fields.mode) || "all",
    capabilities: declared.length > 0 ? [...new Set(declared)] : inferCapabilities(name, description),
    permissions: readPermissions(fields),
  };
}

function checkName(name: string): string {
  if (name.length > MAX_NAME_LENGTH) throw new Error(`its name is over ${MAX_NAME_LENGTH} characters. Shorten it.`);
  return name;
}

/** Returns the enabled agents, sorted by name, and a problem for each definition that could not be read. */
export async function findAgents(
  directory: string,
  configured: Readonly<Fields>,
): Promise<{ agents: Agent[]; problems: string[] }> {
  const found = new Map<string, Fields>();
  const problems: string[] = [];
  const folders = (await listConfigFolders(directory)).flatMap((folder) => [
    join(folder, "agent"),
    join(folder, "agents"),
  ]);
  for (const folder of folders) {
    for (const path of await findFiles(folder, (name) => MARKDOWN.test(name))) {
      try {
        const { fields } = await readDocument(path);
        // Name it as the host does, so that the host's copy is not listed as a second agent.
        const name = checkName(toText(fields.name) || relative(folder, path).replace(MARKDOWN, ""));
        if (!found.has(name)) found.set(name, fields);
      } catch (error) {
        problems.push(`${path}: ${errorText(error)}`);
      }
    }
  }
  // The host's config is what takes effect, so its fields override those of a file.
  for (const [name, definition] of Object.entries(configured)) {
    try {
      const fields = map.safeParse(definition).data;
      if (!fields) throw new Error("its definition must be an object.");
      found.set(checkName(name), { ...found.get(name), ...fields });
    } catch (error) {
      problems.push(`agent ${JSON.stringify(name.slice(0, 64))} in the config: ${errorText(error)}`);
    }
  }
  const agents = [...found]
    .filter(([, fields]) => fields.disable !== true)
    .map(([name, fields]) => toAgent(name, fields))
    .sort((a, b) => a.name.localeCompare(b.name, "en"));
  return { agents, problems };
}

/** An agent must meet every condition that is not empty. Letter case never matters. */
export async function createAgentMatcher(filter: AgentFilter): Promise<(agent: Agent) => boolean> {
  const named = filter.name ? (await import("../../../util/pattern.js")).compilePattern(filter.name) : () => true;
  const model = filter.model?.trim().toLowerCase() ?? "";
  const capability = filter.capability?.trim().toLowerCase();
  return (agent) =>
    agent.model.toLowerCase().includes(model) &&
    (!capability || agent.capabilities.includes(capability)) &&
    named(agent.name);
}
