import type { Hooks, PluginInput, ToolDefinition } from "@opencode-ai/plugin";
import { tool } from "@opencode-ai/plugin/tool";
import { atMost, pause } from "../../mesh/ports.js";
import type { Session } from "../../mesh/session.js";
import { toolsOf } from "../../tools/catalog.js";
import { COMMANDS, runCommand } from "../../tools/commands.js";
import { stateDigest } from "../../tools/state-tool.js";
import { Lodger } from "../lodger.js";
import { OPENING_LINE } from "../tui/protocol.js";
import { type Client, dataOf, infoOf, readSession, toast } from "./api.js";
import { announcement, beacon } from "./beacon.js";
import { type EventSink, follow } from "./events.js";
import { Family } from "./family.js";
import { configOf, toolContextOf } from "./tool-context.js";
import { HostTranscript, isOurs, postKeyOf, type UserMessage } from "./transcript.js";

/** How long a prompt waits, so that mail which is here goes into its first request. */
const PROMPT_WAIT_MS = 1000;
/** An undo first ends the turn, so the end of a turn is no time to write. */
const UNDO_WAIT_MS = 1000;
const CLOSE_WAIT_MS = 4000;

/** Directories that a copy of this plugin already serves. Two copies of the module share nothing else. */
const SERVED = Symbol.for("opencode-peermesh.served");
const shared = globalThis as { [SERVED]?: Set<string> };

class Bridge {
  readonly lodger: Lodger;
  private readonly transcripts = new Map<string, HostTranscript>();
  private readonly running = new Set<string>();
  private readonly family = new Family((id) => this.lodger.current?.find(id)?.turn.isPeers ?? false);
  /** Command results that wait for a turn to end: one stored during a turn would cost a model call. */
  private readonly results = new Map<string, string[]>();
  /** The commands that we added. A user's own command of the same name stays theirs. */
  private readonly ownCommands = new Set<string>();
  /** The host's own object, which other plugins may still add to. */
  private config: object = {};

  constructor(
    private readonly client: Client,
    private readonly directory: string,
    options: unknown,
  ) {
    const report = (message: string): void => {
      client.app.log({ body: { service: "peermesh", level: "warn", message: `peermesh: ${message}` } }).catch(() => {});
      toast(client, message, "warning");
    };
    const describe = async (id: string) => {
      const session = await readSession(client, id);
      return session && infoOf(session);
    };
    this.lodger = new Lodger({ directory, describe, transcript: (id) => this.transcript(id), report }, options);
  }

  hooks(): Hooks {
    const { lodger } = this;
    return {
      tool: this.tools(),
      config: async (config) => {
        this.config = config;
        config.command ??= {};
        for (const { name, description, freeText } of COMMANDS) {
          if (config.command[name]) continue;
          if (!freeText) config.command[name] = { description, template: "" };
          this.ownCommands.add(name);
        }
      },
      event: ({ event }) => lodger.guard("an event cannot be followed", () => follow(event, this.sink())),
      "chat.message": ({ sessionID }, { message, parts: [first] }) => {
        const opensForMail = first?.type === "text" && first.text === OPENING_LINE;
        if (opensForMail) first.synthetic = true;
        return this.onMessage(sessionID, message, opensForMail ? "peer" : "person");
      },
      "experimental.chat.messages.transform": async (_, { messages }) => {
        const keys = messages.flatMap(({ info, parts }) => (parts.length >= 2 && postKeyOf(info.id)) || []);
        lodger.current?.find(messages[0]?.info.sessionID ?? "")?.requested(keys);
      },
      "experimental.session.compacting": ({ sessionID }, { context }) =>
        lodger.guard("the project's state cannot be summed up", async () => {
          const digest = lodger.options.toolsets.includes("state") && (await stateDigest(this.directory, sessionID));
          if (digest) context.push(digest);
        }),
      "command.execute.before": (input) => this.onCommand(input.command, input.arguments, input.sessionID),
    };
  }

  private transcript(sessionId: string): HostTranscript {
    const known = this.transcripts.get(sessionId) ?? new HostTranscript(this.client, sessionId);
    this.transcripts.set(sessionId, known);
    return known;
  }

  private async session(sessionId: string): Promise<Session> {
    const session = await (await this.lodger.office()).session(sessionId);
    if (this.running.has(sessionId)) session.turn.started();
    return session;
  }

