import { readFile } from "node:fs/promises";
import { unescape as unescaped } from "node:querystring";
import { type ConnectionOptions, connect, credsAuthenticator, type NatsConnection } from "@nats-io/transport-node";
import { errorText } from "../../storage/errors.js";
import { decodeText } from "../../storage/text.js";
import { inboxOf, type NatsSettings, serversOf } from "./settings.js";

export const REQUEST_MS = 3000;
const PING_MS = 5000;

async function credentialsOf({ credsFile }: NatsSettings, server: URL | undefined): Promise<ConnectionOptions> {
  if (credsFile) {
    const text = await readFile(credsFile)
      .then(decodeText)
      .catch((error: unknown) => {
        throw new Error(`its credsFile cannot be read: ${errorText(error)}`);
      });
    return { authenticator: credsAuthenticator(Buffer.from(text.replaceAll("\r\n", "\n"))) };
  }
  if (server?.password) return { user: unescaped(server.username), pass: unescaped(server.password) };
  return server?.username ? { token: unescaped(server.username) } : {};
}

/** The connection does not come back by itself. `learned` has further nodes that a cluster has told of. */
export async function connectTo(settings: NatsSettings, learned: readonly string[] = []): Promise<NatsConnection> {
  const servers = serversOf(settings.url) ?? [];
  return connect({
    servers: [...new Set([...servers.map(({ host }) => host), ...learned])],
    ...(await credentialsOf(
      settings,
      servers.find(({ username }) => username),
    )),
    ...(servers.some(({ protocol }) => protocol === "tls:") && { tls: {} }),
    name: `peermesh ${settings.machine}`,
    inboxPrefix: inboxOf(settings.machine),
    reconnect: false,
    timeout: REQUEST_MS,
    pingInterval: PING_MS,
  });
}
