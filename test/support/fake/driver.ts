/**
 * A fake OpenCode 1 that runs inside the test's process. It answers the same HTTP requests as the real one, so it
 * shares that driver. test/hosts/contract.host.test.ts holds it to the real behaviour.
 *
 * It cannot be killed, has no terminal, and cannot serve one directory twice. Tests that need that use `realHostTest`.
 */

import { OpenCode1 } from "../opencode.js";
import { environment } from "../opencode-setup.js";
import { FakeServer } from "./server.js";
import { Store } from "./store.js";

export class FakeHost extends OpenCode1 {
  readonly #store = new Store();
  #server!: FakeServer;

  override get pid(): number {
    throw new Error("The fake host has no process. Use realHostTest.");
  }

  override log() {
    return this.#server.logged.join("\n");
  }

  override async kill() {
    throw new Error("The fake host cannot be killed. Use realHostTest.");
  }

  override stop() {
    return this.#server.close();
  }

  override async launch() {
    const env = environment(this.world, this.options);
    // The plugin reads `process.env`, and must not see the developer's own HOME or mesh.
    const original = { ...process.env };
    replaceEnvironment(env);
    const server = new FakeServer(this.#store, env.OPENCODE_CONFIG_CONTENT, (text) => this.toasted.push(text));
    this.#server = server;
    this.world.onClose(() => server.close().finally(() => replaceEnvironment(original)));
    await this.commands();
    return this;
  }

  protected override fetch(method: string, path: string, body?: unknown) {
    const headers = { "x-opencode-directory": encodeURIComponent(this.directory) };
    return this.#server.fetch(new Request(FakeServer.URL + path, { method, headers, body: JSON.stringify(body) }));
  }
}

function replaceEnvironment(env: NodeJS.ProcessEnv) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
}
