/** Claude Code, Codex CLI and Gemini CLI: whether one is on PATH, new enough and logged in. Asks no server. */
import { readFile, realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { z } from "zod";
import { decodeText } from "../util/encoding.js";
import { errorText, ignore } from "../util/errors.js";
import { findProgram } from "../util/process/find-program.js";
import { toOneLine } from "../util/text.js";
import { AGENT_PROGRAMS, type AgentCli, findAgentFolder } from "./agent-programs.js";

const RUN_TIMEOUT_MS = 30_000;

export interface CliFault {
  kind: "missing" | "failing" | "tooOld" | "loggedOut";
  /** A sentence without its full stop. */
  text: string;
  /** The way out. */
  fix: string;
}

/** Without a `fault`, the CLI can be started. A login that cannot be judged from here is no fault. */
export type CliState =
  { path: string; version?: string; fault?: undefined } | { path?: string; version?: string; fault: CliFault };

async function run(path: string, ...args: string[]): Promise<{ failure?: string; stdout: string; stderr: string }> {
  const { execFile } = await import("node:child_process");
  const env = { ...process.env, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" };
  return new Promise((done) => {
    const child = execFile(
      path,
      args,
      { env, timeout: RUN_TIMEOUT_MS, killSignal: "SIGKILL" },
      (error, stdout, stderr) => {
        const failure = error?.killed ? `no answer within ${RUN_TIMEOUT_MS / 1000} s` : error && errorText(error);
        done({ failure: failure ?? undefined, stdout, stderr });
      },
    );
    child.stdin?.end();
  });
}

async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch(ignore("a file that cannot be read sets nothing"));
  return bytes ? decodeText(bytes) : "";
}

/** Gemini CLI takes seconds to print its version, so the manifest of its package is read instead. */
async function readGeminiVersion(path: string): Promise<string | undefined> {
  const { parse } = await import("jsonc-parser");
  const manifest = parse(await readText(join(dirname(await realpath(path)), "..", "package.json")));
  return z.object({ name: z.literal("@google/gemini-cli"), version: z.string() }).safeParse(manifest).data?.version;
}

/** Looks for the program and judges its version. A build that names no release is not judged. */
export async function findAgentCli(cli: AgentCli): Promise<CliState> {
  const { title, oldest, npmName } = AGENT_PROGRAMS[cli];
  const fix = `Run: npm install -g ${npmName}@latest`;
  const path = await findProgram([cli]);
  if (!path) return { fault: { kind: "missing", text: `${title} is not installed: ${cli} is not on PATH`, fix } };
  const known = cli === "gemini" ? await readGeminiVersion(path) : undefined;
  const { failure, stdout } = known ? { failure: undefined, stdout: known } : await run(path, "--version");
  if (failure)
    return { path, fault: { kind: "failing", text: `${path} --version failed: ${toOneLine(failure)}`, fix } };
  const [version] = /\d+\.\d+\.\d+/.exec(stdout) ?? [];
  if (!version || version === "0.0.0") return { path };
  if (version.localeCompare(oldest, "en", { numeric: true }) >= 0) return { path, version };
  const text = `${title} ${version} is too old: peermesh needs ${oldest} or later`;
  return { path, version, fault: { kind: "tooOld", text, fix } };
}

/** Whether the environment or one of these `.env` files sets one of the variables. */
async function isAnySet(names: string[], envFiles: string[]): Promise<boolean> {
  if (names.some((name) => process.env[name])) return true;
  const assignment = /^\s*(?:export\s+)?(\w+)\s*=[ \t]*\S/gm;
  const texts = await Promise.all(envFiles.map(readText));
  return texts.some((text) => [...text.matchAll(assignment)].some(([, name = ""]) => names.includes(name)));
}

const codexConfig = z.object({
  model_provider: z.string().default("openai"),
  model_providers: z
    .record(z.string(), z.object({ env_key: z.string().optional(), requires_openai_auth: z.boolean().optional() }))
    .default({}),
});

const geminiSettings = z.object({ security: z.object({ auth: z.object({ selectedType: z.string() }) }) });

function listFoldersUp(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...listFoldersUp(dirname(folder))];
}

