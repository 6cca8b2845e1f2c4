import { once, setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { unescape as unescaped } from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import { connect as connectTls } from "node:tls";
import { type ConnectionOptions, connect, credsAuthenticator, type NatsConnection } from "@nats-io/transport-node";
import { decodeText } from "../../util/encoding.js";
import { errorCode, errorText, ignore } from "../../util/errors.js";
import { listServers, type NatsSettings } from "./settings.js";

export const REQUEST_MS = 3000;
const DEFAULT_PORT = 4222;
const PING_MS = 5000;
/** A server that is silent for this long may be waiting for a TLS handshake (`handshake_first`). */
const SILENCE_MS = 300;

async function readCredentials({ credsFile }: NatsSettings, server: URL | undefined): Promise<ConnectionOptions> {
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

async function awaitData(socket: Socket, signal: AbortSignal): Promise<void> {
  socket
    .on("error", ignore("`once` below rejects with the first error"))
    .on("end", () => socket.destroy(new Error("it hung up")));
  await once(socket, "data", { signal }).finally(() => socket.destroy());
}

async function awaitGreeting(host: string, signal: AbortSignal): Promise<{ host: string; handshakeFirst: boolean }> {
  const url = new URL(`nats://${host}`);
  const target = { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || DEFAULT_PORT) };
  const plain = awaitData(connectTcp(target), signal);
  if (await Promise.race([plain.then(() => true), sleep(SILENCE_MS, false, { signal })]))
    return { host, handshakeFirst: false };
  const secure = awaitData(connectTls({ ...target, servername: isIP(target.host) ? undefined : target.host }), signal);
  const handshakeFirst = await Promise.any([plain.then(() => false), secure.then(() => true)]).catch(() => secure);
  return { host, handshakeFirst: handshakeFirst === true };
}

/** The library never closes the socket of a silent server, so we give it only a server that has just answered. */
async function findFirstToGreet(hosts: readonly string[]): ReturnType<typeof awaitGreeting> {
  const done = new AbortController();
  const timer = setTimeout(() => done.abort(), REQUEST_MS).unref();
  setMaxListeners(0, done.signal);
  try {
    return await Promise.any(hosts.map((host) => awaitGreeting(host, done.signal)));
  } catch (cause) {
    const code = errorCode((cause as AggregateError).errors[0]);
    throw new Error(code === "ABORT_ERR" ? "no answer" : (code ?? "it hung up"), { cause });
  } finally {
    clearTimeout(timer);
    done.abort();
  }
}

/** The connection does not reconnect by itself. `learned` lists further nodes that a cluster has announced. */
export async function connectTo(settings: NatsSettings, learned: readonly string[] = []): Promise<NatsConnection> {
  const servers = listServers(settings.url) ?? [];
  const hosts = new Set([...servers.map(({ host }) => host), ...learned]);
  const { host, handshakeFirst } = await findFirstToGreet([...hosts]);
  const withUser = servers.find(({ username }) => username);
  return connect({
    servers: host,
    ...(await readCredentials(settings, withUser)),
    ...((handshakeFirst || servers.some(({ protocol }) => protocol === "tls:")) && { tls: { handshakeFirst } }),
    name: `peermesh ${settings.machine}`,
    inboxPrefix: `_INBOX_${settings.machine}`,
    reconnect: false,
    timeout: REQUEST_MS,
    pingInterval: PING_MS,
  });
}
