import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { type NatsServer, startNats } from "../../support/nats.js";
import { mesh, UNTHROTTLED } from "../../support/peers.js";
import { freePort } from "../../support/port.js";
import { scratch, until } from "../../support/scratch.js";

/** A home of its own that shares nothing but the server. */
export function machine(t: TestContext, url: string, name: string, trust: string[] = []) {
  return mesh(t, { ...UNTHROTTLED, sweepMs: 1000, nats: { url, machine: name, trust } });
}

/** A server that can be killed and started again on the same port and files. It outlasts the test's peers. */
export async function server(t: TestContext, port = -1, ...args: string[]) {
  const folder = join(scratch(t), "nats");
  mkdirSync(folder);
  let running: NatsServer = await startNats(folder, port, { args });
  t.after(() => t.after(() => running.end("SIGKILL")));
  return {
    url: running.url,
    port: running.port,
    output: () => running.output(),
    kill: () => running.end("SIGKILL"),
    async restart() {
      running = await startNats(folder, running.port, { args });
    },
  };
}

export const freePorts = (count: number) => Promise.all(Array.from({ length: count }, freePort));

/**
 * Passes bytes on to `port`, except for what matches `lost` on the first connection that speaks. `cut` breaks the connections, with
 * whatever is under way.
 */
export async function wire(t: TestContext, port: number, lost?: RegExp) {
  const sockets = new Set<Socket>();
  let hasSpoken = false;
  const bridge = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    near.once("data", () => {
      hasSpoken = true;
    });
    if (lost && !hasSpoken) {
      const write = far.write.bind(far);
      far.write = (chunk: Buffer) => write(chunk.toString("latin1").replace(lost, ""), "latin1");
    }
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
    }
  });
  await once(bridge.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  t.after(() => t.after(cut));
  bridge.unref();
  return { url: `nats://127.0.0.1:${(bridge.address() as AddressInfo).port}`, cut };
}

export function sees(peer: { peers(): Promise<{ name: string }[]> }, name: string) {
  return until(async () => (await peer.peers()).find((other) => other.name === name), `${name} to be listed`, 60_000);
}
