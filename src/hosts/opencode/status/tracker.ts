import { isDeepStrictEqual } from "node:util";
import type { Sessions } from "../../../api/feature.js";
import type { FeatureSet } from "../../../api/feature-set.js";
import type { SessionStatus, Usage } from "../../../registry/status.js";
import type { Session } from "../../../sessions/session.js";
import { systemClock } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { getProcessSlot } from "../../../util/process-slot.js";
import { cutToBytes, makePrintable, toOneLine } from "../../../util/text.js";
import { UsageMeter } from "./meter.js";
import type { Prompt, StatusPort } from "./port.js";
import { createProgress, describeCall, describeProgress, type Progress, pickLastWords } from "./progress.js";

/** The least time between two `modelOutput` events, and between two writes for `doing` alone. */
const PACE_MS = 1000;
const FAILURE_LENGTH = 500;
const ANSWER_BYTES = 32 * 1024;

/** By session id: what was under way when the plugin was unloaded from a host whose turns go on meanwhile. */
const carried = getProcessSlot("progress", () => new Map<string, Progress>());

interface Tracked {
  session: Session;
  progress: Progress;
  meter: UsageMeter;
  /** For a host that no longer shows an answer once it is compacted. */
  answer?: string;
  lastOutputAt: number;
  cancelPublish?: () => void;
}

/** Keeps `prompt`, `retry`, `failure`, `doing` and `usage` of one directory's sessions true. */
export class StatusTracker {
  private readonly tracked = new WeakMap<Session, Tracked>();

  constructor(
    private readonly sessions: Sessions,
    private readonly features: FeatureSet,
    private readonly port: StatusPort,
    /** Called for each prompt that turns out to be open after a reload. */
    private readonly onOpenPrompt: (sessionId: string, prompt: Prompt) => void,
  ) {}

  /** A session has come into use here. `earlier` is the status that its last host left. */
  follow(session: Session, earlier: SessionStatus = {}): void {
    const { id, busy } = session.info;
    const isWorker = async (child: string): Promise<boolean> =>
      (await this.sessions.readAncestry(child))?.worker === true;
    const tracked: Tracked = {
      session,
      progress: (busy && carried.get(id)) || createProgress(),
      meter: new UsageMeter(id, this.port, isWorker),
      lastOutputAt: 0,
    };
    carried.delete(id);
    this.tracked.set(session, tracked);
    session.calls.set("peek", () => this.peek(tracked));
    const failure = busy ? undefined : earlier.failure;
    session.updateStatus({ ...describeProgress(tracked.progress), failure, usage: earlier.usage });
    this.catchUp(tracked).catch(ignore("the session's next turn brings its status up to date"));
  }

  /** Asks the host, and publishes the result. Never rejects. */
  async readUsage(sessionId: string): Promise<Usage | undefined> {
    const tracked = this.find(sessionId);
    if (tracked) await this.measure(tracked);
    return tracked?.session.status.usage;
  }

  isRetrying(source: string): boolean {
    return this.listAffected(source).some(({ progress }) => progress.retries.get(source)?.isWaiting);
  }

  started(sessionId: string): void {
    const session = this.sessions.find(sessionId);
    if (session?.status.failure) session.updateStatus({ failure: undefined });
  }

  /** Without `error`, someone interrupted the turn. */
  failed(sessionId: string, error: string | undefined): void {
    if (error !== undefined)
      this.sessions
        .find(sessionId)
        ?.updateStatus({ failure: { cause: toOneLine(error, FAILURE_LENGTH), since: Date.now() } });
    this.change(sessionId, ({ retries }) => retries.delete(sessionId));
  }

  /** A subagent in the background goes on after its caller's turn, so only what `source` itself began is cleared. */
  ended(source: string): void {
    for (const tracked of this.listAffected(source)) {
      this.clear(tracked, source);
      this.publish(tracked);
      void this.measure(tracked, source);
    }
  }

  asked(source: string, { id, kind, cause }: Prompt): void {
    const prompt = { kind, cause: toOneLine(cause), since: Date.now() };
    this.change(source, ({ prompts }) => prompts.has(id) || prompts.set(id, { source, prompt }));
  }

  replied(source: string, promptId: string): void {
    this.change(source, ({ prompts }) => prompts.delete(promptId));
  }

  retryScheduled(source: string, cause: string, nextAt: number | undefined): void {
    this.change(source, ({ retries }) => {
      const since = retries.get(source)?.retry.since ?? Date.now();
      retries.set(source, { retry: { cause: toOneLine(cause), since, nextAt }, isWaiting: true });
    });
  }

  /** The host sends a request to the provider. */
  requested(source: string): void {
    this.change(source, ({ retries }) => {
      const known = retries.get(source);
      if (known) known.isWaiting = false;
    });
  }

  /** Called for each token, so it writes nothing unless that ends a retry. */
  output(source: string): void {
    for (const tracked of this.listAffected(source)) {
      if (tracked.progress.retries.delete(source)) this.publish(tracked);
      const now = Date.now();
      if (Math.abs(now - tracked.lastOutputAt) < PACE_MS) continue;
      tracked.lastOutputAt = now;
      this.features.emit({ type: "modelOutput", sessionId: tracked.session.info.id });
    }
  }

  wrote(sessionId: string, messageId: string, partId: string, text: string): void {
    this.features.emit({ type: "modelText", sessionId, messageId, partId, text });
    const [tracked, words] = [this.find(sessionId), pickLastWords(text)];
    if (!tracked || !words) return;
    tracked.progress.lastWords = words;
    tracked.answer = cutToBytes(text, ANSWER_BYTES + 4);
    this.publishSoon(tracked);
  }

