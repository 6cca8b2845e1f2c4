import type { JSONRPCMessage, RequestId } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { systemClock } from "../../util/async.js";

/** A cancellation within this time after a result may have been sent before the client saw that result. */
const CROSSING_MS = 2000;
const CLIENT_KEY = "io.modelcontextprotocol/clientInfo";

const named = z.object({ name: z.string() }).optional();
const greeting = z.object({ clientInfo: named, _meta: z.object({ [CLIENT_KEY]: named }).optional() });

/** The SDK's transport, extended to report whether a result was really written. */
export class Wire extends StdioServerTransport {
  onEnd: () => void = () => {};
  private readonly unanswered = new Map<RequestId, (wasWritten: boolean) => void>();
  private readonly crossing = new Map<unknown, () => void>();
  private readonly writes = new Set<Promise<unknown>>();
  /** Some clients cancel every request once they are done with it, which does not mean that the result was lost. */
  private alwaysCancels = false;
  private lastResult = { wasCancelled: false };

  /** `onRequest` is told the name of the client and the method of each request. */
  constructor(private readonly onRequest: (client: string, method: string) => void) {
    super();
  }

  /** True once the request's result is written out. `onCrossed` is called if the client cancels it just too late. */
  written(id: RequestId, signal: AbortSignal, onCrossed: () => void): Promise<boolean> {
    if (signal.aborted) return Promise.resolve(false);
    return new Promise((resolve) => {
      const abort = (): void => {
        if (this.unanswered.delete(id)) resolve(false);
      };
      signal.addEventListener("abort", abort, { once: true });
      this.unanswered.set(id, (wasWritten) => {
        signal.removeEventListener("abort", abort);
        resolve(wasWritten);
        if (wasWritten && signal.aborted) onCrossed();
        else if (wasWritten) this.crossing.set(id, this.skipIfAlwaysCancels(onCrossed));
        systemClock.after(CROSSING_MS, () => this.crossing.delete(id));
      });
    });
  }

  /** Resolves when all results in progress are written. */
  async flushed(): Promise<void> {
    await Promise.allSettled(this.writes);
  }

  override start(): Promise<void> {
    const { onmessage } = this;
    this.onmessage = (message) => {
      this.inspect(message);
      onmessage?.(message);
    };
    return super.start();
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    const id = "method" in message ? undefined : message.id;
    const settle = id === undefined ? undefined : this.unanswered.get(id);
    if (id === undefined || !settle) return super.send(message);
    this.unanswered.delete(id);
    // The SDK resolves as soon as the stream has buffered it, so wait for the real write.
    const write = super.send(message).then(() => new Promise((done) => process.stdout.write("", done)));
    const settled = write.then(
      (error) => settle(!error && "result" in message),
      () => settle(false),
    );
    this.writes.add(settled);
    await settled;
    this.writes.delete(settled);
    await write;
  }

  override async close(): Promise<void> {
    await super.close();
    this.onEnd();
  }

  /** After two late cancellations in a row, assume that the client cancels every request. */
  private skipIfAlwaysCancels(onCrossed: () => void): () => void {
    const [previous, result] = [this.lastResult, { wasCancelled: false }];
    this.lastResult = result;
    return () => {
      result.wasCancelled = true;
      this.alwaysCancels ||= previous.wasCancelled;
      if (!this.alwaysCancels) onCrossed();
    };
  }

  private inspect(message: JSONRPCMessage): void {
    if (!("method" in message)) return;
    if ("id" in message) {
      const { clientInfo, _meta } = greeting.safeParse(message.params).data ?? {};
      this.alwaysCancels ||= clientInfo?.name === "opencode";
      this.onRequest((clientInfo ?? _meta?.[CLIENT_KEY])?.name ?? "", message.method);
    } else if (message.method === "notifications/cancelled") {
      this.crossing.get(message.params?.requestId)?.();
      this.crossing.delete(message.params?.requestId);
    }
  }
}
