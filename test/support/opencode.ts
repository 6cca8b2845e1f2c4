/** Drives OpenCode 1 through the HTTP API of `opencode serve`. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { type Entry, type Host, type HostOptions, MODELS, type Permission, type PromptOptions } from "./host.js";
import { call } from "./model.js";
import { binary, environment } from "./opencode-setup.js";
import type { Guarded } from "./process.js";
import { until } from "./scratch.js";
import type { World } from "./world.js";

const PATIENCE_MS = 60_000;

export class OpenCode1 implements Host {
  readonly #world: World;
  readonly #password = randomUUID();
  readonly #toasts: string[] = [];
  #options: HostOptions;
  #process!: Guarded;
  #url = "";

  private constructor(world: World, options: HostOptions) {
    this.#world = world;
    this.#options = options;
  }

  static async start(world: World, options: HostOptions): Promise<Host> {
    const host = new OpenCode1(world, options);
    await host.#launch();
    return host;
  }

  get directory() {
    return this.#options.directory;
  }

  get pid() {
    return this.#process.pid;
  }

  /** What a terminal needs to attach. */
  get address() {
    return { url: this.#url, password: this.#password };
  }

  log() {
    return this.#process.output();
  }

  toasts() {
    return [...this.#toasts];
  }

  shellCall(command: string) {
    return call("bash", { command, description: "Run a command" });
  }

  subagentCall(prompt: string) {
    return call("task", { prompt, description: "Delegate", subagent_type: "general" });
  }

  async createSession({ title = "A session", parent }: { title?: string; parent?: string } = {}) {
    return (await this.#api<{ id: string }>("POST", "/session", { title, parentID: parent })).id;
  }

  async deleteSession(session: string) {
    await this.#api("DELETE", `/session/${session}`);
  }

  async prompt(session: string, text: string, { wait = true, agent, model }: PromptOptions = {}) {
    await this.#api("POST", `/session/${session}/${wait ? "message" : "prompt_async"}`, {
      parts: [{ type: "text", text }],
      agent,
      model: model && { providerID: "scripted", modelID: model },
    });
  }

  async callTool(session: string, name: string, args: unknown = {}) {
    const line = call(name, args);
    await this.prompt(session, line);
    const entries = await this.transcript(session);
    const turn = entries.slice(entries.findLastIndex((entry) => entry.sent === line));
    const [result] = turn.flatMap((entry) => entry.tools);
    if (result?.name !== name) throw new Error(`${name} did not run: ${JSON.stringify(turn)}`);
    return result.output;
  }

  async commands() {
    return (await this.#api<{ name: string }[]>("GET", "/command")).map((command) => command.name);
  }

  async command(session: string, name: string, args = "") {
    const known = new Set((await this.transcript(session)).map((entry) => entry.id));
    const toasts = this.#toasts.length;
    // A command that spares the model has to throw, which an HTTP caller sees as a 500.
    await (await this.#fetch("POST", `/session/${session}/command`, { command: name, arguments: args })).text();
    const isResult = (entry: Entry) => !known.has(entry.id) && entry.role === "user" && entry.sent === "";
    const result = async () => (await this.transcript(session)).findLast(isResult)?.shown ?? this.#toasts[toasts];
    return until(result, `the result of /${name}`, 10_000);
  }

  async transcript(session: string) {
    return (await this.#api<WireMessage[]>("GET", `/session/${session}/message`)).map(toEntry);
  }

  async status(session: string) {
    const all = await this.#api<Record<string, { type: string }>>("GET", "/session/status");
    return (all[session]?.type ?? "idle") === "idle" ? "idle" : "busy";
  }

  async idle(session: string) {
    await until(async () => (await this.status(session)) === "idle", `${session} to be idle`, PATIENCE_MS);
  }

  async compact(session: string) {
    await this.#api("POST", `/session/${session}/summarize`, { providerID: "scripted", modelID: MODELS[0] });
  }

  async abort(session: string) {
    await this.#api("POST", `/session/${session}/abort`);
  }

  async undo(session: string) {
    const typed = (entry: Entry) => entry.role === "user" && entry.sent !== "" && entry.sent === entry.shown;
    const messageID = (await this.transcript(session)).findLast(typed)?.id;
    await this.#api("POST", `/session/${session}/revert`, { messageID });
  }

  async redo(session: string) {
    await this.#api("POST", `/session/${session}/unrevert`);
  }

  async permissions(session: string) {
    const open = await this.#api<{ id: string; sessionID: string }[]>("GET", "/permission");
    const children = await this.#api<{ id: string }[]>("GET", `/session/${session}/children`);
    const family = [session, ...children.map((child) => child.id)];
    return open.map(({ id, sessionID }) => ({ id, session: sessionID })).filter((one) => family.includes(one.session));
  }

  async replyPermission({ id }: Permission, reply: "once" | "always" | "reject") {
    await this.#api("POST", `/permission/${id}/reply`, { reply });
  }

  async reload() {
    await this.#api("POST", "/global/dispose");
    await this.commands();
  }

  kill() {
    return this.#process.end("SIGKILL");
  }

  async stop() {
    if (!this.#process.running()) return;
    // `serve` runs no plugin's `dispose` on a signal.
    await this.#api("POST", "/global/dispose");
    await this.#process.end("SIGTERM");
  }

  async restart(changes: Partial<HostOptions> = {}) {
    await this.stop();
    this.#options = { ...this.#options, ...changes };
    await this.#launch();
  }

  #launch() {
    return this.#world.oneAtATime(async () => {
      // With port 0 every host tries 4096 first, and a killed host's address would soon be another's.
      const port = await freePort();
      const command = [binary(), "serve", "--hostname", "127.0.0.1", "--port", String(port), "--print-logs"];
      const env = { ...environment(this.#world, this.#options), OPENCODE_SERVER_PASSWORD: this.#password };
      this.#process = await this.#world.spawn(command, this.directory, env);
      this.#url = `http://127.0.0.1:${port}`;
      const settled = () => this.log().includes(this.#url) || !this.#process.running();
      await until(settled, "OpenCode to listen", PATIENCE_MS);
      if (!this.#process.running()) throw new Error(`OpenCode exited at start:\n${this.log()}`);
      const events = await fetch(`${this.#url}/global/event`, { headers: this.#headers() });
      // The stream breaks when the host is killed.
      this.#collectToasts(events).catch(() => {});
      // The first request for a directory loads its plugins.
      await this.commands();
    });
  }

  async #collectToasts(events: Response) {
    const input = Readable.from(events.body ?? []).on("error", () => {});
    for await (const line of createInterface({ input })) {
      const event = line.startsWith("data:") ? JSON.parse(line.slice(5)).payload : undefined;
      if (event?.type === "tui.toast.show") this.#toasts.push(event.properties.message);
    }
  }

  #headers() {
    return { "content-type": "application/json", authorization: `Basic ${btoa(`opencode:${this.#password}`)}` };
  }

  #fetch(method: string, path: string, body?: unknown) {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    return fetch(this.#url + path, { method, headers: this.#headers(), body: JSON.stringify(body), signal });
  }

  async #api<T>(method: string, path: string, body?: unknown): Promise<T> {
    const response = await this.#fetch(method, path, body);
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}\n${this.log().slice(-2000)}`);
    return text ? JSON.parse(text) : (undefined as T);
  }
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

interface WireMessage {
  info: Pick<Entry, "id" | "role" | "agent"> & {
    modelID?: string;
    model?: { modelID: string };
    error?: { name: string };
  };
  parts: (
    | { type: "text"; text: string; synthetic?: boolean; ignored?: boolean }
    | { type: "tool"; tool: string; state: { status: string; output?: string; error?: string } }
  )[];
}

function toEntry({ info, parts }: WireMessage): Entry {
  const textWithout = (flag: "synthetic" | "ignored") =>
    parts.flatMap((part) => (part.type === "text" && !part[flag] ? part.text : [])).join("\n");
  return {
    id: info.id,
    role: info.role,
    agent: info.agent,
    model: info.modelID ?? info.model?.modelID ?? "",
    shown: textWithout("synthetic"),
    sent: textWithout("ignored"),
    tools: parts
      .filter((part) => part.type === "tool")
      .map(({ tool, state: { status, output, error } }) => ({
        name: tool,
        state: status === "completed" || status === "error" ? status : "running",
        output: output ?? error ?? "",
      })),
    error: info.error?.name,
  };
}
