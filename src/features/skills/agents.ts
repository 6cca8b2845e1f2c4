import { join, relative } from "node:path";
import { z } from "zod";
import { errorText } from "../../util/errors.js";
import { inferCapabilities } from "./capabilities.js";
import { readDocument } from "./frontmatter.js";
import { configFolders } from "./places.js";
import { filesUnder } from "./walk.js";

const MAX_NAME_LENGTH = 256;
const MARKDOWN = /\.md$/i;

interface Agent {
  name: string;
  description: string;
  model: string;
  mode: string;
  capabilities: string[];
  permissions: Record<string, unknown>;
}

interface AgentFilter {
  model?: string | undefined;
  name?: string | undefined;
  capability?: string | undefined;
}

type Fields = Record<string, unknown>;

const map = z.record(z.string(), z.unknown());
const scalar = z.union([z.string(), z.number(), z.boolean()]).transform((value) => String(value).trim());

/** People write a list as a list, or as text with commas. */
function listOf(value: unknown): string[] {
  const items = Array.isArray(value) ? value : typeof value === "string" ? value.split(",") : [];
  return items.map((item) => scalar.safeParse(item).data ?? "").filter(Boolean);
}

/** A list stands for text too: YAML reads `[draft]` as one, and some agents name several models. */
function textOf(value: unknown): string {
  return scalar.safeParse(value).data ?? listOf(value).join(", ");
}

/** `tools` is the older way to say `permission`, which wins where both speak. */
function permissionsOf({ tools, permission }: Fields): Fields {
  const switches = Object.entries(map.safeParse(tools).data ?? {});
  return {
    ...Object.fromEntries(listOf(tools).map((tool) => [tool, "allow"])),
    ...Object.fromEntries(switches.map(([tool, on]) => [tool, on === false ? "deny" : "allow"])),
    ...(typeof permission === "string" ? { "*": permission } : map.safeParse(permission).data),
  };
}

function agentOf(name: string, fields: Fields): Agent {
  const description = textOf(fields.description);
  const declared = listOf(fields.capabilities).map((capability) => capability.toLowerCase());
  return {
    name,
    description,
    model: textOf(fields.model) || "inherit",
    mode: textOf(fields.mode) || "all",
    capabilities: declared.length > 0 ? [...new Set(declared)] : inferCapabilities(name, description),
    permissions: permissionsOf(fields),
  };
}

function checkedName(name: string): string {
  if (name.length > MAX_NAME_LENGTH) throw new Error(`its name is over ${MAX_NAME_LENGTH} characters. Shorten it.`);
  return name;
}

/** Every agent that is not disabled, by name, and a line for each definition that could not be read. */
export async function findAgents(
  directory: string,
  configured: Readonly<Fields>,
): Promise<{ agents: Agent[]; problems: string[] }> {
  const found = new Map<string, Fields>();
  const problems: string[] = [];
  const folders = (await configFolders(directory)).flatMap((folder) => [join(folder, "agent"), join(folder, "agents")]);
  for (const folder of folders) {
    for (const path of await filesUnder(folder, (name) => MARKDOWN.test(name))) {
      try {
        const { fields } = await readDocument(path);
        // The host's name for it, so that the host's copy is not listed as a second agent.
        const name = checkedName(textOf(fields.name) || relative(folder, path).replace(MARKDOWN, ""));
        if (!found.has(name)) found.set(name, fields);
      } catch (error) {
        problems.push(`${path}: ${errorText(error)}`);
      }
    }
  }
  // The host's config is what runs, so its fields go over a file's.
  for (const [name, definition] of Object.entries(configured)) {
    try {
      const fields = map.safeParse(definition).data;
      if (!fields) throw new Error("its definition must be an object.");
      found.set(checkedName(name), { ...found.get(name), ...fields });
    } catch (error) {
      problems.push(`agent ${JSON.stringify(name.slice(0, 64))} in the config: ${errorText(error)}`);
    }
  }
  const agents = [...found]
    .filter(([, fields]) => fields.disable !== true)
    .map(([name, fields]) => agentOf(name, fields))
    .sort((a, b) => a.name.localeCompare(b.name, "en"));
  return { agents, problems };
}

/** An agent must meet every condition that is not empty. Letter case never matters. */
export async function agentMatcher(filter: AgentFilter): Promise<(agent: Agent) => boolean> {
  const named = filter.name ? (await import("../../util/pattern.js")).patternMatcher(filter.name) : () => true;
  const model = filter.model?.trim().toLowerCase() ?? "";
  const capability = filter.capability?.trim().toLowerCase();
  return (agent) =>
    agent.model.toLowerCase().includes(model) &&
    (!capability || agent.capabilities.includes(capability)) &&
    named(agent.name);
}
