/** A home in which only `peermesh install` was run, and a peer "ann" that writes to the agents there. */
import assert from "node:assert/strict";
import { join as joinPath } from "node:path";
import type { TestContext } from "node:test";
import { join } from "opencode-peermesh/client";
import { buildRows } from "../../../src/api/rows.js";
import { Registry } from "../../../src/registry/registry.js";
import { buildRoster } from "../../../src/registry/roster.js";
import { until } from "../scratch.js";
import { AgentHome, type HomeOptions, type RunOptions } from "./home.js";
import type { AgentRequest, Step } from "./model.js";
import type { Cli } from "./programs.js";

export const PATIENCE_MS = 120_000;
const READY = { claude: /❯/, codex: /›[\s\S]*scripted/, gemini: /Type your message/ };

export type Move = Step | ((request: AgentRequest) => Step | Promise<Step>);

export const count = ({ text }: AgentRequest, sought: string) => text.split(sought).length - 1;

export async function createScene(t: TestContext, clis: Cli[], options?: HomeOptions, storage?: string) {
  const home = await AgentHome.create(t, options);
  if (storage) home.env.PEERMESH_DIR = storage;
  for (const cli of clis) assert.equal((await home.peermesh("install", cli)).code, 0);
  const storageDir = storage ?? joinPath(home.home, ".local/share/peermesh");
  const received: { from: { name: string }; text: string }[] = [];
  const me = await join({ storageDir, name: "ann", onMessage: (message) => void received.push(message) });
  t.after(() => me.close());
  const registry = new Registry(joinPath(storageDir, "registry"), assert.fail);
  const rows = async () => buildRows(buildRoster(await registry.scan()));
  const wait = <T>(condition: () => T | Promise<T>, what: string) => until(condition, what, PATIENCE_MS);
  const row = async (name: string) => (await rows()).find((one) => one.name === name);
  return {
    home,
    me,
    received,
    entry: async (name: string) => (await registry.scan()).find(({ entry }) => entry.name === name).entry,
    row,
    wait,
    /** Mail can wait only for a name that has been on the mesh. */
    register: async (name: string) => (await join({ storageDir, name })).close(),
    reaches: (name: string, state: string) => wait(async () => (await row(name))?.state === state, `${name} ${state}`),
    /** The name under which the message with this text was sent to ann. */
    senderOf: async (text: string) => (await wait(() => received.find((one) => one.text === text), text)).from.name,

    /** Answers the next requests that have `tag` in a user's text, one move each. Resolves with them all. */
    play(tag: string, ...moves: Move[]) {
      const requests: AgentRequest[] = [];
      return new Promise<AgentRequest[]>((resolve, reject) => {
        const fail = () =>
          reject(new Error(`"${tag}" ended after ${requests.at(-1)?.text.slice(-1500) ?? "no request"}`));
        const timer = setTimeout(fail, PATIENCE_MS).unref();
        const drop = home.model.on(async (request) => {
          if (!request.items.some(({ kind, text }) => kind === "user" && text.includes(tag))) return undefined;
          const move = moves[requests.push(request) - 1];
          timer.refresh();
          const isLast = requests.length === moves.length;
          if (isLast) {
            drop();
            clearTimeout(timer);
          }
          try {
            const step = typeof move === "function" ? await move(request) : move;
            if (isLast) resolve(requests);
            return step;
          } catch (error) {
            reject(error);
            return { text: "failed" };
          }
        });
      });
    },

    async open(cli: Cli, args: string[] = [], run?: RunOptions) {
      const terminal = home.open(cli, cli === "claude" ? ["--permission-mode", "manual", ...args] : args, run);
      await terminal.until(() => READY[cli].test(terminal.screen()), "the prompt", PATIENCE_MS);
      /** These programs take an Enter that follows the text at once for part of a paste, so it is repeated. */
      const submit = async (line: string, isTaken: () => unknown) => {
        await terminal.write(line);
        const again = setInterval(() => terminal.type("\r"), 700);
        await terminal.until(isTaken, `the effect of ${line}`, PATIENCE_MS).finally(() => clearInterval(again));
      };
      const prompt = (line: string) => submit(line, () => home.model.requests.some(({ text }) => text.includes(line)));
      return { terminal, submit, prompt };
    },
  };
}

export type Scene = Awaited<ReturnType<typeof createScene>>;
