import type { Hooks, PluginInput } from "@opencode-ai/plugin";
import { z } from "zod";
import type { Transcript, TranscriptMessage } from "../../../delivery/consumer.js";
import type { SessionInfo } from "../../../sessions/host.js";
import type { Session } from "../../../sessions/session.js";
import { nonce } from "../../../util/ids.js";
import { lazy } from "../../../util/lazy.js";
import { MAIL_ID_PREFIX, OWN_ID_PREFIX, parseMailKey } from "../message-ids.js";
import { UndoGuard } from "../undo.js";

export type Client = PluginInput["client"];

/** The agent and model that a session runs with. A prompt that leaves them out resets them. */
export interface Choice {
  agent?: string;
  model?: { providerID: string; modelID: string };
  variant?: string;
}

export interface TextPart {
  id?: string;
  type: "text";
  text: string;
  /** Goes only to the model. */
  synthetic?: boolean;
  /** Goes only to the screen. */
  ignored?: boolean;
}

/** The SDK's types lag behind the host, so what we rely on is checked. */
export const hostSession = lazy(() =>
  z.object({
    id: z.string(),
    title: z.string(),
    parentID: z.string().optional(),
    agent: z.string().optional(),
    model: z.object({ id: z.string(), providerID: z.string(), variant: z.string().optional() }).optional(),
    revert: z.unknown().optional(),
    time: z.object({ archived: z.number().nullish() }).optional(),
  }),
);
export type HostSession = z.infer<typeof hostSession>;

export function toSessionInfo({ id, title, parentID, revert, time }: HostSession): SessionInfo {
  return {
    id,
    title: title.slice(0, 200),
    parent: parentID,
    inUndo: Boolean(revert),
    archived: Boolean(time?.archived),
  };
}

export function toChoice({ agent, model }: HostSession): Choice {
  const variant = model?.variant === "default" ? undefined : model?.variant;
  return { agent, model: model && { providerID: model.providerID, modelID: model.id }, variant };
}

/** The SDK gives failures as values. Undefined stands for 404. */
export async function unwrap<T>(
  request: Promise<{ data?: T; error?: unknown; response?: Response }>,
): Promise<T | undefined> {
  const { data, error, response } = await request;
  if (response?.status === 404) return undefined;
  if (!response?.ok) throw new Error(`OpenCode answered ${response?.status}: ${JSON.stringify(error)?.slice(0, 200)}`);
  return data;
}

export async function readSession(client: Client, id: string): Promise<HostSession | undefined> {
  const session = await unwrap(client.session.get({ path: { id } }));
  return session && hostSession.parse(session);
}

export const userMessage = lazy(() =>
  z.object({
    sessionID: z.string(),
    id: z.string(),
    role: z.literal("user"),
    agent: z.string(),
    model: z.object({ providerID: z.string(), modelID: z.string(), variant: z.string().optional() }),
    time: z.object({ created: z.number() }),
  }),
);
type UserMessage = z.infer<typeof userMessage>;

type Messages = Parameters<NonNullable<Hooks["experimental.chat.messages.transform"]>>[1]["messages"];

/** Tells the session what a request holds, and adds the mail that a compaction removed before the model saw it. */
export function completeRequest(session: Session | undefined, messages: Messages): void {
  const transcriptKeys = messages.flatMap(({ info, parts }) => (parts.length >= 2 && parseMailKey(info.id)) || []);
  const summary = messages.findLastIndex(({ info }) => info.role === "assistant" && info.summary && !info.error);
  const restored = session?.requested({ transcriptKeys, isCompacted: summary >= 0, messages }) ?? [];
  const user = messages.findLast(({ info }) => info.role === "user")?.info;
  if (!user) return;
  const added = restored.map(({ key, forModel: text }): Messages[number] => {
    const place = { sessionID: user.sessionID, messageID: MAIL_ID_PREFIX + key };
    return {
      info: { ...user, id: place.messageID },
      parts: [{ ...place, id: `prt_pm${key}b`, type: "text", text, synthetic: true }],
    };
  });
  messages.splice(summary + 1, 0, ...added);
}

