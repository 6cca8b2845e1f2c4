/** One run of the fake host. It passes each request to the instance of the request's directory. */
import { setImmediate } from "node:timers/promises";
import { createOpencodeClient } from "@opencode-ai/sdk/client";
import { Instance } from "./instance.js";
import { findRoute } from "./routes.js";
import { NotFound, type Store } from "./store.js";

export class FakeServer {
  /** Only a name for requests. Nothing listens there, and nothing connects to it. */
  static readonly URL = "http://opencode.invalid";
  readonly logged: string[] = [];
  readonly toast: (text: string) => void;
  readonly #store: Store;
  readonly #config: string;
  readonly #instances = new Map<string, { instance: Instance; loaded: Promise<void> }>();
  #closing = false;
  #closed = false;

  constructor(store: Store, config: string, toast: (text: string) => void) {
    this.#store = store;
    this.#config = config;
    this.toast = toast;
    store.onEvent = (directory, type, properties) => this.#instances.get(directory)?.instance.emit(type, properties);
  }

  async fetch(request: Request): Promise<Response> {
    // A real request lets other work run before it is answered.
    await setImmediate();
    if (this.#closed) throw new Error("The fake host has stopped.");
    try {
      const result = await this.#answer(request);
      return result instanceof Response ? result : Response.json(result ?? true);
    } catch (error) {
      if (error instanceof NotFound) return Response.json({ message: error.message }, { status: 404 });
      this.logged.push(error.stack);
      return Response.json({ message: error.message }, { status: 500 });
    }
  }

  /** The next request for a directory loads its plugins again. */
  async disposeInstances() {
    for (const [directory, { instance, loaded }] of [...this.#instances]) {
      await loaded;
      await instance.dispose();
      this.#instances.delete(directory);
    }
  }

  async close() {
    this.#closing = true;
    await this.disposeInstances();
    this.#closed = true;
  }

  async #answer(request: Request) {
    const { pathname, searchParams: query } = new URL(request.url);
    // This route belongs to no directory, so it answers while plugins load.
    if (pathname === "/global/health") return { healthy: true, version: "1.19.5" };
    const { route, ids } = findRoute(request.method, pathname);
    // An abort also reaches the turn of a deleted session.
    const isDeleted = pathname.endsWith("/abort") && !this.#store.has(ids.session);
    const directory =
      ids.session === undefined || isDeleted
        ? decodeURIComponent(query.get("directory") ?? request.headers.get("x-opencode-directory"))
        : this.#store.get(ids.session).directory;
    const body = JSON.parse((await request.text()) || "{}");
    return route(await this.#open(directory), { ...ids, body, query, server: this });
  }

  async #open(directory: string) {
    if (!this.#instances.has(directory)) {
      // Nothing would dispose of it, and its plugin would outlive the host.
      if (this.#closing) throw new Error("The fake host is stopping.");
      const instance = new Instance(directory, this.#store, JSON.parse(this.#config));
      const fetch = (request: Request) => this.fetch(request);
      const client = createOpencodeClient({ baseUrl: FakeServer.URL, directory, fetch });
      this.#instances.set(directory, { instance, loaded: instance.load(client) });
    }
    const { instance, loaded } = this.#instances.get(directory);
    await loaded;
    return instance;
  }
}
