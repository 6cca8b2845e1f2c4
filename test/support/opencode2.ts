/** Drives OpenCode 2 through the HTTP API of `opencode serve`. */
import { type Entry, type Host, MODELS, type Permission, type PromptOptions, type Totals } from "./host.js";
import { call } from "./model.js";
import { binary } from "./opencode-setup.js";
import { environment2 } from "./opencode2-setup.js";
import { until } from "./scratch.js";
import { PATIENCE_MS, Server } from "./server.js";

export class OpenCode2 extends Server implements Host {
  readonly #answers: { sessionID: string; text: string }[] = [];

  shellCall(command: string) {
    return call("shell", { command });
  }

  subagentCall(prompt: string) {
    return call("subagent", { prompt, description: "Delegate", agent: "general" });
  }

  async createSession({ title = "A session", parent }: { title?: string; parent?: string } = {}) {
    const body = { title, parentID: parent, location: { directory: this.directory } };
    return (await this.#data("POST", "/session", body)).id;
  }

  async deleteSession(session: string) {
    await this.#data("DELETE", `/session/${session}`);
  }

  async archive(session: string, archived: boolean) {
    await this.#data("PATCH", `/session/${session}`, { archived });
  }

  async prompt(session: string, text: string, { wait = true, agent, model }: PromptOptions = {}) {
    if (agent) await this.#data("POST", `/session/${session}/agent`, { agent });
    if (model) await this.#data("POST", `/session/${session}/model`, { model: { providerID: "scripted", id: model } });
    await this.#data("POST", `/session/${session}/prompt`, { text });
    if (wait) await this.#data("POST", `/experimental/session/${session}/wait`);
  }

  async commands() {
    // Plugins load in the background.
    await until(
      async () => (await this.#data("GET", `/plugin${this.#here}`)).length > 0,
      "the plugins to load",
      PATIENCE_MS,
    );
    return (await this.#data("GET", `/command${this.#here}`)).map((command) => command.name);
  }

  async command(session: string, name: string, args = "") {
    const before = this.#answers.length;
    await this.#data("POST", `/session/${session}/command`, { name, text: args });
    const answer = () => this.#answers.slice(before).find(({ sessionID }) => sessionID === session)?.text;
    return until(answer, `the result of /${name}`, 10_000);
  }

  /** What waits in the host's inbox is stored too, and comes last. */
  async transcript(session: string) {
    const waiting = await this.#data("GET", `/session/${session}/inbox`);
    const messages = [];
    for (let query = "order=asc"; query; ) {
      const page = await this.api<{ data: never[]; cursor: { next?: string } }>(
        "GET",
        `/api/session/${session}/message?limit=200&${query}`,
      );
      messages.push(...page.data);
      query = page.data.length === 200 && page.cursor.next ? `cursor=${encodeURIComponent(page.cursor.next)}` : "";
    }
    const pending = waiting.filter(({ id }) => !messages.some((message) => message.id === id));
    const choice = { agent: "build", model: MODELS[0] as string };
    return [...messages, ...pending.map(({ id, type, payload }) => ({ id, type, ...payload }))].flatMap((message) => {
      choice.agent = message.agent ?? choice.agent;
      choice.model = message.model?.id ?? choice.model;
      return ["user", "synthetic", "assistant"].includes(message.type) ? [toEntry(message, choice)] : [];
    });
  }

  totals(session: string): Promise<Totals> {
    return this.#data("GET", `/session/${session}`);
  }

  async status(session: string) {
    return session in (await this.#data("GET", "/session/active")) ? "busy" : "idle";
  }

  async abort(session: string) {
    await this.#data("POST", `/session/${session}/interrupt`, {});
  }

  async undo(session: string) {
    const typed = (entry: Entry) => entry.role === "user" && entry.sent === entry.shown;
    const messageID = (await this.transcript(session)).findLast(typed)?.id;
    await this.#data("POST", `/session/${session}/revert/stage`, { messageID });
  }

  async redo(session: string) {
    await this.#data("DELETE", `/session/${session}/revert`);
  }

  async compact(session: string) {
    await this.#data("POST", `/session/${session}/compact`, {});
    await this.#data("POST", `/experimental/session/${session}/wait`);
  }

  async permissions(session: string) {
    const found: Permission[] = [];
    for (const { id, sessionID } of await this.#data("GET", `/permission/request${this.#here}`)) {
      const { parentID } = await this.#data("GET", `/session/${sessionID}`);
      if (sessionID === session || parentID === session) found.push({ id, session: sessionID });
    }
    return found;
  }

  async replyPermission({ id, session }: Permission, decision: "once" | "always" | "reject") {
    await this.#data("POST", `/session/${session}/permission/${id}/reply`, { decision });
  }

  async reload() {
    await this.#data("POST", `/location/reload${this.#here}`);
    await this.commands();
  }

  protected launchTerms(password: string) {
    const env = { ...environment2(this.world, this.options), OPENCODE_PASSWORD: password };
    return { program: binary(2), env, events: "/api/event" };
  }

  protected onEvent({ type, data }) {
    if (type !== "rpc.peermesh.notice") return;
    this.toasted.push(data.text);
    if (data.sessionID) this.#answers.push(data);
  }

  get #here() {
    return `?location[directory]=${encodeURIComponent(this.directory)}`;
  }

  async #data(method: string, path: string, body?: unknown) {
    return (await this.api<{ data: never }>(method, `/api${path}`, body))?.data;
  }
}

function toEntry({ id, type, text, description, content = [], error }, choice: Pick<Entry, "agent" | "model">): Entry {
  const joinText = (parts = []) => parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  const sent = text ?? joinText(content);
  return {
    id,
    role: type === "assistant" ? type : "user",
    ...choice,
    shown: type === "synthetic" ? (description ?? "") : sent,
    sent,
    tools: content
      .filter((part) => part.type === "tool")
      .map(({ name, state }) => ({
        name,
        state: state.status === "completed" || state.status === "error" ? state.status : "running",
        output: state.error?.message ?? joinText(state.content),
      })),
    error: error?.type,
  };
}
