import { apply, SAID, snapshot } from "../mailbox/apply.js";
import type { Frame } from "../mailbox/frame.js";
import { reopen } from "../mailbox/opening.js";
import { type Decision, emptyState, type MailboxEvent, type MailboxState } from "../mailbox/state.js";
import { Journal } from "../storage/journal.js";
import { errorText, ignore } from "../util/errors.js";
import type { Ports } from "./ports.js";

const COMPACT_FLOOR_BYTES = 1024 * 1024;
const RECORD_BYTES = 250;
const SNAPSHOT_CHUNK = 200;
const RECOVER_RETRY_MS = 1000;

const reportedByFail = ignore("`fail` reports every failed write");

export class DiskError extends Error {
  override name = "DiskError";
}

class Batch {
  readonly frames: Frame[] = [];
  resolve: () => void = () => {};
  reject: (error: Error) => void = () => {};
  readonly done = new Promise<void>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

type Loaded = Awaited<ReturnType<typeof load>>;

function encodeEvents(events: MailboxEvent[]): Buffer {
  return Buffer.from(JSON.stringify(events));
}

async function load(id: string, ports: Ports) {
  const { journal, records, loss } = await Journal.open(ports.paths.mailbox(id).journal, ports.disk);
  if (loss?.kind === "damaged") {
    ports.report(`a journal is damaged. What could be read goes on, and the file is kept as ${loss.keptAt}.`);
  }
  const state = emptyState(id);
  for (const record of records)
    for (const event of JSON.parse(record.toString()) as MailboxEvent[]) apply(state, event);
  return { journal, state, lossy: loss !== undefined };
}

/**
 * A mailbox's state and its journal. `state` runs ahead of the disk by the batches in flight; frames wait for them.
 * What is committed during one write forms the next batch. If a write fails, all that is not on disk is undone.
 */
export class MailboxStore {
  state: MailboxState;
  /** The `state.version` up to which all is on disk. */
  durable: number;
  /** Called after each batch or repair, and for frames that had no batch to wait for. Must not throw. */
  onDurable: (frames: Frame[]) => void = () => {};
  /** Called when the state has been read back after a failed write. Must not throw. */
  onRepaired: () => void = () => {};
  private journal: Journal;
  private unwritten: MailboxEvent[] = [];
  private next: Batch | undefined;
  private writing: Batch | undefined;
  private broken: DiskError | undefined;
  private repair: Promise<void> | undefined;
  private closed = false;
  private checkSizeAt = COMPACT_FLOOR_BYTES;

  private constructor(
    loaded: Loaded,
    private readonly ports: Ports,
  ) {
    this.journal = loaded.journal;
    this.state = loaded.state;
    this.durable = loaded.state.version;
  }

  /** The caller holds the mailbox's lease. */
  static async open(id: string, ports: Ports): Promise<MailboxStore> {
    const loaded = await load(id, ports);
    const store = new MailboxStore(loaded, ports);
    try {
      await store.commit((state) => reopen(state, { epoch: ports.nonce(), lossy: loaded.lossy }, ports.clock.now()));
    } catch (error) {
      await store.close();
      throw error;
    }
    return store;
  }

  /** Decides and applies at once. Resolves when this and all before it are on disk and its frames are sent. */
  commit(decide: (state: MailboxState) => Decision): Promise<void> {
    if (this.closed) return Promise.reject(new DiskError("the mailbox is closed"));
    if (this.broken) return this.recover().then(() => this.commit(decide));
    const { events, frames } = decide(this.state);
    this.record(events);
    if (events.length > 0) this.schedule();
    const batch = this.next ?? this.writing;
    for (const frame of frames) batch?.frames.push(frame);
    if (!batch && frames.length > 0) this.onDurable(frames);
    return batch?.done ?? Promise.resolve();
  }

  /** For events whose loss costs only a repeat. They go to disk with the next batch. */
  note(decide: (state: MailboxState) => Decision): void {
    if (!this.closed && !this.broken) this.record(decide(this.state).events);
  }

