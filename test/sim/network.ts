import type { Mailbox } from "../../src/delivery/mailbox.js";
import type { Channel, Network } from "../../src/delivery/ports.js";
import type { Frame } from "../../src/mailbox/frame.js";
import type { SimProcess } from "./process.js";
import type { Stage } from "./stage.js";

const ANSWER_MS = 1000;

interface Listening {
  process: SimProcess;
  mailbox: Mailbox;
  /** One for each line that leads here. */
  breakers: Set<() => void>;
}

function describe(frame: Frame): string {
  const { kind, to, seq } = frame;
  if (kind === "confirm") return `confirm to ${to} seq ${seq} stage ${frame.stage}`;
  const rest = kind === "mail" ? `prev ${frame.prev}` : `${frame.receipt}/${frame.final}`;
  return `${kind} ${frame.id} to ${to} seq ${seq} ${rest}`;
}

/** Worse than a socket: any single frame may be lost, doubled or overtaken, and may outlive its sender. */
export class SimNetwork {
  private readonly listening = new Map<string, Listening>();

  constructor(private readonly stage: Stage) {}

  listen(id: string, process: SimProcess, mailbox: Mailbox): void {
    this.listening.set(id, { process, mailbox, breakers: new Set() });
  }

  leave(id: string): void {
    for (const breakLine of this.listening.get(id)?.breakers ?? []) breakLine();
    this.listening.delete(id);
  }

  createPort(process: SimProcess): Network {
    const { stage } = this;
    return {
      dial: async (id, onLost) => {
        await process.pause(this.latency());
        const target = this.listening.get(id);
        const isSlow = target !== undefined && stage.strikes("lineFails");
        stage.trace(() => `${process.name} dials ${id}: ${target?.process.name ?? "offline"}`);
        // A process that answers too late still hears the call.
        target?.process.after(isSlow ? stage.random.spread(ANSWER_MS, 5000) : this.latency(), () => {
          void target.mailbox.drain();
        });
        if (isSlow) stage.count("dial unanswered", process.name);
        await process.pause(isSlow ? ANSWER_MS : this.latency());
        if (!target || this.listening.get(id) !== target) return "offline";
        return isSlow ? "not answering" : this.line(process, target, onLost);
      },
    };
  }

  private latency(): number {
    return this.stage.random.spread(0.02, 0.5);
  }

  private line(process: SimProcess, target: Listening, onLost: () => void): Channel {
    const { stage } = this;
    let cancelNotice: (() => void) | undefined;
    let lastSent = 0;
    let lastArrived = 0;
    const breakLine = (): void => {
      if (target.breakers.delete(breakLine)) cancelNotice = process.after(this.latency(), onLost);
    };
    const carry = (frame: Frame, ms: number): void => {
      const copy = { ...frame };
      const number = ++lastSent;
      target.process.after(ms, () => {
        if (this.listening.get(copy.to) !== target) return;
        if (number < lastArrived) stage.count("frame reordered");
        lastArrived = Math.max(lastArrived, number);
        stage.trace(() => `${target.process.name} gets ${describe(copy)}`);
        target.mailbox.receive(copy);
      });
    };
    target.breakers.add(breakLine);
    return {
      send: (frames) => {
        const usual = this.latency();
        for (const frame of frames) {
          if (!target.breakers.has(breakLine)) return;
          stage.trace(() => `${process.name} sends ${describe(frame)}`);
          if (stage.strikes("frameLost")) stage.count("frame lost");
          else carry(frame, stage.strikes("frameLags") ? stage.random.spread(1, 3000) : usual);
          if (!stage.strikes("frameDoubled")) continue;
          stage.count("frame doubled");
          carry(frame, stage.random.spread(0.1, 10_000));
        }
        if (!stage.strikes("lineFails")) return;
        stage.count("line broken", process.name);
        breakLine();
      },
      disconnect: () => {
        target.breakers.delete(breakLine);
        cancelNotice?.();
      },
    };
  }
}
