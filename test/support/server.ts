/** What the drivers of both versions share: an `opencode serve` process, its HTTP API and its events. */
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { Entry, HostOptions } from "./host.js";
import { call } from "./model.js";
import { freePort } from "./port.js";
import type { Guarded } from "./process.js";
import { until } from "./scratch.js";
import type { World } from "./world.js";

export const PATIENCE_MS = 60_000;

export abstract class Server {
  protected readonly world: World;
  protected readonly toasted: string[] = [];
  protected options: HostOptions;
  readonly #password = randomUUID();
  #process!: Guarded;
  #port = 0;

  constructor(world: World, options: HostOptions) {
    this.world = world;
    this.options = options;
  }

  abstract prompt(session: string, text: string): Promise<void>;
  abstract transcript(session: string): Promise<Entry[]>;
  abstract status(session: string): Promise<"idle" | "busy">;
  abstract commands(): Promise<string[]>;
  protected abstract launchTerms(password: string): { program: string; env: Record<string, string>; events: string };
  protected abstract onEvent(event: unknown): void;
  /** Runs before SIGTERM. */
  protected async quit() {}

  get directory() {
    return this.options.directory;
  }

  get pid() {
    return this.#process.pid;
  }

  /** What a terminal needs to attach. It stays the same over a restart. */
  get address() {
    return { url: `http://127.0.0.1:${this.#port}`, password: this.#password };
  }

  log() {
    return this.#process.output();
  }

  toasts() {
    return [...this.toasted];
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

  async idle(session: string) {
    await until(async () => (await this.status(session)) === "idle", `${session} to be idle`, PATIENCE_MS);
  }

  kill() {
    return this.#process.end("SIGKILL");
  }

  async stop() {
    if (!this.#process.running()) return;
    await this.quit();
    await this.#process.end("SIGTERM");
  }

  async restart(changes: Partial<HostOptions> = {}) {
    await this.stop();
    this.options = { ...this.options, ...changes };
    await this.launch();
  }

  launch() {
    return this.world.oneAtATime(async () => {
      // With port 0 every host tries 4096 first, and a killed host's address would soon be another's.
      this.#port ||= await freePort();
      const { program, env, events } = this.launchTerms(this.#password);
      const command = [program, "serve", "--hostname", "127.0.0.1", "--port", String(this.#port), "--print-logs"];
      this.#process = await this.world.spawn(command, this.directory, env);
      const { url } = this.address;
      await until(() => this.log().includes(url) || !this.#process.running(), "OpenCode to listen", PATIENCE_MS);
      if (!this.#process.running()) throw new Error(`OpenCode exited at start:\n${this.log()}`);
      // The stream breaks when the host is killed.
      this.#listen(await fetch(url + events, { headers: this.#headers() })).catch(() => {});
      // The first request for a directory loads its plugins.
      await this.commands();
      return this;
    });
  }

  protected fetch(method: string, path: string, body?: unknown) {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    return fetch(this.address.url + path, { method, headers: this.#headers(), body: JSON.stringify(body), signal });
  }

  protected async api<T>(method: string, path: string, body?: unknown): Promise<T> {
    const response = await this.fetch(method, path, body);
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}\n${this.log().slice(-2000)}`);
    return text ? JSON.parse(text) : (undefined as T);
  }

  async #listen(events: Response) {
    const input = Readable.from(events.body ?? []).on("error", () => {});
    for await (const line of createInterface({ input }))
      if (line.startsWith("data:")) this.onEvent(JSON.parse(line.slice(5)));
  }

  #headers() {
    return { "content-type": "application/json", authorization: `Basic ${btoa(`opencode:${this.#password}`)}` };
  }
}
