/** An editor such as Zed: a client of the Agent Client Protocol that runs `opencode acp` over stdio. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { type HostOptions, VERSION } from "./host.js";
import { binary, environment } from "./opencode-setup.js";
import { environment2 } from "./opencode2-setup.js";
import { until } from "./scratch.js";
import { PATIENCE_MS } from "./server.js";
import type { World } from "./world.js";

export class Editor {
  /** Everything that OpenCode has sent, oldest first. */
  readonly received = [];
  log = "";
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #directory: string;
  #lastId = 0;

  /** OpenCode ends when its input closes, so it cannot outlive this process. */
  private constructor(world: World, options: HostOptions) {
    const env = (VERSION === 1 ? environment : environment2)(world, options);
    this.#directory = options.directory;
    this.#child = spawn(binary(VERSION), ["acp", "--print-logs"], { cwd: options.directory, env });
    this.#child.stderr.setEncoding("utf8").on("data", (text) => {
      this.log += text;
    });
    createInterface({ input: this.#child.stdout }).on("line", (line) => this.received.push(JSON.parse(line)));
    world.onClose(() => {
      const child = this.#child;
      child.stdin.end();
      const hasEnded = () => child.exitCode !== null || child.signalCode !== null;
      return until(hasEnded, "OpenCode to end with its input", PATIENCE_MS).finally(() => child.kill("SIGKILL"));
    });
  }

  static start(world: World, options: HostOptions) {
    return world.oneAtATime(async () => {
      const editor = new Editor(world, options);
      await editor.request("initialize", { protocolVersion: 1, clientCapabilities: {} });
      return editor;
    });
  }

  async request(method: string, params: object) {
    const id = ++this.#lastId;
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
    const answer = () => this.received.find((message) => message.id === id && !message.method);
    const { result, error } = await until(answer, `the answer to ${method}`, PATIENCE_MS);
    if (error) throw new Error(`${method}: ${JSON.stringify(error)}\n${this.log.slice(-2000)}`);
    return result;
  }

  async createSession(): Promise<string> {
    return (await this.request("session/new", { cwd: this.#directory, mcpServers: [] })).sessionId;
  }

  prompt(sessionId: string, text: string) {
    return this.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
  }

  /** The text of the session's thread: messages, and the titles of permission requests, which nobody answers. */
  shown(session: string): string {
    const about = this.received.filter(({ params }) => params?.sessionId === session);
    return about.map(({ params }) => params.update?.content?.text ?? params.toolCall?.title ?? "").join("");
  }
}
