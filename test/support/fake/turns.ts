/** Stores prompts, and runs each session's turn: one step after another until its newest user message is answered. */
import type { Instance } from "./instance.js";
import { answer, summarize } from "./steps.js";
import { createId, type Message, type MessageInfo, now, type Part } from "./store.js";

interface Prompt {
  parts: Part[];
  messageID?: string;
  agent?: string;
  model?: MessageInfo["model"];
  /** Stores the message and starts no turn. */
  noReply?: boolean;
}

export class Turns {
  readonly #instance: Instance;
  readonly #running = new Map<string, { controller: AbortController; ended: Promise<void> }>();

  constructor(instance: Instance) {
    this.#instance = instance;
  }

  listBusy() {
    return [...this.#running.keys()];
  }

  /** Returns the turn's last answer. A prompt that names no agent runs as Build, whatever the session ran as. */
  async prompt(sessionID: string, { parts, messageID, agent = "build", model, noReply }: Prompt) {
    const { store } = this.#instance;
    store.discardUndone(sessionID);
    const info = this.#createInfo(sessionID, { id: messageID, agent, model });
    await this.#instance.callHook("chat.message", { sessionID, agent, model, messageID }, { message: info, parts });
    const message = this.#save(info, parts);
    store.update(sessionID, {
      agent: info.agent,
      model: { id: info.model.modelID, providerID: info.model.providerID },
    });
    if (noReply) return message;
    await this.#run(sessionID);
    return store.listMessages(sessionID).findLast(({ info }) => info.role === "assistant");
  }

  compact(sessionID: string) {
    this.#save(this.#createInfo(sessionID), [{ type: "compaction" }]);
    return this.#run(sessionID);
  }

  async abort(sessionID: string) {
    const turn = this.#running.get(sessionID);
    turn?.controller.abort();
    await turn?.ended;
  }

  #createInfo(sessionID: string, { id, agent, model }: Partial<MessageInfo> = {}): MessageInfo {
    const session = this.#instance.store.get(sessionID);
    const [providerID, modelID] = this.#instance.config.model.split("/");
    return {
      id: id ?? createId("msg"),
      sessionID,
      role: "user",
      agent: agent ?? session.agent ?? "build",
      model: model ?? { providerID, modelID: session.model?.id ?? modelID },
      time: { created: now() },
    };
  }

  #save(info: MessageInfo, parts: Part[]) {
    const message = this.#instance.store.saveMessage(info);
    for (const part of parts) this.#instance.store.savePart(info, part);
    return message;
  }

  /** Starts a turn, or joins the one that runs. */
  #run(sessionID: string) {
    if (!this.#running.has(sessionID)) {
      const controller = new AbortController();
      const ended = Promise.resolve().then(() => this.#loop(sessionID, controller.signal));
      this.#running.set(sessionID, { controller, ended });
    }
    return this.#running.get(sessionID).ended;
  }

  async #loop(sessionID: string, signal: AbortSignal) {
    try {
      while (!signal.aborted) {
        this.#instance.emit("session.status", { sessionID, status: { type: "busy" } });
        if (this.#isAnswered(sessionID) || !(await this.#step(sessionID, signal))) break;
      }
    } finally {
      this.#running.delete(sessionID);
      this.#instance.emit("session.status", { sessionID, status: { type: "idle" } });
    }
  }

  #isAnswered(sessionID: string) {
    const messages = this.#instance.store.listMessages(sessionID);
    const last = findNewest(messages, "assistant")?.info;
    return ["stop", "length"].includes(last?.finish) && last.parentID === findNewest(messages, "user").info.id;
  }

  /** Returns whether the turn may go on. */
  async #step(sessionID: string, signal: AbortSignal) {
    const messages = dropCompacted(this.#instance.store.listMessages(sessionID));
    const user = findNewest(messages, "user");
    const step = { instance: this.#instance, user: user.info, messages, signal };
    const compaction = user.parts.find(({ type }) => type === "compaction");
    if (compaction) {
      const goesOn = await summarize(step);
      if (goesOn && compaction.auto)
        this.#save(this.#createInfo(sessionID), [{ type: "text", text: "Continue.", synthetic: true }]);
      return goesOn;
    }
    const { providerID, modelID } = user.info.model;
    const { context, output } = this.#instance.config.provider[providerID].models[modelID].limit;
    const last = findNewest(messages, "assistant")?.info;
    const hasOverflowed = last?.error?.name === "ContextOverflowError" && last.parentID === user.info.id;
    const isFull = hasOverflowed || last?.tokens?.input >= context - output;
    if (!isFull) return answer(step);
    this.#save(this.#createInfo(sessionID), [{ type: "compaction", auto: true }]);
    return true;
  }
}

function findNewest(messages: Message[], role: MessageInfo["role"]) {
  const byTime = messages.toSorted((a, b) => a.info.time.created - b.info.time.created);
  return byTime.findLast(({ info }) => info.role === role);
}

/** Keeps nothing from before the last summary, as OpenCode does with `tail_turns: 0`. */
function dropCompacted(messages: Message[]) {
  const summary = messages.findLast(({ info }) => info.summary && info.finish);
  return summary ? messages.slice(messages.findIndex(({ info }) => info.id === summary.info.parentID)) : messages;
}
