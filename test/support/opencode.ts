/** Drives OpenCode 1 through the HTTP API of `opencode serve`. */
import { type Entry, type Host, MODELS, type Permission, type PromptOptions, type Totals } from "./host.js";
import { call } from "./model.js";
import { binary, environment } from "./opencode-setup.js";
import { until } from "./scratch.js";
import { Server } from "./server.js";

export class OpenCode1 extends Server implements Host {
  shellCall(command: string) {
    return call("bash", { command, description: "Run a command" });
  }

  subagentCall(prompt: string) {
    return call("task", { prompt, description: "Delegate", subagent_type: "general" });
  }

  async createSession({ title = "A session", parent }: { title?: string; parent?: string } = {}) {
    return (await this.api<{ id: string }>("POST", "/session", { title, parentID: parent })).id;
  }

  async deleteSession(session: string) {
    await this.api("DELETE", `/session/${session}`);
  }

  async archive(session: string, archived: boolean) {
    await this.api("PATCH", `/session/${session}`, { time: { archived: archived ? Date.now() : 0 } });
  }

  async prompt(session: string, text: string, { wait = true, agent, model }: PromptOptions = {}) {
    await this.api("POST", `/session/${session}/${wait ? "message" : "prompt_async"}`, {
      parts: [{ type: "text", text }],
      agent,
      model: model && { providerID: "scripted", modelID: model },
    });
  }

  async commands() {
    return (await this.api<{ name: string }[]>("GET", "/command")).map((command) => command.name);
  }

  async command(session: string, name: string, args = "") {
    const known = new Set((await this.transcript(session)).map((entry) => entry.id));
    const toasts = this.toasted.length;
    // A command that spares the model has to throw, which an HTTP caller sees as a 500.
    await (await this.fetch("POST", `/session/${session}/command`, { command: name, arguments: args })).text();
    const isResult = (entry: Entry) => !known.has(entry.id) && entry.role === "user" && entry.sent === "";
    const result = async () => (await this.transcript(session)).findLast(isResult)?.shown ?? this.toasted[toasts];
    return until(result, `the result of /${name}`, 10_000);
  }

  async transcript(session: string) {
    return (await this.api<WireMessage[]>("GET", `/session/${session}/message`)).map(toEntry);
  }

  totals(session: string) {
    return this.api<Totals>("GET", `/session/${session}`);
  }

  async status(session: string) {
    const all = await this.api<Record<string, { type: string }>>("GET", "/session/status");
    return (all[session]?.type ?? "idle") === "idle" ? "idle" : "busy";
  }

  async compact(session: string) {
    await this.api("POST", `/session/${session}/summarize`, { providerID: "scripted", modelID: MODELS[0] });
  }

  async abort(session: string) {
    await this.api("POST", `/session/${session}/abort`);
  }

  async undo(session: string) {
    const typed = (entry: Entry) => entry.role === "user" && entry.sent !== "" && entry.sent === entry.shown;
    const messageID = (await this.transcript(session)).findLast(typed)?.id;
    await this.api("POST", `/session/${session}/revert`, { messageID });
  }

  async redo(session: string) {
    await this.api("POST", `/session/${session}/unrevert`);
  }

  async permissions(session: string) {
    const open = await this.api<{ id: string; sessionID: string }[]>("GET", "/permission");
    const children = await this.api<{ id: string }[]>("GET", `/session/${session}/children`);
    const family = [session, ...children.map((child) => child.id)];
    return open.map(({ id, sessionID }) => ({ id, session: sessionID })).filter((one) => family.includes(one.session));
  }

  async replyPermission({ id }: Permission, reply: "once" | "always" | "reject") {
    await this.api("POST", `/permission/${id}/reply`, { reply });
  }

  async reload() {
    await this.api("POST", "/global/dispose");
    await this.commands();
  }

  protected async quit() {
    // `serve` runs no plugin's `dispose` on a signal.
    await this.api("POST", "/global/dispose");
  }

  protected launchTerms(password: string) {
    const env = { ...environment(this.world, this.options), OPENCODE_SERVER_PASSWORD: password };
    return { program: this.options.program ?? binary(), env, events: "/global/event" };
  }

  protected onEvent({ payload }) {
    if (payload?.type === "tui.toast.show") this.toasted.push(payload.properties.message);
  }
}

interface WireMessage {
  info: Pick<Entry, "id" | "role" | "agent"> & {
    modelID?: string;
    model?: { modelID: string };
    error?: { name: string };
  };
  parts: (
    | { type: "text"; text: string; synthetic?: boolean; ignored?: boolean }
    | { type: "tool"; tool: string; state: { status: string; output?: string; error?: string } }
  )[];
}

function toEntry({ info, parts }: WireMessage): Entry {
  const textWithout = (flag: "synthetic" | "ignored") =>
    parts.flatMap((part) => (part.type === "text" && !part[flag] ? part.text : [])).join("\n");
  return {
    id: info.id,
    role: info.role,
    agent: info.agent,
    model: info.modelID ?? info.model?.modelID ?? "",
    shown: textWithout("synthetic"),
    sent: textWithout("ignored"),
    tools: parts
      .filter((part) => part.type === "tool")
      .map(({ tool, state: { status, output, error } }) => ({
        name: tool,
        state: status === "completed" || status === "error" ? status : "running",
        output: output ?? error ?? "",
      })),
    error: info.error?.name,
  };
}
