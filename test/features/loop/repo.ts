/** A throw-away git repository, and the loop's tools called on it as a host calls them. */
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { recordCommand, snapshotTree } from "../../../src/features/loop/evidence/runs.js";
import { createTools } from "../../../src/features/loop/tools.js";
import { activeTrace } from "../../../src/features/loop/traces/trace.js";
import { verifyTrace } from "../../../src/features/loop/verify.js";
import { StateFolder } from "../../../src/project/state-folder.js";
import { scratch } from "../../support/scratch.js";
import { git } from "../state/project.js";

export const TASK = "Fix login timeout bug";
export const TRACE = "fix-login-timeout-bug";
export const LOGIN = "src/auth/login.js";
export const FIXED = "export const loginTimeout = 30;\n";
export const BROKEN = "export const loginTimeout = 0;\n";

export const manifest = (test = "node check.js", more = {}) =>
  JSON.stringify({ name: "shop", type: "module", scripts: { test }, ...more });

const FILES = {
  "package.json": manifest(),
  "check.js": `import { loginTimeout } from "./${LOGIN}";\nprocess.exit(loginTimeout > 0 ? 0 : 1);\n`,
  [LOGIN]: "export const loginTimeout = 5;\n",
  "billing/invoice.js": "export const rate = 1;\n",
  "vendor/left.js": "export const left = 1;\n",
};

type Files = Record<string, string | Buffer | null>;

/** `peers` are the other sessions that live, by id. */
export async function sessionIn(directory: string, { binding = false, sessionId = "ses_one", peers = {} } = {}) {
  const findOtherName = async (id: string) => peers[id];
  const actor = { folder: await StateFolder.of(directory), sessionId, findOtherName };
  const context = {
    sessionId,
    directory,
    localPeer: async () => ({ findLiveName: findOtherName }),
  };
  const tool =
    (name: string, usual: object) =>
    async (args = {}) => {
      const found = createTools(binding).find((one) => one.name === `code_agent_plusplus_${name}`);
      return JSON.parse((await found.call({ ...usual, ...args }, context as never)).text);
    };
  /** Null removes a file. */
  const write = (files: Files) => {
    for (const [name, content] of Object.entries(files)) {
      const path = join(directory, name);
      mkdirSync(dirname(path), { recursive: true });
      if (content === null) rmSync(path);
      else writeFileSync(path, content);
    }
  };
  const evaluate = tool("evaluate", { task: TASK });
  const step = tool("step", { traceId: TRACE, action: "run-test" });
  const active = () => activeTrace(actor, directory);
  return {
    directory,
    actor,
    write,
    git: (...args: string[]) => git(directory, ...args),
    start: tool("start_loop", { task: TASK }),
    step,
    evaluate,
    repair: tool("repair", { task: TASK }),
    finalize: tool("finalize", { task: TASK, traceId: TRACE }),
    active,
    report: (result: string, command = "npm test") => step({ command, result }),
    verify: () => verifyTrace({ actor, directory, binding }, { traceId: TRACE }),
    /** Tells the loop of a command as a host's hooks do. `meanwhile` is what changes while it runs. */
    async observe(command: string, exitCode: number, { cwd = directory, meanwhile = {} as Files } = {}) {
      const trace = await active();
      const treeBefore = await snapshotTree(trace);
      write(meanwhile);
      return recordCommand(trace, { command, cwd, exitCode, treeBefore });
    },
    /** The findings of one kind, each as its level and its file. */
    async found(kind: string, args = {}) {
      const result = await evaluate(args);
      if (!result.findings) throw new Error(result.error);
      return result.findings.filter((one) => one.kind === kind).map((one) => `${one.level} ${one.file ?? ""}`.trim());
    },
  };
}

export async function repo(t: TestContext, files: Files = {}, options: Parameters<typeof sessionIn>[1] = {}) {
  const directory = join(scratch(t), "a: shop");
  mkdirSync(directory);
  git(directory, "init", "-q", "-b", "main");
  const session = await sessionIn(directory, options);
  session.write({ ...FILES, ...files });
  git(directory, "add", "-A");
  git(directory, "commit", "-qm", "Begin");
  return session;
}

export async function started(...args: Parameters<typeof repo>) {
  const session = await repo(...args);
  const result = await session.start();
  if (!result.traceId) throw new Error(result.error);
  return session;
}
