import { PullConsumer } from "../../delivery/pull-consumer.js";
import { type ExternalAgent, type ExternalPeer, openExternalPeer } from "../../mesh/external-peer.js";
import { tellIdle } from "../../mesh/idle-notice.js";
import type { Options } from "../../mesh/options.js";
import type { LocalPeer } from "../../mesh/peer.js";
import { NameTakenError } from "../../registry/name-holder.js";
import { defaultName } from "../../registry/names.js";
import { Registry } from "../../registry/registry.js";
import { Paths } from "../../storage/paths.js";
import type { Link } from "../../transport/link.js";
import { digest, mailboxId } from "../../util/ids.js";
import { agentPid } from "./agent-process.js";
import { hookCall, OFFER, WRITTEN } from "./hook/protocol.js";
import { Turns } from "./hook/turns.js";

const MAX_NAMESAKES = 64;

interface Terms {
  options: Options;
  directory: string;
  /** The kind of agent, as its MCP client calls itself. */
  client: string;
  report(problem: string): void;
}

/** The agent behind an MCP connection, as a peer. */
export interface McpPeer {
  localPeer: LocalPeer;
  consumer: PullConsumer;
  /** The agent asks for mail. Without hooks, that is the only sign that it is done with the last. */
  asks(): void;
  close(): Promise<void>;
}

/** The names for this kind of agent here. First come those that this very agent had before it restarted its server. */
async function defaultNames({ options, directory, client, report }: Terms, pid: number): Promise<string[]> {
  const names = Array.from({ length: MAX_NAMESAKES }, (_, n) =>
    defaultName(directory, digest(4, "mcp", directory, client, `${n}`)),
  );
  const registry = new Registry(new Paths(options.storageDir).registry, report);
  const entries = await Promise.all(names.map((name) => registry.read(mailboxId("client", name.toLowerCase()))));
  return [...new Set([...names.filter((_, n) => entries[n]?.agentPid === pid), ...names])];
}

/** `isRejoining` says that this very agent had the mailbox last. */
async function openUnderFreeName(
  terms: Terms,
  pid: number,
  agent: Omit<ExternalAgent, "defaultName">,
): Promise<ExternalPeer & { isRejoining: boolean }> {
  const { name, storageDir } = terms.options;
  const registry = new Registry(new Paths(storageDir).registry, terms.report);
  for (const defaultName of name ? [name] : await defaultNames(terms, pid)) {
    try {
      const earlier = await registry.read(mailboxId("client", defaultName.toLowerCase()));
      const guest = await openExternalPeer({ ...terms, agent: { ...agent, defaultName } });
      return { ...guest, isRejoining: earlier?.agentPid === pid };
    } catch (error) {
      if (name || !(error instanceof NameTakenError)) throw error;
    }
  }
  throw new Error(`${MAX_NAMESAKES} agents of this kind already run in ${terms.directory}. Give this one a --name.`);
}

export async function joinAsAgent(terms: Terms): Promise<McpPeer> {
  const pid = await agentPid();
  let turns: Turns | undefined;
  const { localPeer, handle, close, isRejoining } = await openUnderFreeName(terms, pid, {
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
  turns = new Turns(consumer, terms.options.maxHops, isRejoining, (state) => {
    void handle.publish();
    if (state === "idle") turnEnded();
  });
  return {
    localPeer,
    consumer,
    asks: () => (turns.areKnown ? undefined : turnEnded()),
    close: () => consumer.recorded().then(close),
  };
}