  /** Resolves when the state as it is now is on disk. */
  settled(): Promise<void> {
    return this.broken ? Promise.reject(this.broken) : ((this.next ?? this.writing)?.done ?? Promise.resolve());
  }

  /** False from a failed write until the state has been read back. */
  get isSound(): boolean {
    return !this.broken;
  }

  async close(): Promise<void> {
    if (this.unwritten.length > 0) this.schedule();
    this.closed = true;
    await this.settled().catch(reportedByFail);
    await this.repair?.catch(ignore("the next open reads the journal again"));
    await this.journal.close().catch(ignore("the next open repairs the journal"));
  }

  private record(events: MailboxEvent[]): void {
    for (const event of events) {
      apply(this.state, event);
      this.unwritten.push(event);
    }
  }

  private schedule(): void {
    if (this.next) return;
    this.next = new Batch();
    this.next.done.catch(reportedByFail);
    if (!this.writing) this.ports.clock.soon(() => void this.writeBatches());
  }

  private async writeBatches(): Promise<void> {
    while (this.next && !this.writing) {
      const batch = this.next;
      const events = this.unwritten;
      const { version } = this.state;
      this.writing = batch;
      this.next = undefined;
      this.unwritten = [];
      try {
        const image = this.isBloated() ? this.encodeSnapshot() : undefined;
        await this.journal.append(encodeEvents(events));
        // The image means the same as the journal now does, so it does not matter which of them a failure leaves.
        if (image) await this.compact(image);
      } catch (error) {
        return this.fail(error);
      }
      this.writing = undefined;
      this.durable = version;
      this.onDurable(batch.frames);
      batch.resolve();
    }
  }

  private isBloated(): boolean {
    if (this.journal.size < this.checkSizeAt) return false;
    const { inbox, outbox, held, ready, unseen, awaited, said } = this.state;
    let live = (inbox.size + outbox.size) * RECORD_BYTES;
    for (const message of [...held, ...ready.keys(), ...unseen]) live += Buffer.byteLength(message.text);
    for (const message of awaited) live += Buffer.byteLength(message.letter?.text ?? "");
    for (const { text } of said.slice(-SAID)) live += Buffer.byteLength(text);
    this.checkSizeAt = this.journal.size + COMPACT_FLOOR_BYTES;
    return this.journal.size > COMPACT_FLOOR_BYTES + 2 * live;
  }

  private encodeSnapshot(): Buffer[] {
    const events = snapshot(this.state);
    const records: Buffer[] = [];
    for (let at = 0; at < events.length; at += SNAPSHOT_CHUNK)
      records.push(encodeEvents(events.slice(at, at + SNAPSHOT_CHUNK)));
    return records;
  }

  private async compact(image: Buffer[]): Promise<void> {
    await this.journal.replace(image).catch(ignore("the old journal is still valid"));
    this.checkSizeAt = this.journal.size + COMPACT_FLOOR_BYTES;
  }

  private fail(cause: unknown): void {
    const { journal } = this.ports.paths.mailbox(this.state.id);
    this.broken = new DiskError(
      `${journal} cannot be written (${errorText(cause)}). Make room on that disk and try again.`,
    );
    const doubt = `${this.broken.message} The write could not be taken back either, so it may yet take effect.`;
    this.writing?.reject(this.journal.isInDoubt ? new DiskError(doubt) : this.broken);
    this.next?.reject(this.broken);
    this.writing = this.next = undefined;
    this.unwritten = [];
    this.ports.report(this.broken.message);
    this.keepRecovering();
  }

  private keepRecovering(): void {
    if (this.closed || !this.broken) return;
    this.recover().catch(() => this.ports.clock.after(RECOVER_RETRY_MS, () => this.keepRecovering()));
  }

  private recover(): Promise<void> {
    this.repair ??= (async () => {
      await this.journal.close().catch(ignore("the journal is opened again below"));
      const { journal, state } = await load(this.state.id, this.ports);
      this.journal = journal;
      this.state = state;
      this.durable = state.version;
      this.broken = undefined;
      if (this.closed) return;
      this.onRepaired();
      this.onDurable([]);
    })().finally(() => {
      this.repair = undefined;
    });
    return this.repair;
  }
}
