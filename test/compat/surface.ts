/** What a built copy offers to its users, and what a later copy has lost of it. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { homeEnv, launch } from "../support/cli.js";
import { mcp } from "../support/mcp.js";
import { scratch } from "../support/scratch.js";

/** Other parts are in print-surface.mjs. */
export interface Surface {
  /** The JSON schema of each tool's arguments, with all toolsets on. */
  pluginTools: Record<string, object>;
  mcpTools: Record<string, object>;
  slashCommands: string[];
  cli: Record<string, object>;
}

export async function readSurface(t: Pick<TestContext, "after">, copy: string): Promise<Surface> {
  const home = scratch(t);
  // Two tools are offered only where their program is installed.
  for (const program of ["python3", "pwsh"]) writeFileSync(join(home, program), "", { mode: 0o755 });
  const env = { ...homeEnv(home), PATH: `${process.env.PATH}${delimiter}${home}` };
  const script = fileURLToPath(new URL("print-surface.mjs", import.meta.url));
  const { code, stdout, stderr } = await launch([process.execPath, script, copy], env).done;
  assert.equal(code, 0, stderr);
  const command = [process.execPath, join(copy, "dist/cli.js"), "mcp"];
  const { tools, output, close } = await mcp(t, env, { command, args: ["--toolsets", "all"] });
  await close();
  assert.equal(output.stderr, "");
  return { ...JSON.parse(stdout), mcpTools: Object.fromEntries(tools.map((tool) => [tool.name, tool.inputSchema])) };
}

/** Lists what `old` has and `now` lacks. Lists and objects may grow, but not by something that is required. */
export function findLosses(old, now, path: string): string[] {
  if (now === undefined) return [`${path} is gone`];
  if (Array.isArray(old)) return old.filter((item) => !now.includes(item)).map((item) => `${path} lacks ${item}`);
  if (typeof old !== "object") return old === now ? [] : [`${path} was ${old} and is ${now}`];
  const isNewlyRequired = (key: string) => !(key in old) && now[key].required === true;
  return [
    ...Object.keys(old)
      .filter((key) => !(key === "required" && now.required === false))
      .flatMap((key) => findLosses(old[key], now[key], `${path}.${key}`)),
    ...Object.keys(now).flatMap((key) => (isNewlyRequired(key) ? `${path}.${key} is new and required` : [])),
    ...(now.choices && !old.choices ? [`${path} is limited to ${now.choices}`] : []),
  ];
}

/** Lists where the JSON schema `now` may refuse arguments that `old` took. A keyword that it does not know must not change. */
export function findNarrowings(old, now, path: string): string[] {
  if (now === undefined) return [`${path} is gone`];
  if (old.anyOf) return old.anyOf.flatMap((branch) => findNarrowings(branch, now, path));
  if (now.anyOf) {
    const fits = now.anyOf.some((branch) => findNarrowings(old, branch, path).length === 0);
    return fits ? [] : [`${path} no longer takes ${old.type}`];
  }
  const isKept = (keyword: string): boolean => {
    const [was, is] = [old[keyword], now[keyword]];
    if (["$schema", "description", "properties", "items"].includes(keyword)) return true;
    if (keyword === "required") return is.every((name) => was?.includes(name));
    if (keyword === "enum") return was?.every((value) => is.includes(value));
    if (keyword === "type" && was === "integer" && is === "number") return true;
    if (/^(min|exclusiveMin)/.test(keyword)) return is <= was;
    if (/^(max|exclusiveMax)/.test(keyword)) return is >= was;
    return isDeepStrictEqual(was, is);
  };
  return [
    ...Object.keys(now).flatMap((keyword) => (isKept(keyword) ? [] : `${path} has another "${keyword}"`)),
    ...Object.keys(old.properties ?? {}).flatMap((name) =>
      findNarrowings(old.properties[name], now.properties?.[name], `${path}.${name}`),
    ),
    ...(now.items ? findNarrowings(old.items ?? {}, now.items, `${path}[]`) : []),
  ];
}
