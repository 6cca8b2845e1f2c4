/**
 * Shows text in an editor that runs `opencode acp`. The host passes events on only while a prompt or command of the
 * editor runs, and the only one that a plugin can cause is a permission request. So a notice is a request that
 * grants nothing and that we answer ourselves. Between prompts, notices wait.
 */
import { z } from "zod";
import type { Transcript } from "../../../delivery/consumer.js";
import { pause } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { lazy } from "../../../util/lazy.js";
import type { PluginRuntime } from "../runtime.js";
import type { Context, RawEvent } from "./api.js";

const NOTICE = "peermesh notice (needs no answer): ";
/** The host drops a request that is answered before it has reached the editor. */
const OPEN_MS = 1000;
const KEPT_NOTICES = 50;
const TURN_END = /^session\.execution\.(succeeded|failed|interrupted)$/;

const eventData = lazy(() =>
  z.object({
    sessionID: z.string(),
    id: z.string().default(""),
    requestID: z.string().default(""),
    action: z.string().default(""),
    text: z.string().default(""),
  }),
);

export class Editor {
  /** The sessions in which a prompt of the editor runs. */
  private readonly watched = new Set<string>();
  private readonly waiting = new Map<string, string[]>();
  private readonly ownRequests = new Set<string>();

  constructor(
    private readonly ctx: Context,
    private readonly runtime: PluginRuntime,
  ) {}

  async register(): Promise<void> {
    await this.ctx.permission.hook("evaluate", (request) => {
      if (request.action.startsWith(NOTICE)) request.effect = "ask";
    });
    await this.ctx.session.hook("prompt", ({ sessionID }) => void this.watched.add(sessionID));
    // The model's request waits: a notice that is still open when the turn ends would keep the editor's prompt open.
    await this.ctx.session.hook("context", async ({ sessionID }) => {
      const isAsking = Boolean(this.runtime.find(sessionID)?.turn.openPrompts.length);
      if (this.watched.has(sessionID) && !isAsking) await this.show(sessionID, this.take(sessionID));
    });
  }

  wrapTranscript(sessionID: string, transcript: Transcript): Transcript {
    return {
      ...transcript,
      store: async (mail, ...rest) => {
        const outcome = await transcript.store(mail, ...rest);
        if (outcome === "stored") this.queue(sessionID, mail.forScreen);
        return outcome;
      },
    };
  }

  /** Keeps the text for the next step that the editor sees. An editor has no thread for a child session. */
  private queue(sessionID: string, text: string): void {
    if (this.runtime.find(sessionID)?.info.parent) return;
    this.waiting.set(sessionID, [...(this.waiting.get(sessionID) ?? []), text].slice(-KEPT_NOTICES));
  }

  /** The editor listens until its command returns, so the command must await this. */
  answer(sessionID: string, text: string): Promise<void> {
    return this.show(sessionID, [...this.take(sessionID), text]);
  }

  /** Gives `follow` every event but those of our own requests. */
  async intercept({ type, data }: RawEvent, follow: () => void): Promise<void> {
    const event = eventData.safeParse(data).data;
    if (!event) return follow();
    const { sessionID, id, action } = event;
    if (type === "permission.asked" && action.startsWith(NOTICE)) return this.closeSoon(sessionID, id);
    if (type === "permission.replied" && this.ownRequests.delete(event.requestID)) return;
    follow();
    if (TURN_END.test(type)) this.watched.delete(sessionID);
    else if (type === "permission.asked") await this.refuseIfUnseen(sessionID, id, action);
    else if (type === "session.text.ended" && !this.watched.has(sessionID))
      this.queue(sessionID, `The agent answered: ${event.text}`);
  }

  /** The editor never hears of a request in a turn that mail started, which would wait for ever. It does follow workers. */
  private async refuseIfUnseen(sessionID: string, requestID: string, action: string): Promise<void> {
    const root = [...(this.runtime.current?.allSessions() ?? [])].find(
      ({ info, turn }) => !info.parent && turn.openPrompts.includes(requestID),
    );
    if (!root || this.watched.has(root.info.id) || this.runtime.find(sessionID)?.info.worker) return;
    this.queue(root.info.id, `"${action}" was refused, because OpenCode cannot ask you between prompts. Ask again.`);
    await this.ctx.permission.reply({ sessionID, requestID, decision: "reject" });
  }

  private take(sessionID: string): string[] {
    const texts = this.waiting.get(sessionID) ?? [];
    this.waiting.delete(sessionID);
    return texts;
  }

  private async show(sessionID: string, texts: string[]): Promise<void> {
    if (texts.length === 0) return;
    // The action becomes the request's title, which is one line.
    const action = NOTICE + texts.join("\n").replace(/\s*\n\s*/g, " | ");
    const shown = this.ctx.permission.assert({ sessionID, action, resources: ["notice"], save: [] });
    await shown.catch(ignore("a user who rejects a notice has seen it, and rules that deny everything want none"));
  }

  private closeSoon(sessionID: string, requestID: string): void {
    this.ownRequests.add(requestID);
    pause(OPEN_MS)
      .then(() => this.ctx.permission.reply({ sessionID, requestID, decision: "once" }))
      .catch(ignore("this fails only if the user has answered first"));
  }
}
