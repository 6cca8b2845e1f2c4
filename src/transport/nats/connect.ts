import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { connect as dial } from "node:net";
import { unescape as unescaped } from "node:querystring";
import { type ConnectionOptions, connect, credsAuthenticator, type NatsConnection } from "@nats-io/transport-node";
import { errorCode, errorText } from "../../storage/errors.js";
import { decodeText } from "../../storage/text.js";
import { inboxOf, type NatsSettings, serversOf } from "./settings.js";

export const REQUEST_MS = 3000;
const DEFAULT_PORT = 4222;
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

/** The library never closes the socket of a server that stays silent, so it is given only one that has just spoken. */
async function firstToGreet(hosts: readonly string[]): Promise<string> {
  const signal = AbortSignal.timeout(REQUEST_MS);
  const sockets = hosts.map((host) => {
    const { hostname, port } = new URL(`nats://${host}`);
    const socket = dial(Number(port || DEFAULT_PORT), hostname.replace(/^\[|\]$/g, ""));
    return socket.on("error", () => {}).on("end", () => socket.destroy(new Error("it hung up")));
  });
  try {
    return await Promise.any(sockets.map((socket, at) => once(socket, "data", { signal }).then(() => hosts[at] ?? "")));
  } catch (cause) {
    throw new Error(signal.aborted ? "no answer" : (errorCode((cause as AggregateError).errors[0]) ?? "it hung up"), {
      cause,
    });
  } finally {
    for (const socket of sockets) socket.destroy();
  }
}

/** The connection does not come back by itself. `learned` has further nodes that a cluster has told of. */
export async function connectTo(settings: NatsSettings, learned: readonly string[] = []): Promise<NatsConnection> {
  const servers = serversOf(settings.url) ?? [];
  return connect({
    servers: await firstToGreet([...new Set([...servers.map(({ host }) => host), ...learned])]),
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