  /** `finish` is the provider's reason, in the host's words. */
  stepEnded(sessionId: string, finish: string | undefined): void {
    const isWhole = !["length", "content-filter", "error"].includes(finish ?? "");
    this.features.emit({ type: "stepEnded", sessionId, isWhole });
  }

  /** The host has added to a session's totals. */
  spent(source: string): void {
    for (const tracked of this.listAffected(source)) void this.measure(tracked, source);
  }

  /** Safe to repeat. */
  toolStarted(source: string, callId: string, tool: string, args?: Record<string, unknown>): void {
    for (const tracked of this.listAffected(source)) {
      const { tools } = tracked.progress;
      if (tools.has(callId)) continue;
      tools.set(callId, { source, line: describeCall(tool, args) });
      this.features.emit({ type: "toolStarted", sessionId: tracked.session.info.id, callId });
      this.publishSoon(tracked);
    }
  }

  toolEnded(source: string, callId: string): void {
    for (const tracked of this.listAffected(source)) if (this.endTool(tracked, callId)) this.publishSoon(tracked);
  }

  /** An entry that is offline must not say that something waits or runs. */
  close(): void {
    for (const session of this.sessions.current?.allSessions() ?? []) {
      const tracked = this.tracked.get(session);
      if (!tracked) continue;
      this.tracked.delete(session);
      tracked.cancelPublish?.();
      if (this.port.listPermissions && session.turn.activity !== "idle") carried.set(session.info.id, tracked.progress);
      session.updateStatus(describeProgress(createProgress(tracked.progress.lastWords)));
    }
  }

  /** The session and its callers, up to the first worker. Only those that are on the mesh. */
  private listAffected(source: string): Tracked[] {
    const { lineage } = this.sessions;
    const chain = lineage.listAncestors(source);
    const worker = chain.findIndex((id) => lineage.findSpawner(id));
    return (worker < 0 ? chain : chain.slice(0, worker + 1)).flatMap((id) => this.find(id) ?? []);
  }

  private find(sessionId: string): Tracked | undefined {
    const session = this.sessions.find(sessionId);
    return session && this.tracked.get(session);
  }

  private change(source: string, edit: (progress: Progress) => unknown): void {
    for (const tracked of this.listAffected(source)) {
      edit(tracked.progress);
      const { prompt, retry } = describeProgress(tracked.progress);
      const { status } = tracked.session;
      if (prompt !== status.prompt || retry !== status.retry) this.publish(tracked);
    }
  }

  private endTool({ progress, session }: Tracked, callId: string): boolean {
    if (!progress.tools.delete(callId)) return false;
    this.features.emit({ type: "toolEnded", sessionId: session.info.id, callId });
    return true;
  }

  private clear(tracked: Tracked, source: string): void {
    const { prompts, retries, tools } = tracked.progress;
    retries.delete(source);
    for (const [id, prompt] of prompts) if (prompt.source === source) prompts.delete(id);
    for (const [id, tool] of tools) if (tool.source === source) this.endTool(tracked, id);
  }

  private publish(tracked: Tracked, usage = tracked.session.status.usage): void {
    const { session, progress } = tracked;
    tracked.cancelPublish?.();
    tracked.cancelPublish = undefined;
    if (!this.tracked.has(session)) return;
    const before = session.status;
    const after = { ...describeProgress(progress), usage };
    const isNews = (["prompt", "retry", "usage"] as const).some((key) => !isDeepStrictEqual(before[key], after[key]));
    if (isNews || before.doing !== after.doing) session.updateStatus(after);
    if (isNews) this.features.emit({ type: "statusChanged", sessionId: session.info.id });
  }

  private publishSoon(tracked: Tracked): void {
    tracked.cancelPublish ??= systemClock.after(PACE_MS, () => this.publish(tracked));
  }

  private async measure(tracked: Tracked, changed?: string): Promise<void> {
    const usage = await tracked.meter.read(changed).catch(ignore("the last figures stay until the next step ends"));
    if (usage) this.publish(tracked, usage);
  }

  private async peek({ session, answer: latest }: Tracked): Promise<{ answer?: string }> {
    const text = (await this.port.readAnswer(session.info.id)) ?? latest;
    if (!text) return {};
    const start = cutToBytes(text, ANSWER_BYTES);
    return { answer: makePrintable(start === text ? text : `${start}…`) };
  }

  /** Reads what happened while no plugin followed the session. */
  private async catchUp(tracked: Tracked): Promise<void> {
    const { session, progress, meter } = tracked;
    await this.measure(tracked);
    if (session.info.busy) for (const id of [session.info.id, ...meter.subagents]) await this.catchUpTurn(tracked, id);
    const answer = progress.lastWords ? undefined : await this.port.readAnswer(session.info.id);
    progress.lastWords ??= pickLastWords(answer ?? "");
    this.publish(tracked);
  }

  private async catchUpTurn(tracked: Tracked, source: string): Promise<void> {
    const { host, lineage } = this.sessions;
    const info = await host.describe(source);
    if (!info?.busy) return this.clear(tracked, source);
    if (source !== tracked.session.info.id && info.parent) lineage.delegated(source, info.parent);
    const { prompts } = tracked.progress;
    const known = [...prompts].filter(([, one]) => one.source === source);
    const open = (await this.port.listPermissions?.(source)) ?? [];
    for (const [id, { prompt }] of known) {
      // No host lists questions to a plugin.
      if (prompt.kind === "question" && prompts.has(id)) open.push({ id, kind: "question", cause: prompt.cause });
      else if (!open.some((one) => one.id === id)) prompts.delete(id);
    }
    for (const prompt of open) this.onOpenPrompt(source, prompt);
  }
}
