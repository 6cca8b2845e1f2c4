/** Sessions and their messages, in OpenCode 1's format. They outlast a restart, as its database does. */
import type { Rule } from "./permissions.js";

export interface Session {
  id: string;
  title: string;
  directory: string;
  parentID?: string;
  agent?: string;
  model?: { id: string; providerID: string };
  permission?: Rule[];
  /** Set during an undo: the first message that is undone. */
  revert?: { messageID: string };
  time: { created: number; archived?: number };
  /** The sums over its steps, without those of its children. */
  cost: number;
  tokens: Tokens;
}

/** No token is counted twice: `input` leaves out the cache, and `output` the reasoning. */
export interface Tokens {
  input: number;
  output: number;
  reasoning: number;
  cache: { read: number; write: number };
}

export interface Part {
  id?: string;
  type: "text" | "tool" | "step-finish" | "compaction";
  text?: string;
  synthetic?: boolean;
  ignored?: boolean;
  time?: { start: number };
  tool?: string;
  callID?: string;
  state?: { status: "pending" | "running" | "completed" | "error"; input: unknown; output?: string; error?: string };
  /** On a compaction: the host began it because the context was full. */
  auto?: boolean;
  /** On the end of a step. */
  reason?: string;
}

export interface MessageInfo {
  id: string;
  sessionID: string;
  role: "user" | "assistant";
  agent: string;
  time: { created: number };
  /** Only on a user message. */
  model?: { providerID: string; modelID: string };
  /** The rest is only on an answer. `parentID` is the user message that it answers. */
  parentID?: string;
  modelID?: string;
  summary?: boolean;
  finish?: string;
  tokens?: Tokens;
  cost?: number;
  error?: { name: string; data: { message: string } };
}

export interface Message {
  info: MessageInfo;
  parts: Part[];
}

export class NotFound extends Error {}

let lastTime = 0;

/** Never gives the same time twice, although the fake makes several messages in a millisecond. */
export function now() {
  lastTime = Math.max(Date.now(), lastTime + 0.001);
  return lastTime;
}

export const createId = (prefix: string) => `${prefix}_${crypto.randomUUID().replaceAll("-", "").slice(0, 26)}`;

export class Store {
  /** Gets the event of every change. */
  onEvent: (directory: string, type: string, properties: object) => void = () => {};
  readonly #sessions = new Map<string, Session>();
  /** One map for all sessions, because message ids are global. */
  readonly #messages = new Map<string, Message>();

  create(fields: Omit<Session, "id" | "time" | "cost" | "tokens">) {
    const tokens = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } };
    const session = { ...fields, cost: 0, tokens, id: createId("ses"), time: { created: now() } };
    this.#sessions.set(session.id, session);
    this.#emit(session.id, "session.created", { info: session });
    return session;
  }

  has(id: string) {
    return this.#sessions.has(id);
  }

  get(id: string) {
    const session = this.#sessions.get(id);
    if (!session) throw new NotFound(`Session not found: ${id}`);
    return session;
  }

  update(id: string, changes: Partial<Session>) {
    const info = Object.assign(this.get(id), changes);
    this.#emit(id, "session.updated", { info });
    return info;
  }

  /** As in OpenCode, no event tells of the new sums. */
  addUsage({ sessionID, tokens, cost }: MessageInfo) {
    const session = this.#sessions.get(sessionID);
    if (!session) return;
    session.cost += cost;
    for (const kind of ["input", "output", "reasoning"]) session.tokens[kind] += tokens[kind];
    session.tokens.cache.read += tokens.cache.read;
  }

  delete(id: string) {
    for (const child of this.listChildren(id)) this.delete(child.id);
    this.#emit(id, "session.deleted", { info: this.get(id) });
    this.#sessions.delete(id);
  }

  listChildren(id: string) {
    return [...this.#sessions.values()].filter(({ parentID }) => parentID === id);
  }

  listMessages(sessionID: string) {
    return [...this.#messages.values()].filter(({ info }) => info.sessionID === sessionID);
  }

  getMessage(sessionID: string, id: string) {
    const message = this.#messages.get(id);
    if (message?.info.sessionID !== sessionID) throw new NotFound(`Message not found: ${id}`);
    return message;
  }

  /** A known id replaces the message's info and keeps its parts and its place in the list. */
  saveMessage(info: MessageInfo) {
    const message = { info, parts: this.#messages.get(info.id)?.parts ?? [] };
    this.#messages.set(info.id, message);
    this.#emit(info.sessionID, "message.updated", { info });
    return message;
  }

  /** A known id replaces that part. Any other part is added. */
  savePart({ id: messageID, sessionID }: MessageInfo, given: Part) {
    if (!this.#sessions.has(sessionID)) throw new Error('Failed query: insert into "part"');
    const { parts } = this.getMessage(sessionID, messageID);
    const part = { ...given, id: given.id ?? createId("prt"), messageID, sessionID };
    const index = parts.findIndex(({ id }) => id === part.id);
    parts[index < 0 ? parts.length : index] = part;
    this.#emit(sessionID, "message.part.updated", { part });
    return part;
  }

  /** Ends an undo by deleting the undone messages for good. */
  discardUndone(id: string) {
    const { revert } = this.get(id);
    if (!revert) return;
    const messages = this.listMessages(id);
    const first = messages.findIndex(({ info }) => info.id === revert.messageID);
    for (const { info } of messages.slice(first)) this.#messages.delete(info.id);
    this.update(id, { revert: undefined });
  }

  #emit(sessionID: string, type: string, properties: object) {
    const session = this.#sessions.get(sessionID);
    if (session) this.onEvent(session.directory, type, { sessionID, ...properties });
  }
}
