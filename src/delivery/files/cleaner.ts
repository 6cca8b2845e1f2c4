import { lstat } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Draft } from "../../mailbox/outbox.js";
import type { Settings } from "../../mailbox/policy.js";
import { type Incoming, type MailboxState, type Outgoing, type Progress, parseMachine } from "../../mailbox/state.js";
import { removeCopies } from "../../storage/copies.js";
import { Serial } from "../../util/async.js";
import { ignore } from "../../util/errors.js";
import type { Ports } from "../ports.js";
import type { MailboxStore } from "../store.js";

/** Covers the time between making the copies and sending their message. It is also the pause between two searches. */
const SLACK_MS = 60 * 60_000;

function wasNeverRead({ final }: Progress): boolean {
  return final === "refused" || final === "dropped" || final === "expired";
}

/** The sender's copies for another machine are needed only until the recipient answers. */
function isSpent(message: Outgoing): boolean {
  return parseMachine(message.to) ? !message.letter : wasNeverRead(message);
}

/** Whether each folder that the mailbox knows of is still needed, by name. */
function listNeeds(state: MailboxState): Map<string, boolean> {
  const needs = new Map<string, boolean>();
  for (const message of state.outbox.values()) if (message.copies) needs.set(message.copies, !isSpent(message));
  for (const message of state.inbox.values())
    if (message.folder) needs.set(basename(message.folder), !wasNeverRead(message));
  return needs;
}

/** Removes the copies of mail that has ended unread or is forgotten, and copies whose sender was killed before it sent. */
export class FileCleaner {
  /** Open mail with files: keys in the inbox, and ids in the outbox. */
  private readonly received = new Set<string>();
  private readonly sent = new Set<string>();
  private readonly work = new Serial();
  private searchedAt = Number.NEGATIVE_INFINITY;
  private closed = false;

  constructor(
    private readonly store: MailboxStore,
    private readonly settings: Settings,
    private readonly ports: Ports,
  ) {
    const { held, ready, awaited } = store.state;
    for (const { key, folder } of [...held, ...ready.keys()]) if (folder) this.received.add(key);
    for (const { id, copies } of awaited) if (copies) this.sent.add(id);
  }

  watchReceived(key: string): void {
    this.received.add(key);
    this.changed();
  }

  /** A repeated send has made copies of its own, which no message names. */
  watchSent({ id, to, letter }: Draft): void {
    const copies = this.store.state.outbox.get(id)?.copies;
    if (copies && letter.attached && copies !== letter.attached.id) this.remove(this.findSent(to, letter.attached.id));
    this.sent.add(id);
    this.changed();
  }

  /** Call it when the state has changed. */
  changed(): void {
    const { inbox, outbox } = this.store.state;
    for (const key of this.received) {
      const message = inbox.get(key);
      if (message && !message.final) continue;
      this.received.delete(key);
      const folder = message && wasNeverRead(message) && this.findReceived(message);
      if (folder) this.remove(folder);
    }
    for (const id of this.sent) {
      const message = outbox.get(id);
      if (message?.copies && isSpent(message)) this.remove(this.findSent(message.to, message.copies));
      else if (message && !message.final) continue;
      this.sent.delete(id);
    }
  }

  /** Looks through the mailbox's folder, unless it did so lately. */
  search(): void {
    const now = this.ports.clock.now();
    if (this.closed || Math.abs(now - this.searchedAt) < SLACK_MS) return;
    this.searchedAt = now;
    this.work.run(() => this.removeUnneeded()).catch(ignore("the next search tries again"));
  }

  close(): Promise<void> {
    this.closed = true;
    return this.work.run(async () => {});
  }

  /** A local sender has made its copies here, even if its mail was turned away. */
  private findReceived({ folder, attached, from }: Incoming): string | undefined {
    return folder ?? (attached && !parseMachine(from) ? this.findSent(this.store.state.id, attached.id) : undefined);
  }

  private findSent(to: string, copies: string): string {
    return join(this.ports.paths.files(parseMachine(to) ? this.store.state.id : to), copies);
  }

  /** Waits until the state that made the folder needless is on disk. */
  private remove(folder: string): void {
    if (this.closed) return;
    const removed = this.store.settled().then(() => removeCopies(folder));
    const done = removed.catch(ignore("a later search finds what is left"));
    void this.work.run(() => done);
  }

  private async removeUnneeded(): Promise<void> {
    const { store, ports, settings } = this;
    const home = ports.paths.files(store.state.id);
    const names = await ports.disk.list(home);
    if (names.length === 0) return;
    const needs = listNeeds(store.state);
    // An earlier release keeps only the note in the text, which has the folder's name.
    const texts = [...store.state.held, ...store.state.ready.keys()].map(({ text }) => text);
    // Mail that is older than this is no longer taken in.
    const oldest = ports.clock.now() - settings.offlineExpiryMs - SLACK_MS;
    await store.settled();
    for (const name of names) {
      const folder = join(home, name);
      const stats = await lstat(folder).catch(ignore("it was removed meanwhile"));
      const isNeeded = needs.get(name) ?? (!stats || stats.mtimeMs > oldest || texts.some((one) => one.includes(name)));
      if (!isNeeded) await removeCopies(folder);
    }
  }
}
