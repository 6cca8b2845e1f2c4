import type { Hooks, PluginInput } from "@opencode-ai/plugin";
import { z } from "zod";
import type { Command } from "../../../api/command.js";
import type { Feature } from "../../../api/feature.js";
import { formatOffNotice } from "../../../api/opencode-version.js";
import { pause } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { getProcessSlot } from "../../../util/process-slot.js";
import { isOurs, parseMailKey } from "../message-ids.js";
import { PluginRuntime } from "../runtime.js";
import { StockTools } from "../stock-tools.js";
import { OPENING_LINE } from "../tui/protocol.js";
import { createBeacon, formatAnnouncement } from "./beacon.js";
import { createChildSessions } from "./child-sessions.js";
import { addCommands } from "./config.js";
import { createConversations } from "./conversations.js";
import { showInEditor } from "./editor.js";
import { type EventSink, handleEvent } from "./events.js";
import { createStatusPort } from "./status-port.js";
import { adaptTools } from "./tools.js";
import { type Client, completeRequest, HostTranscript, readSession, toSessionInfo, unwrap } from "./transcript.js";

/** An undo first ends the turn, so the end of a turn is no time to write. */
const UNDO_WAIT_MS = 1000;

/** Directories that a copy of this plugin already serves. Two copies of the module share nothing else. */
const served = getProcessSlot("served", () => new Set<string>());
/** `opencode acp` makes two instances of one directory, each with its own client. They share one peer. */
const plugins = new Map<string, SharedPlugin>();

function toast(client: Client, message: string, variant: "info" | "warning"): void {
  client.tui
    .showToast({ body: { title: "peermesh", message, variant } })
    .catch(ignore("there is nowhere else to show it"));
}

/** Tells the user of a fault, on screen and in the log. */
function warn(client: Client, message: string): void {
  client.app
    .log({ body: { service: "peermesh", level: "warn", message: `peermesh: ${message}` } })
    .catch(ignore("there is nowhere else to log it"));
  toast(client, message, "warning");
}

/** Empty if the host does not say. This route belongs to no directory, so it answers while plugins still load. */
async function readVersion(client: Client): Promise<string> {
  // The SDK has no method for the route, and lets any method's URL be replaced.
  const request: object = { url: "/global/health" };
  try {
    return z.object({ version: z.string() }).parse(await unwrap(client.path.get(request))).version;
  } catch {
    // Every release that is known to be too old does answer.
    return "";
  }
}

class SharedPlugin {
  /** One for each instance that uses this plugin. */
  readonly clients = new Set<Client>();
  /** Inherits from the newest instance's client: one that was made before the host listened cannot reach its sessions. */
  private readonly client: Client;
  readonly runtime: PluginRuntime;
  started: Promise<void> | undefined;
  private readonly transcripts = new Map<string, HostTranscript>();
  /** Command results that wait for a turn to end: one stored during a turn would cost a model call. */
  private readonly results = new Map<string, string[]>();
  private readonly overflows = new Map<string, string>();
  private readonly deleted = new Set<string>();
  /** The commands that we added. A user's own command of the same name stays theirs. */
  private readonly ownCommands = new Map<string, Command>();
  /** The host's own object, which other plugins may still add to. */
  private config: object = {};

  constructor(first: Client, directory: string, options: unknown) {
    const client: Client = Object.create(first);
    this.client = client;
    const describe = async (id: string) => {
      const session = await readSession(client, id);
      return session && toSessionInfo(session);
    };
    this.runtime = new PluginRuntime(
      {
        directory,
        describe,
        transcript: (id) => this.transcript(id),
        report: (message) => warn(client, message),
        children: createChildSessions(client, directory),
        conversations: createConversations(
          client,
          (id) => this.transcript(id).currentChoice(),
          (id, text) => this.tell(id, text),
        ),
      },
      createStatusPort(client),
      options,
    );
  }

  attach(client: Client): void {
    this.clients.add(client);
    Object.setPrototypeOf(this.client, client);
  }

