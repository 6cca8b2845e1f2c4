import { basename } from "node:path";
import { distance } from "fastest-levenshtein";
import { peerName } from "../mailbox/frame.js";

const MAX_NAME = 32;
const SUFFIX = /-[0-9a-f]{4}$/;

export function sameName(a: string, b: string): boolean {
  return a.normalize().toLowerCase() === b.normalize().toLowerCase();
}

/** Says what is wrong with a name that someone chose, if anything is. */
export function findNameFault(name: string): string | undefined {
  if (name.length > MAX_NAME) return `the name has ${name.length} characters and the limit is ${MAX_NAME}`;
  if (!peerName.safeParse(name).success || name.trim() !== name) {
    return `${JSON.stringify(name)} cannot be a name: use letters A to Z, digits, "_", "-" and inner spaces`;
  }
  if (/^session-/i.test(name)) return `a name cannot start with "session-", which marks an id`;
  return undefined;
}

function toStem(directoryName: string): string {
  const stem = directoryName
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^A-Za-z0-9_]+/g, "-")
    .replace(/^-|-$/g, "")
    .replace(/^session(-|$)/i, "session_");
  return stem.slice(0, MAX_NAME - 5) || "peer";
}

/** `<dir>-<hex4>`. An id ends in hex digits. */
export function defaultName(directory: string, id: string): string {
  return `${toStem(basename(directory))}-${id.slice(-4)}`;
}

/** Whether `wanted` is the directory in a default name, as it is spelled there or on disk. */
export function isDirectoryName(wanted: string, peer: { name: string; directory: string }): boolean {
  return sameName(wanted, peer.name.replace(SUFFIX, "")) || sameName(wanted, basename(peer.directory));
}

export function findNearestNames(wanted: string, names: Iterable<string>, count = 5): string[] {
  const target = wanted.slice(0, 100).toLowerCase();
  const score = (name: string): number => distance(target, name.toLowerCase().replace(SUFFIX, ""));
  return [...new Set(names)]
    .map((name): [number, string] => [score(name), name])
    .sort((a, b) => a[0] - b[0])
    .slice(0, count)
    .map(([, name]) => name);
}