/** Each gives the way to log in if the CLI is surely logged out. */
const LOGIN_CHECKS: Record<AgentCli, (path: string, directory: string) => Promise<string | undefined>> = {
  async claude(path) {
    const { stdout } = await run(path, "auth", "status");
    return /"loggedIn":\s*false/.test(stdout) ? "Run claude auth login, or set ANTHROPIC_API_KEY." : undefined;
  },
  async codex(path) {
    const folder = findAgentFolder("codex");
    const envFiles = [join(folder, ".env")];
    const config = await Promise.all([import("smol-toml"), readText(join(folder, "config.toml"))])
      .then(([{ parse }, text]) => codexConfig.parse(parse(text)))
      .catch(ignore("Codex itself says what is wrong with its config"));
    if (!config) return undefined;
    const provider = config.model_providers[config.model_provider];
    if (provider?.env_key) {
      const fix = `Set ${provider.env_key}, which the model provider in its config.toml needs.`;
      return (await isAnySet([provider.env_key], envFiles)) ? undefined : fix;
    }
    const needsLogin = config.model_provider === "openai" || provider?.requires_openai_auth;
    if (!needsLogin || (await isAnySet(["CODEX_API_KEY"], envFiles))) return undefined;
    const { stdout, stderr } = await run(path, "login", "status");
    return /^Not logged in/m.test(stdout + stderr) ? "Run codex login, or set CODEX_API_KEY." : undefined;
  },
  async gemini(_, directory) {
    const { parse } = await import("jsonc-parser");
    const folder = findAgentFolder("gemini");
    const readMethod = async (from: string): Promise<string | undefined> =>
      geminiSettings.safeParse(parse(await readText(join(from, "settings.json")))).data?.security.auth.selectedType;
    const method = (await readMethod(join(directory, ".gemini"))) ?? (await readMethod(folder));
    const envFiles = [...listFoldersUp(resolve(directory)), homedir()]
      .flatMap((one) => [one, join(one, ".gemini")])
      .concat(folder)
      .map((one) => join(one, ".env"));
    const fix = "Start gemini and sign in, or set GEMINI_API_KEY.";
    if (!method) {
      const google = ["GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GEMINI_BASE_URL", "CLOUD_SHELL"];
      return (await isAnySet(["GEMINI_API_KEY", "GEMINI_CLI_USE_COMPUTE_ADC", ...google], envFiles)) ? undefined : fix;
    }
    const mayUseKeychain = process.platform === "darwin" || Boolean(process.env.DBUS_SESSION_BUS_ADDRESS);
    const hasFile = async (name: string): Promise<boolean> =>
      Boolean(await realpath(join(folder, name)).catch(ignore("it is missing")));
    if (mayUseKeychain || (await hasFile("gemini-credentials.json"))) return undefined;
    if (method === "gemini-api-key") return (await isAnySet(["GEMINI_API_KEY"], envFiles)) ? undefined : fix;
    if (method !== "oauth-personal" || (await hasFile("oauth_creds.json"))) return undefined;
    const hasToken = await isAnySet(["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_ACCESS_TOKEN"], envFiles);
    return hasToken ? undefined : "Start gemini and sign in.";
  },
};

/** As `findAgentCli`, and also checks the login that the CLI would use in `directory`. */
export async function checkAgentCli(cli: AgentCli, directory: string): Promise<CliState> {
  const found = await findAgentCli(cli);
  if (found.fault) return found;
  const fix = await LOGIN_CHECKS[cli](found.path, directory);
  if (!fix) return found;
  return { ...found, fault: { kind: "loggedOut", text: `${AGENT_PROGRAMS[cli].title} is not logged in`, fix } };
}
