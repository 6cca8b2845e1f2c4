import { readFile, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { type Message, type MessageStatus, toSentMessage } from "../../delivery/outcome.js";
import { apply, SAID } from "../../mailbox/apply.js";
import { emptyState, type MailboxEvent } from "../../mailbox/state.js";
import { readAssignment, resolveAssignmentsFolder } from "../../registry/assignments.js";
import { disk } from "../../storage/disk.js";
import { FolderWatch } from "../../storage/folder-watch.js";
import { readJournal } from "../../storage/journal-format.js";
import type { Paths } from "../../storage/paths.js";
import { errorText, tolerate } from "../../util/errors.js";

/** A message as its sender's journal has it. */
export interface Logged extends Message, MessageStatus {
  to: { id: string; name: string };
  sentAt: number;
  reason?: string;
}

/** Two senders may use the same id. */
export function toLogKey({ from, id }: Pick<Logged, "from" | "id">): string {
  return `${from.id}/${id}`;
}

function readSentMessages(mailbox: string, records: readonly Buffer[]): Logged[] {
  const state = emptyState(mailbox);
  for (const record of records) for (const event of JSON.parse(`${record}`) as MailboxEvent[]) apply(state, event);
  // The id of a refused message may be used again, and the outbox knows only its last use.
  const latest = new Map(state.said.slice(-SAID).map((one) => [one.id, one]));
  return [...latest.values()].flatMap(({ id, name, text, replyTo }) => {
    const sent = state.outbox.get(id);
    if (!sent) return [];
    const { toName, ...status } = toSentMessage(sent);
    const ends = { from: { id: mailbox, name }, to: { id: sent.to, name: toName } };
    return { ...status, ...ends, text: text.toWellFormed(), replyTo };
  });
}

/** Groups each message with its replies. `messages` must be in order of time, and each thread keeps that order. */
export function groupThreads(messages: readonly Logged[]): Logged[][] {
  const threads: Logged[][] = [];
  const threadsByKey = new Map<string, Logged[]>();
  for (const message of messages) {
    // A reply goes to the very mailbox that sent what it answers.
    const parent = message.replyTo === undefined ? "" : toLogKey({ from: message.to, id: message.replyTo });
    const thread = threadsByKey.get(parent) ?? [];
    if (thread.push(message) === 1) threads.push(thread);
    threadsByKey.set(toLogKey(message), thread);
  }
  return threads;
}

/** What all mailboxes have sent. It takes no lease and writes nothing, so it neither repairs nor delays a journal. */
export class Traffic {
  private readonly known = new Map<string, Logged[]>();
  private readonly changed = new Set<string>();
  private folders: FolderWatch | undefined;

  constructor(
    private readonly paths: Paths,
    private readonly report: (problem: string) => void,
  ) {}

  /** Calls back whenever `read` may have news. From now on `read` opens only the journals that have changed. */
  watch(onChange: () => void): () => void {
    const { root, mailboxes } = this.paths;
    const assignments = resolveAssignmentsFolder(this.paths);
    const folders = new FolderWatch((folder, name) => {
      if (folder === root) {
        if (name !== basename(mailboxes)) return;
        for (const id of this.known.keys()) this.changed.add(id);
      } else if (dirname(folder) === mailboxes) {
        if (name && name !== basename(this.paths.mailbox(basename(folder)).journal)) return;
        this.changed.add(basename(folder));
      } else if (folder !== mailboxes && folder !== assignments) this.changed.add(basename(dirname(folder)));
      else if (name) this.changed.add(name);
      onChange();
    }, this.report);
    this.folders = folders;
    folders.add(root);
    return () => folders.close();
  }

  /** Oldest first. One call at a time. */
  async read(): Promise<Logged[]> {
    this.folders?.add(this.paths.mailboxes);
    const ids = new Set((await disk.list(this.paths.mailboxes)).filter((name) => /^session-[a-z0-9]+$/.test(name)));
    // A worker's assignment is written before its mailbox, so the folder is there by now.
    this.folders?.add(resolveAssignmentsFolder(this.paths));
    for (const id of this.known.keys()) if (!ids.has(id)) this.known.delete(id);
    for (const id of ids) {
      const { folder, journal } = this.paths.mailbox(id);
      this.folders?.add(folder);
      // On macOS a folder tells of a write only when the file is closed, and a journal stays open.
      this.folders?.add(journal);
      if (this.changed.delete(id) || !this.folders || !this.known.has(id))
        this.known.set(id, [...(await this.readAssigned(id)), ...(await this.readOne(id))]);
    }
    return [...this.known.values()].flat().sort((a, b) => a.sentAt - b.sentAt);
  }

  private async readAssigned(id: string): Promise<Logged[]> {
    try {
      const found = await readAssignment(this.paths, id);
      if (!found) return [];
      return [{ ...found, id: `assignment-${id}`, receipt: "accepted", final: "delivered", seen: found.seen === true }];
    } catch (error) {
      this.report(`the assignment of ${id} cannot be read and is left out: ${errorText(error)}`);
      return [];
    }
  }

  private async readOne(id: string): Promise<Logged[]> {
    const { journal } = this.paths.mailbox(id);
    try {
      const isFile = (await tolerate(stat(journal), "ENOENT", "ENOTDIR"))?.isFile();
      const bytes = isFile && (await tolerate(readFile(journal), "ENOENT"));
      if (!bytes) return [];
      let reading = readJournal(bytes);
      // A read that crosses a write into reserved room can find zeros before a record.
      if (reading.kind === "damaged") reading = readJournal(await readFile(journal));
      if (reading.kind === "newer") this.report(`${journal} is from a later release and is left out. Update peermesh.`);
      if (reading.kind === "damaged") this.report(`${journal} is damaged, so some of its messages may be missing.`);
      return "records" in reading ? readSentMessages(id, reading.records) : [];
    } catch (error) {
      this.report(`${journal} cannot be read and is left out: ${errorText(error)}`);
      return [];
    }
  }
}
