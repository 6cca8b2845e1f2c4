import { PullConsumer } from "../../delivery/pull-consumer.js";
import { mailboxId } from "../../mailbox/id.js";
import {
  type ExternalAgent,
  type ExternalPeer,
  type ExternalPeerSetup,
  openExternalPeer,
} from "../../mesh/external-peer.js";
import { tellIdle } from "../../mesh/idle-notice.js";
import { NameTakenError } from "../../registry/name-holder.js";
import { defaultName } from "../../registry/names.js";
import { Registry } from "../../registry/registry.js";
import { Paths } from "../../storage/paths.js";
import type { Link } from "../../transport/link.js";
import { digest } from "../../util/text.js";
import { findAgentPid } from "./agent-process.js";
import { hookCall, OFFER, WRITTEN } from "./hook/protocol.js";
import { Turns } from "./hook/turns.js";

const MAX_AGENTS = 64;

interface JoinRequest extends Pick<ExternalPeerSetup, "options" | "directory" | "report"> {
  /** The kind of agent, as its MCP client calls itself. */
  client: string;
}

/** The agent behind an MCP connection, as a peer. */
export type McpPeer = Awaited<ReturnType<typeof joinAsAgent>>;

/** The default names for this kind of agent in this folder. Those that this process used before come first. */
async function listNames({ directory, client }: JoinRequest, pid: number, registry: Registry): Promise<string[]> {
  const names = Array.from({ length: MAX_AGENTS }, (_, n) =>
    defaultName(directory, digest(4, "mcp", directory, client, `${n}`)),
  );
  const entries = await Promise.all(names.map((name) => registry.read(mailboxId("client", name.toLowerCase()))));
  return [...new Set([...names.filter((_, n) => entries[n]?.agentPid === pid), ...names])];
}

/** `isRejoining` is true if the same agent process had the mailbox last. */
async function openUnderFreeName(
  request: JoinRequest,
  pid: number,
  agent: Omit<ExternalAgent, "defaultName">,
): Promise<ExternalPeer & { isRejoining: boolean }> {
  const { name, storageDir } = request.options;
  const registry = new Registry(new Paths(storageDir).registry, request.report);
  for (const defaultName of name ? [name] : await listNames(request, pid, registry)) {
    try {
      const earlier = await registry.read(mailboxId("client", defaultName.toLowerCase()));
      const peer = await openExternalPeer({ ...request, agent: { ...agent, defaultName } });
      return { ...peer, isRejoining: earlier?.agentPid === pid };
    } catch (error) {
      if (name || !(error instanceof NameTakenError)) throw error;
    }
  }
  throw new Error(`${MAX_AGENTS} agents of this kind already run in ${request.directory}. Give this one a --name.`);
}

export async function joinAsAgent(request: JoinRequest) {
  const pid = await findAgentPid();
  let turns: Turns | undefined;
  const { localPeer, handle, close, isRejoining } = await openUnderFreeName(request, pid, {
    profile: () => ({ state: turns?.state ?? "idle", agentPid: pid }),
    hasRemoteMail: () => turns?.hasRemoteMail ?? false,
    calls: new Map<string, (args: unknown, link: Link) => Promise<unknown>>([
      [OFFER, async (args, link) => turns?.offer(hookCall.parse(args), link)],
      [WRITTEN, async (_, link) => turns?.written(link)],
    ]),
  });
  const { mailbox } = handle;
  if (!mailbox) throw new Error(`the mailbox of "${localPeer.name}" closed as it was opened. Start the server again.`);
  const consumer = new PullConsumer(mailbox);
  const turnEnded = (): void => tellIdle(localPeer, mailbox, () => true);
  turns = new Turns(consumer, request.options.maxHops, isRejoining, (state) => {
    void handle.publish();
    if (state === "idle") turnEnded();
  });
  return {
    localPeer,
    consumer,
    /** Call it when the agent asks for mail. Without hooks, that is the only sign that its turn has ended. */
    onRead: () => (turns.areKnown ? undefined : turnEnded()),
    close: () => consumer.recorded().then(close),
  };
}