  hooks(): Hooks {
    const { runtime } = this;
    const { features } = runtime;
    const stockTools = new StockTools(features.hooks, features.directory);
    const sink = this.createSink();
    return {
      tool: adaptTools(runtime, () => this.config),
      "tool.execute.before": ({ tool, sessionID, callID }, { args }) => {
        runtime.prompts.toolStarting(sessionID, callID, tool);
        return stockTools.before({ tool, sessionId: sessionID, callId: callID, args });
      },
      "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
        const notes = await stockTools.after({ tool, sessionId: sessionID, callId: callID, args }, result?.metadata);
        if (notes && typeof result?.output === "string") result.output += `\n\n${notes}`;
      },
      "shell.env": async ({ sessionID }, { env }) => {
        if (sessionID) Object.assign(env, features.hooks.shellEnv(sessionID));
      },
      config: async (config) => {
        this.config = config;
        for (const command of addCommands(config, features.commands)) this.ownCommands.set(command.name, command);
      },
      event: ({ event }) => runtime.features.guard("an event cannot be followed", () => handleEvent(event, sink)),
      "chat.message": async ({ sessionID }, { message, parts }) => {
        const [first] = parts;
        if (parseMailKey(message.id) && first?.type === "text" && !runtime.find(sessionID)?.info.parent)
          showInEditor(sessionID, "user", first.text);
        const transcript = this.transcript(sessionID);
        if (isOurs(message.id)) return transcript.amend(message);
        const opensForMail = first?.type === "text" && first.text === OPENING_LINE;
        if (opensForMail) first.synthetic = true;
        transcript.observe(message);
        await runtime.prompted(sessionID, opensForMail ? "peer" : "person");
      },
      "experimental.chat.messages.transform": async (_, { messages }) => {
        const sessionId = messages[0]?.info.sessionID ?? "";
        await runtime.checkRequest(sessionId);
        completeRequest(runtime.find(sessionId), messages);
      },
      "experimental.session.compacting": ({ sessionID }, { context }) =>
        runtime.compacting(sessionID, (digest) => context.push(digest)),
      "command.execute.before": (input) => this.onCommand(input.command, input.arguments, input.sessionID),
    };
  }

  private transcript(sessionId: string): HostTranscript {
    const known = this.transcripts.get(sessionId) ?? new HostTranscript(this.client, sessionId);
    this.transcripts.set(sessionId, known);
    return known;
  }

  private createSink(): EventSink {
    return {
      runtime: this.runtime,
      overflows: this.overflows,
      deleted: this.deleted,
      onIdle: (sessionId) => {
        if (this.results.has(sessionId)) void pause(UNDO_WAIT_MS).then(() => this.showResults(sessionId));
      },
      onSeek: () => void this.runtime.features.guard("a terminal cannot connect", () => this.announce()),
      transcript: (sessionId) => this.transcript(sessionId),
      reply: (id, permissionID, response) =>
        unwrap(this.client.postSessionIdPermissionsPermissionId({ path: { id, permissionID }, body: { response } })),
    };
  }

  private async announce(): Promise<void> {
    const address = await this.runtime.address(() => [...this.ownCommands.keys()]);
    if (address) await unwrap(this.client.tui.publish({ body: createBeacon(formatAnnouncement(address)) }));
  }

  private async onCommand(name: string, words: string, sessionId: string): Promise<void> {
    const command = this.ownCommands.get(name);
    if (!command || command.freeText === "terminal") return;
    const { text } = await this.runtime.runCommand(command, words, sessionId);
    if (text) await this.tell(sessionId, text);
    showInEditor(sessionId, "agent", "(Ignore the error that follows: it keeps OpenCode from calling the model.)");
    // The only way to keep the host from calling the model.
    throw new Error(`peermesh has handled /${name}`);
  }

  private async tell(sessionId: string, text: string): Promise<void> {
    showInEditor(sessionId, "agent", text);
    this.results.set(sessionId, [...(this.results.get(sessionId) ?? []), text]);
    if (this.runtime.running.has(sessionId)) toast(this.client, text, "info");
    else await this.showResults(sessionId);
  }

  private async showResults(sessionId: string): Promise<void> {
    if (this.runtime.running.has(sessionId)) return;
    const texts = this.results.get(sessionId) ?? [];
    this.results.delete(sessionId);
    await this.runtime.features.guard("a command's result cannot be shown", async () => {
      for (const text of texts) if (!(await this.transcript(sessionId).show(text))) toast(this.client, text, "info");
    });
  }
}

/** The only hook on a release that is too old. A toast at start would come before any screen. */
function stayOff(client: Client, notice: string): Hooks {
  warn(client, notice);
  const told = new Set<string>();
  return {
    "chat.message": async ({ sessionID }) => {
      if (told.has(sessionID)) return;
      told.add(sessionID);
      toast(client, notice, "warning");
      showInEditor(sessionID, "agent", notice);
    },
  };
}

export async function startServer(
  features: readonly Feature[],
  { client, directory }: PluginInput,
  options?: unknown,
): Promise<Hooks> {
  const notice = formatOffNotice(await readVersion(client));
  if (notice) return stayOff(client, notice);
  const known = plugins.get(directory);
  // The plugin is listed twice: this copy has served this instance, or another copy serves the directory.
  if (known ? known.clients.has(client) : served.has(directory)) return {};
  const plugin = known ?? new SharedPlugin(client, directory, options);
  plugin.attach(client);
  plugins.set(directory, plugin);
  served.add(directory);
  plugin.started ??= plugin.runtime.start(features);
  await plugin.started;
  return {
    ...plugin.hooks(),
    dispose: async () => {
      plugin.clients.delete(client);
      if (plugin.clients.size > 0) return;
      plugins.delete(directory);
      served.delete(directory);
      await plugin.runtime.close();
    },
  };
}
