/** What is known of NATS without loading its libraries. */

import { errorText } from "../../storage/errors.js";

export interface NatsSettings {
  /** One or more, with commas between. It may hold a password, so only `shownUrl` of it is ever printed. */
  url: string;
  credsFile?: string;
  machine: string;
  trust: readonly string[];
}

export const BUCKET = "peermesh";
export const PARCEL_BYTES = 768 * 1024;

export function streamOf(machine: string): string {
  return `PEERMESH_${machine}`;
}

/** The server lets a machine publish only with its own name in the last place. */
export function subjectOf(machine: string, mailbox: string, sender: string): string {
  return `peermesh.${machine}.${mailbox}.${sender}`;
}

export function inboxOf(machine: string): string {
  return `_INBOX_${machine}`;
}

/** Undefined unless each part is `[nats://|tls://][user[:password]@]host[:port]`. */
export function serversOf(url: string): URL[] | undefined {
  const parts = url.split(",").map((part) => (part.includes("://") ? part.trim() : `nats://${part.trim()}`));
  const servers = parts.flatMap((part) => (URL.canParse(part) ? new URL(part) : []));
  const isPlain = ({ protocol, hostname, pathname, search, hash }: URL): boolean =>
    /^(nats|tls):$/.test(protocol) && hostname !== "" && /^\/?$/.test(pathname + search + hash);
  return servers.length === parts.length && servers.every(isPlain) ? servers : undefined;
}

export function shownUrl(url: string): string {
  return (serversOf(url) ?? []).map(({ protocol, host }) => `${protocol}//${host}`).join(",");
}

export function isRefusal(error: unknown): boolean {
  return /permission|authori[sz]ation|authentication/i.test(errorText(error));
}

export function natsProblem({ url, machine }: NatsSettings, error: unknown): [text: string, wayOut: string] {
  const cause = errorText(error) || "no answer";
  const wayOut = /STREAM\.CREATE/.test(cause)
    ? `Have its administrator run "peermesh nats-setup ${machine}".`
    : isRefusal(error)
      ? `Check the credentials, and that they are those of machine "${machine}".`
      : "Check the URL, and that the server runs with JetStream.";
  return [`NATS at ${shownUrl(url)} cannot be used (${cause}), so only local mail works.`, wayOut];
}
