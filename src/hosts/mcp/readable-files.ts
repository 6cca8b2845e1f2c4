/** Which files a tool may read for an agent whose user is not asked about the call. */
import { homedir } from "node:os";
import { join, relative } from "node:path";
import picomatch from "picomatch";
import { z } from "zod";
import { findAgentFolder } from "../../api/agent-programs.js";
import { resolveWriteTarget } from "../../project/edit-paths.js";
import { git, splitFields } from "../../project/git.js";
import { findProject } from "../../project/project.js";
import { disk } from "../../storage/disk.js";
import { isBelow, tryRealpath } from "../../storage/paths.js";
import { decodeText } from "../../util/encoding.js";

const WAY_OUT = "Read it with your own tools and send the text, or attach a copy that you make in your folder.";

const rules = z.array(z.string()).catch([]);
const claudeSettings = z.object({ permissions: z.object({ deny: rules, ask: rules }) });

function refuse(file: string, cause: string): never {
  throw new Error(`${JSON.stringify(file)} cannot be attached, because ${cause}. ${WAY_OUT}`);
}

/** The folder that the pattern of a `Read(…)` rule starts from, and the rest of it. */
function anchorPattern(pattern: string, root: string, settingsRoot: string): [string, string] {
  if (pattern.startsWith("//")) return ["/", pattern.slice(2)];
  if (pattern.startsWith("~/")) return [homedir(), pattern.slice(2)];
  if (pattern.startsWith("/")) return [settingsRoot, pattern.slice(1)];
  return [root, `**/${pattern.replace(/^\.\//, "")}`];
}

async function obeyClaudeRules(root: string, files: string[]): Promise<void> {
  const { parse } = await import("jsonc-parser");
  const userFolder = findAgentFolder("claude");
  for (const [settingsRoot, path] of [
    [userFolder, join(userFolder, "settings.json")],
    [root, join(root, ".claude", "settings.json")],
    [root, join(root, ".claude", "settings.local.json")],
  ] as const) {
    const bytes = await disk.read(path);
    const { deny = [], ask = [] } = claudeSettings.safeParse(bytes && parse(decodeText(bytes))).data?.permissions ?? {};
    for (const rule of [...deny, ...ask]) {
      const pattern = rule === "Read" ? "**" : /^Read\((.+?)\/?\)$/.exec(rule)?.[1];
      if (!pattern) continue;
      const [base, glob] = anchorPattern(pattern, root, settingsRoot);
      const [realBase, isMatch] = [await tryRealpath(base), picomatch([glob || "**", `${glob}/**`], { dot: true })];
      const file = files.find((one) => isMatch(relative(realBase, one)));
      if (file) refuse(file, `${rule} in ${path} restricts it`);
    }
  }
}

async function obeyIgnoreFiles(root: string, files: string[], client: string): Promise<void> {
  if (!(await findProject(root)).git) return;
  const options = { input: files.map((file) => `${file}\0`).join(""), tolerate: [1] };
  const findIgnored = async (...config: string[]): Promise<string | undefined> =>
    splitFields(await git(root, [...config, "check-ignore", "--no-index", "-z", "--stdin"], options))[0];
  const ignored = await findIgnored();
  if (ignored) refuse(ignored, "git ignores it");
  const hidden = client.startsWith("gemini") && (await findIgnored("-c", `core.excludesFile=${root}/.geminiignore`));
  if (hidden) refuse(hidden, ".geminiignore lists it");
}

/** Rejects unless each file is in `directory`, and neither git nor the agent's own rules set it apart as secrets are. */
export async function requireProjectFiles(directory: string, client: string, paths: readonly string[]): Promise<void> {
  const root = await tryRealpath(directory);
  const files = await Promise.all(paths.map((path) => resolveWriteTarget(path)));
  for (const file of files) {
    if (!isBelow(root, file)) refuse(file, `it is outside ${root}`);
    if (/(^|\/)\.git(\/|$)/i.test(relative(root, file))) refuse(file, "it is one of git's own files");
  }
  if (client.startsWith("claude")) await obeyClaudeRules(root, files);
  await obeyIgnoreFiles(root, files, client);
}
