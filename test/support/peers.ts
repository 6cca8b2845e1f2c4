import { fork } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { type Client, type JoinOptions, join, type Message, type SendResult } from "../../src/client.js";
import { Paths } from "../../src/storage/paths.js";
import { scratch, until } from "./scratch.js";

export const UNTHROTTLED = { sendRatePerMin: 1e6, recvRatePerMin: 1e6 };

export type TestPeer = Client & { got: Message[]; texts(): string[] };

delete process.env.PEERMESH_NAME;
// Tests assert on warnings, so Node need not print them.
process.removeAllListeners("warning");

export function numbered(count: number, prefix = "m"): string[] {
  return Array.from({ length: count }, (_, n) => `${prefix}${n}`);
}

export function waitForFinal(peer: Client, id: string) {
  return until(async () => (await peer.status(id)).final, `the final ACK of ${id}`);
}

export async function waitForTexts(peer: { texts(): string[] }, count: number) {
  await until(() => peer.texts().length >= count, `${count} messages`);
  return peer.texts();
}

/** A mesh of library users in a throw-away folder. */
export function mesh(t: TestContext, shared: JoinOptions = {}, storageName = "mesh") {
  const root = scratch(t);
  const storageDir = joinPath(root, storageName);
  const paths = new Paths(storageDir);
  const warnings: string[] = [];
  const onWarning = (warning: Error) => warnings.push(warning.message);
  process.on("warning", onWarning);
  t.after(() => void process.off("warning", onWarning));

  /** A peer in this process. It collects its mail, unless `onMessage` is given. */
  async function peer(name?: string, { cwd = ".", ...options }: JoinOptions & { cwd?: string } = {}) {
    const got: Message[] = [];
    const before = process.cwd();
    mkdirSync(joinPath(root, cwd), { recursive: true });
    process.chdir(joinPath(root, cwd));
    const joining = join({ name, storageDir, onMessage: (message) => got.push(message), ...shared, ...options });
    process.chdir(before);
    const client = await joining;
    t.after(() => client.close());
    return { ...client, got, texts: () => got.map((message) => message.text) } satisfies TestPeer;
  }

  /** A peer that has joined and left. */
  async function absent(name?: string, options: JoinOptions & { cwd?: string } = {}) {
    const client = await peer(name, options);
    await client.close();
    return client;
  }

  /** A peer in a process of its own. `texts` spans all runs under its name. */
  async function child(name: string, options: JoinOptions & { hangAt?: string } = {}) {
    const log = joinPath(root, `${name}.log`);
    const program = fileURLToPath(new URL("peer-process.ts", import.meta.url));
    const running = fork(program, [JSON.stringify({ name, storageDir, log, ...shared, ...options })], {
      execArgv: ["--import", "tsx"],
      env: { PATH: process.env.PATH, HOME: root },
    });
    const exited = new Promise((resolve) => running.once("exit", resolve));
    const answers: ((value: never) => void)[] = [];
    running.on("message", ([n, value]: [number, never]) => answers[n]?.(value));
    const call = <T>(method: keyof Client, ...args: unknown[]) =>
      new Promise<T>((resolve) => running.send([answers.push(resolve) - 1, method, args], () => {}));
    const kill = async () => {
      running.kill("SIGKILL");
      await exited;
    };
    t.after(kill);
    const died = exited.then((code) => Promise.reject(new Error(`${name} exited with ${code} before it joined`)));
    const got = (): Pick<Message, "id" | "text">[] =>
      (existsSync(log) ? readFileSync(log, "utf8") : "")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    return {
      id: await Promise.race([call<string>("id"), died]),
      send: (...args: Parameters<Client["send"]>) => call<SendResult>("send", ...args),
      close: () => call("close"),
      signal: (signal: NodeJS.Signals) => running.kill(signal),
      texts: () => got().map((message) => message.text),
      got,
      kill,
      exited,
    };
  }

  const entryPath = (id: string) => joinPath(paths.registry, `${id}.json`);
  return {
    root,
    paths,
    warnings,
    peer,
    absent,
    child,
    entryPath,
    entry: (id: string) => JSON.parse(readFileSync(entryPath(id), "utf8")),
    warned: (pattern: RegExp) => until(() => warnings.find((text) => pattern.test(text)), `a warning like ${pattern}`),
    dropped(id: string) {
      const { drop } = paths.mailbox(id);
      const names = existsSync(drop) ? readdirSync(drop).sort() : [];
      return names.filter((name) => name.startsWith("mail.")).map((name) => joinPath(drop, name));
    },
  };
}
