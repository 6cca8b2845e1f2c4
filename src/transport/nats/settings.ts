/** NATS settings, names and error messages. This file does not load the NATS libraries. */

import { parseMachine } from "../../mailbox/state.js";
import { errorText } from "../../util/errors.js";

export interface NatsSettings {
  /** One or more URLs, separated by commas. It may hold a password, so print only `redactUrl` of it. */
  url: string;
  credsFile?: string;
  machine: string;
  /** Set when `machine` is just the current host name: the file that remembers the first host name. */
  machineFile?: string;
  trust: readonly string[];
}

export const BUCKET = "peermesh";
export const BUCKET_STREAM = `KV_${BUCKET}`;
export const FILE_BUCKET = "peermesh-files";
export const FILE_STREAM = `OBJ_${FILE_BUCKET}`;
export const BATCH_BYTES = 768 * 1024;

/** Whether a model may read what the owner of this id or name has written, without a person's consent. */
export function isTrusted(idOrName: string, trust: readonly string[] = []): boolean {
  const machine = parseMachine(idOrName);
  return machine === undefined || trust.includes(machine);
}

export function toStreamName(machine: string): string {
  return `PEERMESH_${machine}`;
}

/** The server lets a machine publish only with its own name in the last place. */
export function toSubject(machine: string, mailbox: string, sender: string): string {
  return `peermesh.${machine}.${mailbox}.${sender}`;
}

/** Undefined unless each part is `[nats://|tls://][user[:password]@]host[:port]`. */
export function listServers(url: string): URL[] | undefined {
  const parts = url.split(",").map((part) => (part.includes("://") ? part.trim() : `nats://${part.trim()}`));
  const servers = parts.flatMap((part) => (URL.canParse(part) ? new URL(part) : []));
  const isPlain = ({ protocol, hostname, pathname, search, hash }: URL): boolean =>
    /^(nats|tls):$/.test(protocol) && hostname !== "" && /^\/?$/.test(pathname + search + hash);
  return servers.length === parts.length && servers.every(isPlain) ? servers : undefined;
}

export function redactUrl(url: string): string {
  return (listServers(url) ?? []).map(({ protocol, host }) => `${protocol}//${host}`).join(",");
}

export function isDenied(cause: string): boolean {
  return /permission|authori[sz]ation|authentication/i.test(cause);
}

function isJetStreamAnswer(error: unknown): boolean {
  return error instanceof Error && error.name === "JetStreamApiError";
}

/** Whether the server refused a request. A broken connection is not a refusal. */
export function isRefusal(error: unknown): boolean {
  return isDenied(errorText(error)) || isJetStreamAnswer(error);
}

function suggestFix(error: unknown, machine: string): string {
  const cause = errorText(error);
  if (/STREAM\.CREATE/.test(cause)) return `Have its administrator run "peermesh nats-setup ${machine}".`;
  if (isDenied(cause)) return `Check the credentials, and that they are those of machine "${machine}".`;
  if (/cert/i.test(cause))
    return "Check that its certificate names this host, and set NODE_EXTRA_CA_CERTS for an authority of your own.";
  if (/jetstream.* not enabled|no responders/i.test(cause))
    return "Turn on JetStream for the server and the account. If the server is a leaf node, it does not pass JetStream on: use the hub's URL.";
  if (isJetStreamAnswer(error)) return "Have its administrator check JetStream's limits and the health of its nodes.";
  return "Check the URL, and that the server runs with JetStream.";
}

export function describeDeniedAcks({ url }: NatsSettings, error: unknown): string {
  return (
    `NATS at ${redactUrl(url)} forbids this machine's acknowledgements (${errorText(error)}), so it keeps mail that has arrived. ` +
    "Have its administrator allow both forms of the $JS.ACK and $JS.FC subjects, as examples/nats-server.conf does."
  );
}

export function describeFileProblem(error: unknown): string {
  return (
    `NATS does not let this machine use the object store "${FILE_BUCKET}" (${errorText(error)}). ` +
    'Have its administrator check its limits, allow it as examples/nats-server.conf does, and run "peermesh nats-setup"'
  );
}

export function describeNatsProblem({ url, machine }: NatsSettings, error: unknown): [text: string, fix: string] {
  const cause = errorText(error) || "no answer";
  return [`NATS at ${redactUrl(url)} cannot be used (${cause}), so only local mail works.`, suggestFix(error, machine)];
}
