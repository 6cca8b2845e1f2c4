/** Debian's nats-server on loopback. */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Guarded, spawnGuarded } from "./process.js";
import { until } from "./scratch.js";

export const NATS_SERVER = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "nats-server"))
  .find(existsSync);

export const NO_NATS = NATS_SERVER ? false : "nats-server is not installed (apt-get install nats-server)";

export type NatsServer = Guarded & { port: number; url: string };

/** With JetStream on file storage in `folder`. Port -1 takes a free one. */
export async function startNats(
  folder: string,
  port = -1,
  { args = [], config = "", env = {} } = {},
): Promise<NatsServer> {
  if (!NATS_SERVER) throw new Error(String(NO_NATS));
  const command = [
    NATS_SERVER,
    "-a",
    "127.0.0.1",
    "-p",
    String(port),
    ...(config ? ["-c", config] : ["-js", "-sd", folder]),
    ...args,
  ];
  const server = await spawnGuarded(command, folder, env);
  await until(() => {
    if (!server.running()) throw new Error(`nats-server ended:\n${server.output()}`);
    return server.output().includes("Server is ready");
  }, "nats-server to start");
  const bound = Number(/client connections on 127\.0\.0\.1:(\d+)/.exec(server.output())?.[1]);
  return { ...server, port: bound, url: `nats://127.0.0.1:${bound}` };
}
