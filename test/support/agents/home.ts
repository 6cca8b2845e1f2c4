/** A throw-away home folder in which Claude Code, Codex CLI and Gemini CLI are past their first-run questions. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { peermesh } from "../cli.js";
import { scratch } from "../scratch.js";
import { Terminal } from "../terminal.js";
import { isIsolated } from "./isolate.js";
import { AgentModel } from "./model.js";
import { CLIS, type Cli, PROGRAMS } from "./programs.js";

const KEY = "made-up-key-for-a-scripted-model";

export interface HomeOptions {
  /** A home folder that is there already, such as that of an OpenCode test. */
  home?: string;
  /** Codex chooses its tools by the model's name. An unknown name gets MCP tools directly, and no `apply_patch`. */
  codexModel?: string;
}

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string>;
}

function killGroup(pid: number) {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // It has ended by itself.
  }
}

export class AgentHome {
  /** Built from nothing. It has the three programs on its PATH, and points each at the scripted model. */
  readonly env: Record<string, string>;
  readonly project: string;

  private constructor(
    private readonly t: Pick<TestContext, "after">,
    readonly root: string,
    readonly home: string,
    readonly model: AgentModel,
    codexModel: string,
  ) {
    const [bin, tmp] = [join(root, "bin"), join(root, "tmp")];
    for (const folder of [bin, tmp]) mkdirSync(folder);
    for (const cli of CLIS) symlinkSync(PROGRAMS[cli], join(bin, cli));
    this.env = {
      PATH: `${bin}:${process.env.PATH}`,
      HOME: home,
      TMPDIR: tmp,
      TERM: "xterm-256color",
      LANG: "C.UTF-8",
      ANTHROPIC_BASE_URL: model.url,
      ANTHROPIC_API_KEY: KEY,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_TMPDIR: tmp,
      SCRIPTED_KEY: KEY,
      GOOGLE_GEMINI_BASE_URL: model.url,
      GEMINI_API_KEY: KEY,
    };
    this.#writeSettings(codexModel);
    this.project = this.addProject("app");
  }

  static async create(t: Pick<TestContext, "after">, { home, codexModel = "scripted" }: HomeOptions = {}) {
    if (!isIsolated()) throw new Error("call isolate() first");
    const root = scratch(t);
    const model = await AgentModel.start();
    t.after(() => model.close());
    return new AgentHome(t, root, home ?? join(root, "home"), model, codexModel);
  }

  /** Paths are relative to the home folder. */
  read(path: string) {
    return readFileSync(join(this.home, path), "utf8");
  }

  write(path: string, content: string | object) {
    mkdirSync(dirname(join(this.home, path)), { recursive: true });
    writeFileSync(join(this.home, path), typeof content === "string" ? content : JSON.stringify(content, null, 2));
  }

  editJson(path: string, change: (value) => unknown) {
    const value = JSON.parse(this.read(path));
    change(value);
    this.write(path, value);
  }

  /** A new, trusted git repository with no commit. */
  addProject(name: string) {
    const folder = join(this.root, name);
    execFileSync("git", ["init", "-q", folder], { env: this.env });
    this.trust(folder);
    return folder;
  }

  trust(folder: string) {
    this.editJson(".claude.json", ({ projects }) =>
      Object.assign(projects, { [folder]: { hasTrustDialogAccepted: true } }),
    );
    this.editJson(".gemini/trustedFolders.json", (folders) => Object.assign(folders, { [folder]: "TRUST_FOLDER" }));
    appendFileSync(join(this.home, ".codex/config.toml"), `\n[projects."${folder}"]\ntrust_level = "trusted"\n`);
  }

  peermesh(...args: string[]) {
    return peermesh(this.env, args, { cwd: this.project });
  }

  /** Runs a CLI on pipes, with its input closed. */
  start(cli: Cli, args: string[], { cwd = this.project, env }: RunOptions = {}) {
    const child = spawn(cli, args, {
      cwd,
      env: { ...this.env, ...env },
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        output[name] += text;
      });
    }
    this.t.after(() => killGroup(child.pid));
    return { child, output, done: once(child, "close").then(([code]) => ({ code, ...output })) };
  }

  /** Runs one prompt headless. */
  prompt(cli: Cli, text: string, flags: string[] = [], options?: RunOptions) {
    return this.start(cli, cli === "codex" ? ["exec", ...flags, text] : ["-p", text, ...flags], options).done;
  }

  /** Runs a CLI in a terminal. */
  open(cli: Cli, args: string[] = [], { cwd = this.project, env }: RunOptions = {}) {
    const variables = Object.entries({ ...this.env, ...env }).map((pair) => pair.join("="));
    const command = ["env", "-i", ...variables, cli, ...args];
    const launch = { command, env: { PATH: process.env.PATH, HOME: this.home }, ready: /./ };
    const terminal = new Terminal(launch, { directory: cwd, columns: 160, rows: 50 });
    this.t.after(() => terminal.kill());
    return terminal;
  }

  #writeSettings(codexModel: string) {
    this.write(".claude.json", {
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: [KEY.slice(-20)] },
      projects: {},
    });
    const codex = [
      `model = "${codexModel}"`,
      'model_provider = "scripted"',
      "check_for_update_on_startup = false",
      "[analytics]\nenabled = false",
      "[features]\ndaemon_updates = false",
      // The home folder is under /tmp, which the sandbox would otherwise leave open.
      "[sandbox_workspace_write]\nexclude_slash_tmp = true",
      `[model_providers.scripted]\nname = "scripted"\nbase_url = "${this.model.url}/v1"`,
      'env_key = "SCRIPTED_KEY"\nwire_api = "responses"\n',
    ];
    this.write(".codex/config.toml", codex.join("\n"));
    this.write(".gemini/settings.json", {
      security: { auth: { selectedType: "gemini-api-key" } },
      model: { name: "gemini-2.5-pro" },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    });
    this.write(".gemini/trustedFolders.json", {});
  }
}
