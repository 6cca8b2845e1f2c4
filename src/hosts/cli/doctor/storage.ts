/** The checks of a storage folder and its peers. They take no lock, make no folder and send no message. */

import { constants } from "node:fs";
import { access, chmod, lstat, stat, statfs } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ANSWER_MS } from "../../../delivery/connection-pool.js";
import { type Entry, getHostProcess } from "../../../registry/entry.js";
import { Registry } from "../../../registry/registry.js";
import { buildRoster, isOnline } from "../../../registry/roster.js";
import { disk } from "../../../storage/disk.js";
import { findHolder } from "../../../storage/lock/folder.js";
import { describeOwner, isDead, isStopped, locate, type Owner } from "../../../storage/owner.js";
import { listSocketFolders, type Paths } from "../../../storage/paths.js";
import { Link } from "../../../transport/link.js";
import { errorCode, errorText, ignore, tolerate } from "../../../util/errors.js";
import { quoteWord } from "../../../util/shell/quote.js";
import { pluralize } from "../../../util/text.js";
import { broken, type Fault, type Finding, ok, warning } from "./finding.js";

const USABLE = constants.R_OK | constants.W_OK | constants.X_OK;
/** A send writes several small files, and each takes a whole block. */
const LEAST_FREE_BYTES = 64 * 1024;
const LEAST_FREE_FILES = 16;
const PLAIN_PATH = /^[\w./-]+$/;

async function findNearestParent(path: string): Promise<string> {
  const parent = dirname(path);
  return (await tolerate(stat(parent), "ENOENT")) ? parent : findNearestParent(parent);
}

/** A finding if the disk has no room for `path`. `existing` is that folder, or its nearest parent. */
async function checkRoom(path: string, existing: string): Promise<Finding | undefined> {
  const { bsize, blocks, bfree, bavail, files, ffree } = await statfs(existing);
  const freeBytes = bsize * (process.geteuid?.() === 0 ? bfree : bavail);
  const full = (left: string): Finding =>
    broken(`the disk that holds ${path} is full: ${left}`, "Make room on it, or set PEERMESH_DIR to another disk.");
  // A file system that has no such limit gives a total of zero.
  if (blocks > 0 && freeBytes < LEAST_FREE_BYTES) return full(`${freeBytes} bytes are free`);
  if (files > 0 && ffree < LEAST_FREE_FILES) return full(`it has room for ${pluralize(ffree, "more file")}`);
  return undefined;
}

/** `look` is `lstat` for a folder that may not be a link. */
async function checkFolder(path: string, fix: string, look: typeof stat = stat): Promise<Finding> {
  try {
    const stats = await tolerate(look(path), "ENOENT");
    if (!stats) {
      if (await tolerate(lstat(path), "ENOENT")) return broken(`${path} is a link to nothing`, fix);
      const parent = await findNearestParent(path);
      await access(parent, constants.W_OK | constants.X_OK);
      return (await checkRoom(path, parent)) ?? ok(`${path} will be made on first use`);
    }
    if (!stats.isDirectory()) return broken(`${path} is not a folder`, fix);
    if (stats.uid !== process.geteuid?.()) return broken(`${path} belongs to user ${stats.uid}`, fix);
    if ((stats.mode & 0o1002) === 0o1002) return broken(`${path} is a folder that all users share`, fix);
    const mode = stats.mode & 0o777;
    if (mode !== 0o700) {
      const fault = broken(
        `${path} has mode ${mode.toString(8)} and needs 700`,
        `Run: chmod 700 ${quoteWord(path, PLAIN_PATH)}`,
      );
      return {
        ...fault,
        repair: { key: `mode ${path}`, run: () => chmod(path, 0o700).then(() => "Set its mode to 700.") },
      };
    }
    await access(path, USABLE);
    return (await checkRoom(path, path)) ?? ok(`${path} is private and writable`);
  } catch (error) {
    return broken(`${path} cannot be used: ${errorText(error)}`, fix);
  }
}

export async function checkFolders(paths: Paths): Promise<Finding[]> {
  const fix = "Set PEERMESH_DIR to a folder of your own.";
  const root = await checkFolder(paths.root, fix);
  if (root.level !== "ok") return [root];
  const inner = await Promise.all([paths.registry, paths.mailboxes].map((path) => checkFolder(path, fix)));
  const findings = [root, ...inner.filter(({ level }) => level !== "ok")];
  const refusals: Fault[] = [];
  for (const folder of listSocketFolders(paths, process.env)) {
    const found = await checkFolder(folder, "Remove it, or set XDG_RUNTIME_DIR to a short, writable folder.", lstat);
    if (found.level === "ok") {
      const passedOver = refusals.map((one): Fault => ({ ...one, level: "warning" }));
      return [...findings, ...passedOver, ok(`sockets: ${found.text}`)];
    }
    refusals.push({ ...found, text: `sockets: ${found.text}` });
  }
  return [...findings, ...refusals];
}

/** The time of a round trip in ms, or why there was none. */
async function ping(socket: string): Promise<number | string> {
  const missing = await stat(socket).then(() => undefined, errorCode);
  if (missing) return `its socket ${socket} cannot be found (${missing})`;
  const start = performance.now();
  const link = Link.to(socket, { onCall: async () => null });
  try {
    await link.call("ping", null, 2 * ANSWER_MS);
    return Math.round((performance.now() - start) * 10) / 10;
  } catch (error) {
    return errorText(error);
  } finally {
    link.close();
  }
}

