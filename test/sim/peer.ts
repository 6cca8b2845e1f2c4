import { Consumer, storeOnce } from "../../src/delivery/consumer.js";
import { Mailbox, type MailboxSettings } from "../../src/delivery/mailbox.js";
import type { Ports } from "../../src/delivery/ports.js";
import { RequestMail } from "../../src/sessions/request-mail.js";
import type { Turn } from "../../src/sessions/turn.js";
import { Paths } from "../../src/storage/paths.js";
import type { Checks } from "./checks.js";
import { type SimDisk, withoutChance } from "./disk.js";
import type { SimHost } from "./host.js";
import { SimModel } from "./model.js";
import type { SimNetwork } from "./network.js";
import { SimProcess } from "./process.js";
import type { Stage } from "./stage.js";

const paths = new Paths("/sim");

export interface Machine {
  stage: Stage;
  checks: Checks;
  disk: SimDisk;
  network: SimNetwork;
  settings: MailboxSettings;
}

/** A session and the processes that hold its lease in turn. They open and close in the order of `Lease`. */
export class Peer {
  /** The holder of the lease. */
  process: SimProcess | undefined;
  open: { mailbox: Mailbox; reader: Consumer; turn: Turn } | undefined;
  /** Those that gave the lease up live on, so that whatever they left running can do its harm. */
  private readonly processes: SimProcess[] = [];
  private nonces = 0;

  constructor(
    readonly id: string,
    readonly host: SimHost,
    private readonly machine: Machine,
  ) {}

  async start(): Promise<void> {
    if (this.process) return;
    const { stage, disk, network, settings } = this.machine;
    const process = new SimProcess(`${this.id.slice(-1)}${this.processes.length + 1}`, stage);
    this.process = process;
    this.processes.push(process);
    stage.trace(() => `${process.name} starts`);
    const ports: Ports = {
      paths,
      disk: disk.createPort(process),
      clock: process,
      network: network.createPort(process),
      nonce: () => `${process.name}n${++this.nonces}`,
      report: (problem) => {
        stage.trace(() => `${process.name} reports: ${withoutChance(problem)}`);
        // Only a hole in the last record cannot be told from damage.
        const isExcused = problem.includes("a journal is damaged") && stage.counts["unsynced write holed"];
        if (problem.includes("is damaged") && !isExcused) stage.violate("damage: a file did not survive a crash");
      },
    };
    let mailbox: Mailbox;
    try {
      await ports.disk.makeFolder(paths.mailbox(this.id).folder);
      mailbox = await Mailbox.open(this.id, settings, ports);
    } catch (error) {
      if (!String(error).includes("EIO")) throw error;
      stage.count("opening failed", process.name);
      return this.vacate(stage.random.spread(1, 500));
    }
    network.listen(this.id, process, mailbox);
    await mailbox.start();
    const mail = new RequestMail(this.id, () => (this.open?.mailbox === mailbox ? [mailbox] : []));
    const model = new SimModel(this.host, mail, process, stage, this.machine.checks, () => void reader.pump());
    const { turn } = model;
    const reader = this.readerOf(mailbox, mail, turn, process);
    this.open = { mailbox, reader, turn };
    mailbox.subscribe(() => {
      void reader.pump();
      model.promptIfNeeded();
    });
    void reader.pump().then(() => turn.wakeLater());
    model.promptIfNeeded();
  }

  endUndo(): void {
    this.host.inUndo = false;
    this.open?.turn.undoEnded();
    void this.open?.reader.pump();
  }

  /** Closes in good order. Another process opens the mailbox after `gapMs`. */
  async handOver(gapMs: number): Promise<void> {
    const { open } = this;
    if (!open) return;
    this.open = undefined;
    this.machine.stage.trace(() => `${this.process?.name} closes`);
    await open.reader.stop();
    await open.mailbox.close();
    this.machine.stage.count("handover", this.process?.name);
    this.vacate(gapMs);
  }

  kill(gapMs: number): void {
    for (const process of this.processes) process.alive = false;
    if (this.process) this.vacate(gapMs);
  }

  private vacate(gapMs: number): void {
    this.process = this.open = undefined;
    this.machine.network.leave(this.id);
    this.machine.stage.clock.after(gapMs, () => void this.start());
  }

  private readerOf(mailbox: Mailbox, mail: RequestMail, turn: Turn, process: SimProcess): Consumer {
    const transcript = this.host.createPort(process);
    return new Consumer(
      {
        id: this.id,
        sources: () => [{ mailbox, givesNew: true }],
        defers: (message) => {
          const waits = turn.defers(message, this.id);
          if (waits && !message.notice) this.machine.stage.count("mail held back", process.name);
          return waits;
        },
        took: ({ wake }) => wake && turn.wakeIfDue(),
        recordedLate: () => turn.wakeIfDue(),
        take: async (message, bind) => {
          mail.storing(message);
          const outcome = await turn.store(message, () => storeOnce(transcript, this.id, message, bind), [mailbox]);
          return outcome === "stored" ? undefined : outcome;
        },
      },
      process,
    );
  }
}