/** Reads and writes the transcript of one OpenCode 1 session. */
export class HostTranscript implements Transcript {
  /** The message that the latest compaction writes. Its parts are no answer of the working model. */
  summaryId: string | undefined;
  readonly undo = new UndoGuard(
    () => readSession(this.client, this.id),
    ({ revert }) => Boolean(revert),
  );
  /** The newest message that is not ours. Its agent and model are the user's choice. */
  private latest: UserMessage | undefined;
  /** When our messages were first stored. Repeating an id would otherwise move the message to the end. */
  private readonly createdAt = new Map<string, number>();

  constructor(
    private readonly client: Client,
    private readonly id: string,
  ) {}

  /** Message and parts are separate writes. */
  async has(key: string): Promise<boolean> {
    const message = await unwrap(
      this.client.session.message({ path: { id: this.id, messageID: MAIL_ID_PREFIX + key } }),
    );
    if (message) this.remember(message.info.id, message.info.time.created);
    return (message?.parts.length ?? 0) >= 2;
  }

  store({ key, forScreen, forModel }: TranscriptMessage, bind: () => Promise<void>): ReturnType<Transcript["store"]> {
    return this.undo.store(bind, (session) =>
      this.write(session, MAIL_ID_PREFIX + key, [
        { id: `prt_pm${key}a`, type: "text", text: forScreen, ignored: true },
        { id: `prt_pm${key}b`, type: "text", text: forModel, synthetic: true },
      ]),
    );
  }

  /** Under the stored message's own id the host calls the model only if it is unanswered. Under a new id it always does. */
  async wake({ key }: TranscriptMessage, again: boolean): Promise<void> {
    const session = await this.undo.findWakeable();
    if (!session) return;
    const messageID =
      again || !this.createdAt.has(MAIL_ID_PREFIX + key) ? `${OWN_ID_PREFIX}w${nonce()}` : MAIL_ID_PREFIX + key;
    await unwrap(
      this.client.session.promptAsync({
        path: { id: this.id },
        body: { ...this.pickChoice(session), messageID, parts: [] },
      }),
    );
  }

  /** Puts text on the screen alone. False when the session is in undo, where any write deletes the undone turns. */
  async show(text: string): Promise<boolean> {
    const session = await readSession(this.client, this.id);
    return (
      session !== undefined &&
      !session.revert &&
      this.write(session, `${OWN_ID_PREFIX}s${nonce()}`, [{ type: "text", text, ignored: true }])
    );
  }

  /** The agent and model that the session's next turn would have. */
  async currentChoice(): Promise<Choice> {
    const session = await readSession(this.client, this.id);
    return session ? this.pickChoice(session) : {};
  }

  /** Sees a user message just before the host stores it. One of ours may have been overtaken by a new choice. */
  amend(message: UserMessage): void {
    if (this.latest) Object.assign(message, { agent: this.latest.agent, model: this.latest.model });
    message.time.created = this.createdAt.get(message.id) ?? message.time.created;
    if (parseMailKey(message.id)) this.remember(message.id, message.time.created);
  }

  observe(message: UserMessage): void {
    if (message.time.created >= (this.latest?.time.created ?? 0)) this.latest = message;
  }

  forget(): void {
    this.latest = undefined;
    this.undo.doubt();
  }

  private remember(messageId: string, created: number): void {
    if (this.createdAt.size >= 1000) this.createdAt.clear();
    this.createdAt.set(messageId, created);
  }

  private pickChoice(session: HostSession): Choice {
    if (!this.latest) return toChoice(session);
    const { variant, ...model } = this.latest.model;
    return { agent: this.latest.agent, model, variant };
  }

  private async write(session: HostSession, messageID: string, parts: TextPart[]): Promise<boolean> {
    const body = { ...this.pickChoice(session), messageID, noReply: true, parts };
    return (await unwrap(this.client.session.prompt({ path: { id: this.id }, body }))) !== undefined;
  }
}