async function suggestFix(owner: Owner): Promise<string> {
  const { pid } = owner;
  if ((await locate(owner)) !== "here") {
    return `It is process ${await describeOwner(owner)}. If that has ended, remove the lock folders that it holds.`;
  }
  if (await isStopped(owner))
    return `Resume it (fg in its terminal, or kill -CONT ${pid}), or end it. Its mail is kept.`;
  return `Run this again. If the fault remains, restart process ${pid}. Its mail is kept.`;
}

/** The checks that share one scan of the registry. Each process is pinged once. */
export class PeerChecks {
  private readonly pings = new Map<string, Promise<number | string>>();
  private readonly problems: string[] = [];
  private entries: Promise<Entry[]> | undefined;

  constructor(private readonly paths: Paths) {}

  async checkPeers(): Promise<Finding[]> {
    const checkLive = async (entry: Entry) => {
      const owner = getHostProcess(entry);
      return { entry, live: !!owner && !(await isDead(owner)) };
    };
    const roster = buildRoster(await Promise.all((await this.read()).map(checkLive)));
    const online = roster.filter(isOnline);
    const findings = online.map(async ({ name, id, parts }): Promise<Finding> => {
      const host = parts[0]?.host;
      const ms = await this.ping(host?.socket);
      if (typeof ms === "number") return { level: "ok", text: `"${name}" (${id}) answers in ${ms} ms`, ms };
      return broken(`"${name}" (${id}) does not answer: ${ms}`, await suggestFix(host?.owner as Owner));
    });
    return online.length > 0 ? Promise.all(findings) : [ok("no peer is online")];
  }

  async checkLocks(): Promise<Finding[]> {
    const entries = new Map((await this.read()).map((entry) => [entry.id, entry]));
    const check = async (path: string, entry?: Entry): Promise<Finding[]> => {
      // The lock of a dead process is taken by the next one that wants it.
      const owner = await tolerate(findHolder(path), "ENOTDIR");
      if (!owner || (await isDead(owner))) return [];
      const held = `${entry ? `the lease of "${entry.name}", ${path},` : path} is held by process ${owner.pid}`;
      if (await isStopped(owner)) return [broken(`${held}, which is stopped`, await suggestFix(owner))];
      const host = entry?.host?.owner.pid === owner.pid ? entry.host : undefined;
      const isForeign = (await locate(owner)) !== "here";
      const answers = host ? typeof (await this.ping(host.socket)) === "number" : !isForeign;
      // A short-lived command has released the lock by now.
      if (answers || (await findHolder(path))?.pid !== owner.pid) return [];
      return [broken(`${held}, which cannot be reached`, await suggestFix(owner))];
    };
    const leases = (await this.mailboxes()).map((id) => check(this.paths.mailbox(id).lease, entries.get(id)));
    const findings = (await Promise.all([check(this.paths.namesLock), ...leases])).flat();
    return findings.length > 0 ? findings : [ok("no lock is stuck")];
  }

  async checkFiles(): Promise<Finding[]> {
    await this.read();
    const boxes = (await this.mailboxes()).map((id) => this.paths.mailbox(id));
    const places = [
      { folder: this.paths.registry, outcome: "The peer writes a new entry by itself" },
      ...boxes.flatMap(({ folder, drop }) => [
        { folder, outcome: "The mailbox uses the records that were intact. The others are only in the damaged file" },
        { folder: drop, outcome: "The sender sends that mail again when it next runs" },
      ]),
    ];
    const findings = this.problems.map((problem) => broken(problem, "Make it readable, or remove it."));
    for (const { folder, outcome } of places) {
      const names = (await tolerate(disk.list(folder), "ENOTDIR")) ?? [];
      const damaged = names.filter((name) => /\.damaged(-|$)/.test(name)).sort();
      if (!damaged[0]) continue;
      const text = `${pluralize(damaged.length, "damaged file")} set aside: ${join(folder, damaged[0])}`;
      const fix = `${outcome}. To delete the damaged files, run: rm ${quoteWord(folder, PLAIN_PATH)}/*.damaged*`;
      findings.push(warning(damaged.length > 1 ? `${text} and others` : text, fix));
    }
    return findings.length > 0 ? findings : [ok("no damaged file was found")];
  }

  private async mailboxes(): Promise<string[]> {
    return (await disk.list(this.paths.mailboxes)).filter((name) => name.startsWith("session-")).sort();
  }

  private read(): Promise<Entry[]> {
    const report = (problem: string): void => void this.problems.push(problem);
    const registry = new Registry(this.paths.registry, report, ignore("checkFiles lists the damaged files"));
    this.entries ??= registry.scan().then((entries) => entries.map(({ entry }) => entry));
    return this.entries;
  }

  private async ping(socket: string | undefined): Promise<number | string> {
    if (!socket) return "it could not create a socket in any folder";
    const answer = this.pings.get(socket) ?? ping(socket);
    this.pings.set(socket, answer);
    return answer;
  }
}
