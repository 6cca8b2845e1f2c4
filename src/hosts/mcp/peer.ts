/** One agent behind an MCP connection, as a peer. */
import type { ToolHooks } from "../../api/tool-hooks.js";
import { PullConsumer } from "../../delivery/pull-consumer.js";
import { mailboxId } from "../../mailbox/id.js";
import {
  type ExternalAgent,
  type ExternalPeer,
  type ExternalPeerSetup,
  openExternalPeer,
} from "../../mesh/external-peer.js";
import { tellIdle } from "../../mesh/idle-notice.js";
import { endPause, PauseWatch } from "../../mesh/pause.js";
import type { Entry } from "../../registry/entry.js";
import { NameTakenError } from "../../registry/name-holder.js";
import { defaultName } from "../../registry/names.js";
import { Registry } from "../../registry/registry.js";
import { Paths } from "../../storage/paths.js";
import { errorText } from "../../util/errors.js";
import { digest } from "../../util/text.js";
import { answerEarlierHooks } from "./hook/earlier-hook.js";
import { checkEdit } from "./hook/edits.js";
import { type Cli, identifyCli } from "./hook/event.js";
import { type HookTarget, nameOurTool } from "./hook/output.js";
import { PeerHooks } from "./hook/peer-hooks.js";
import { Turns } from "./hook/turns.js";

const MAX_AGENTS = 64;

export interface JoinRequest extends Pick<ExternalPeerSetup, "options" | "directory" | "report"> {
  /** The kind of agent, as its MCP client calls itself. It is "" until the client has said so. */
  client(): string;
  /** The agent's process. */
  pid: number;
  /** The CLI's own id of the session, if it is known yet. */
  session?: string;
  tools: ToolHooks;
}

export interface McpPeer extends Pick<ExternalPeer, "localPeer" | "node" | "close"> {
  hooks: HookTarget;
  /** Absent if the mail is another server's to give. */
  mail?: {
    consumer: PullConsumer;
    /** Call it when the agent asks for mail. Without hooks, that is the only sign that its turn has ended. */
    onRead(): void;
    isSubagentCall(toolUseId: string | undefined): boolean;
  };
  /** Records which session the peer stands for. */
  pin(session: string | undefined): Promise<void>;
}

export function openRegistry({ options, report }: JoinRequest): Registry {
  return new Registry(new Paths(options.storageDir).registry, report);
}

export function readEntry(request: JoinRequest, name: string): Promise<Entry | undefined> {
  return openRegistry(request).read(mailboxId("client", name.toLowerCase()));
}

/** The default names for this kind of agent in this folder, each with what its last user left in the registry. */
export function listDefaultNames(request: JoinRequest): Promise<{ name: string; entry?: Entry }[]> {
  const { directory, client } = request;
  const names = Array.from({ length: MAX_AGENTS }, (_, n) =>
    defaultName(directory, digest(4, "mcp", directory, client(), `${n}`)),
  );
  return Promise.all(names.map(async (name) => ({ name, entry: await readEntry(request, name) })));
}

/** Those that this session used before come first, then those of this process. */
async function rankNames(request: JoinRequest): Promise<string[]> {
  const rank = (entry?: Entry): number =>
    request.session && entry?.agent?.session === request.session ? 0 : entry?.agentPid === request.pid ? 1 : 2;
  return (await listDefaultNames(request)).sort((a, b) => rank(a.entry) - rank(b.entry)).map(({ name }) => name);
}

/** `isRejoining` is true if the same agent process had the mailbox last. */
async function openUnderFreeName(
  request: JoinRequest,
  agent: Omit<ExternalAgent, "defaultName">,
): Promise<ExternalPeer & { isRejoining: boolean }> {
  const { name } = request.options;
  for (const defaultName of name ? [name] : await rankNames(request)) {
    try {
      const earlier = await readEntry(request, defaultName);
      const peer = await openExternalPeer({ ...request, agent: { ...agent, defaultName } });
      return { ...peer, isRejoining: earlier?.agentPid === request.pid };
    } catch (error) {
      if (name || !(error instanceof NameTakenError)) throw error;
    }
  }
  throw new Error(`${MAX_AGENTS} agents of this kind already run in ${request.directory}. Give this one a --name.`);
}

export async function joinAsAgent(request: JoinRequest): Promise<McpPeer> {
  const { pid, report } = request;
  const getCli = (): Cli | undefined => identifyCli(request.client());
  let { session } = request;
  let parts: { turns: Turns; hooks: PeerHooks; pause: PauseWatch } | undefined;
  const { localPeer, handle, node, project, close, isRejoining } = await openUnderFreeName(request, {
    profile: () => ({
      state: parts?.hooks.status.prompt ? "needs user" : (parts?.turns.state ?? "idle"),
      status: { ...parts?.hooks.status, pausedAt: parts?.pause.since },
      agentPid: pid,
      agent: { cli: getCli(), session },
    }),
    hasRemoteMail: () => parts?.turns.hasRemoteMail ?? false,
    calls: answerEarlierHooks(pid, getCli, () => parts?.turns),
  });
  const { mailbox } = handle;
  if (!mailbox) throw new Error(`the mailbox of "${localPeer.name}" closed as it was opened. Start the server again.`);
  const consumer = new PullConsumer(mailbox, (text) => nameOurTool(text, getCli()));
  const publish = (): void => void handle.publish();
  const turnEnded = (): void => tellIdle(localPeer, mailbox, () => true);
  const onPause = (): void => {
    publish();
    consumer.changed();
  };
  const pause = new PauseWatch(node.paths, project, onPause, report, () => handle.mailbox !== undefined);
  const onChange = (state: string): void => {
    publish();
    if (state === "idle") turnEnded();
  };
  const resumeProject = (): Promise<void> =>
    endPause(node.paths, project).then(
      () => pause.refresh(),
      (error: unknown) => report(`the stopped project cannot be resumed: ${errorText(error)}`),
    );
  const turns = new Turns({ consumer, maxTurns: request.options.maxHops, pause, onChange }, isRejoining);
  const { id } = localPeer;
  const hooks = new PeerHooks({ id, agentPid: pid, turns, tools: request.tools, publish, resumeProject, report });
  parts = { turns, hooks, pause };
  return {
    localPeer,
    node,
    hooks,
    mail: {
      consumer,
      onRead: () => (turns.areKnown ? undefined : turnEnded()),
      isSubagentCall: (toolUseId) => hooks.subagents.mayHaveMade(toolUseId),
    },
    pin(sessionId) {
      session = sessionId;
      return handle.publish();
    },
    close() {
      hooks.close();
      pause.unwatch();
      return consumer.recorded().then(close);
    },
  };
}

/** Codex may start another server for a subagent. That one acts under the name of the agent, and reads no mail. */
export async function joinAsSubagent(request: JoinRequest, agent: Entry): Promise<McpPeer> {
  const { name, agentPid, trust = [] } = agent;
  const { localPeer, node, close } = await openExternalPeer({
    ...request,
    options: { ...request.options, name },
    passing: true,
    // What the agent has read is not known here, so any mail that it could have had counts.
    agent: { defaultName: name, profile: () => ({ state: "idle", agentPid }), hasRemoteMail: () => trust.length > 0 },
  });
  const hooks: HookTarget = { answer: async (call) => ({ text: await checkEdit(request.tools, agent.id, call) }) };
  return { localPeer, node, close, hooks, pin: async () => {} };
}