  private tools(): Record<string, ToolDefinition> {
    const definitions = toolsOf(this.lodger.options.toolsets).map(
      ({ name, description, args, call }): [string, ToolDefinition] => [
        name,
        tool({
          description,
          args,
          execute: (given, context) =>
            call(
              given,
              toolContextOf(context, {
                directory: this.directory,
                member: async () => (await this.session(context.sessionID)).member,
                config: async () => configOf(this.config),
              }),
            ),
        }),
      ],
    );
    return Object.fromEntries(definitions);
  }

  private sink(): EventSink {
    return {
      office: this.lodger.current,
      running: this.running,
      family: this.family,
      onIdle: (sessionId) => {
        this.family.finished(sessionId);
        if (this.results.has(sessionId)) void pause(UNDO_WAIT_MS).then(() => this.showResults(sessionId));
      },
      onSeek: () => void this.lodger.guard("a terminal cannot connect", () => this.announce()),
      onUserMessage: (sessionId, message) => this.transcript(sessionId).observe(message),
      onPermission: (id, permissionID) => {
        const { peerPermissions } = this.lodger.options;
        if (peerPermissions === "ask" || !this.family.worksForPeer(id)) return false;
        const body = { response: peerPermissions === "allow" ? "once" : "reject" } as const;
        const reply = () =>
          dataOf(this.client.postSessionIdPermissionsPermissionId({ path: { id, permissionID }, body }));
        void this.lodger.guard("a permission prompt cannot be answered", reply);
        return true;
      },
    };
  }

  private async announce(): Promise<void> {
    const address = await this.lodger.address(() => [...this.ownCommands]);
    if (address) await dataOf(this.client.tui.publish({ body: beacon(announcement(address)) }));
  }

  private async onMessage(sessionId: string, message: UserMessage, cause: "person" | "peer"): Promise<void> {
    const transcript = this.transcript(sessionId);
    if (isOurs(message.id)) return transcript.amend(message);
    transcript.observe(message);
    this.lodger.current?.find(sessionId)?.prompted(cause);
    const attend = async (): Promise<void> => {
      const office = await this.lodger.office();
      // A child session's prompt comes from its parent. It joins the mesh when it first uses one of our tools.
      const known = office.find(sessionId);
      const parent = known ? known.info.parent : (await readSession(this.client, sessionId))?.parentID;
      if (parent) this.family.delegated(sessionId, parent);
      if (parent && !known) return;
      const session = await office.attend(sessionId, (found) => found.prompted(cause));
      if (this.running.has(sessionId)) session.turn.started();
      await office.arrivalAt(session, AbortSignal.timeout(PROMPT_WAIT_MS));
      await session.kick();
    };
    await atMost(PROMPT_WAIT_MS, this.lodger.guard("this session cannot join the mesh", attend));
  }

  private async onCommand(name: string, words: string, sessionId: string): Promise<void> {
    const command = COMMANDS.find((known) => known.name === name);
    if (!command || command.freeText || !this.ownCommands.has(name)) return;
    const text = await runCommand(command, words, async () => {
      const office = await this.lodger.office();
      const session = await office.attend(sessionId).catch(() => office.session(sessionId));
      return { seat: office.seatFor(session), me: session.member, problems: this.lodger.problems };
    });
    this.results.set(sessionId, [...(this.results.get(sessionId) ?? []), text]);
    if (this.running.has(sessionId)) toast(this.client, text, "info");
    else await this.showResults(sessionId);
    // The only way to keep the host from calling the model.
    throw new Error(`peermesh has handled /${name}`);
  }

  private async showResults(sessionId: string): Promise<void> {
    if (this.running.has(sessionId)) return;
    const texts = this.results.get(sessionId) ?? [];
    this.results.delete(sessionId);
    await this.lodger.guard("a command's result cannot be shown", async () => {
      for (const text of texts) if (!(await this.transcript(sessionId).show(text))) toast(this.client, text, "info");
    });
  }
}

export async function server({ client, directory }: PluginInput, options?: unknown): Promise<Hooks> {
  shared[SERVED] ??= new Set();
  const served = shared[SERVED];
  if (served.has(directory)) return {};
  served.add(directory);
  const bridge = new Bridge(client, directory, options);
  return {
    ...bridge.hooks(),
    dispose: async () => {
      served.delete(directory);
      await atMost(CLOSE_WAIT_MS, bridge.lodger.close());
    },
  };
}
