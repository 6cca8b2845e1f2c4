import { Consumer, toMessage } from "../delivery/consumer.js";
import { MailboxHandle, type MailboxRole, type Profile } from "../delivery/handle.js";
import type { Mailbox } from "../delivery/mailbox.js";
import type { Message } from "../delivery/outcome.js";
import { mailboxId } from "../mailbox/id.js";
import { HANDLER, reading } from "../mailbox/opening.js";
import { pickLimits } from "../mailbox/policy.js";
import { findProject } from "../project/project.js";
import { findNameHolder, NameTakenError } from "../registry/name-holder.js";
import { defaultName } from "../registry/names.js";
import { withLock } from "../storage/lock/lock.js";
import { LONGEST_TIMER_MS, systemClock, waitAtMost } from "../util/async.js";
import { ignore } from "../util/errors.js";
import { tellIdle } from "./idle-notice.js";
import { MeshNode } from "./node.js";
import type { Options } from "./options.js";
import { LocalPeer } from "./peer.js";

const HANDLER_WAIT_MS = 2000;

/** An agent that reads the mailbox in its own way, and hears of its sent mail that failed. */
export interface ExternalAgent extends Pick<MailboxRole, "calls"> {
  /** Its name if the options choose none. */
  defaultName: string;
  profile(): Pick<Profile, "state" | "status" | "agentPid" | "agent">;
  /** Whether it has had mail from another machine since a person's last prompt. */
  hasRemoteMail(): boolean;
}

export interface ExternalPeerSetup {
  options: Options;
  directory: string;
  report(problem: string): void;
  onMessage?(message: Message): unknown;
  /** Here for one command: it reads no mail, is not listed as online, and shares the name with whoever has it. */
  passing?: boolean;
  agent?: ExternalAgent;
}

/** A peer that is no session of a host. Its mailbox belongs to its name. */
export type ExternalPeer = Awaited<ReturnType<typeof openExternalPeer>>;

/** Returns a way to stop, which waits a while for the handler to finish. */
function attachHandler(
  mailbox: Mailbox,
  localPeer: LocalPeer,
  onMessage: (message: Message) => unknown,
): () => Promise<void> {
  const sources = [{ mailbox, givesNew: true }];
  let marked: Promise<void> | undefined;
  const reader = new Consumer(
    {
      id: HANDLER,
      sources: () => sources,
      async take(message) {
        marked ??= mailbox.commit(() => reading(true));
        await marked.catch((error: unknown) => {
          marked = undefined;
          throw error;
        });
        await onMessage(toMessage(message));
        return undefined;
      },
      took: () => tellIdle(localPeer, mailbox, () => true),
    },
    systemClock,
  );
  mailbox.subscribe(() => void reader.pump());
  void reader.pump();
  return async () => {
    let idle = false;
    const stopped = reader.stop().then(() => {
      idle = true;
    });
    await waitAtMost(HANDLER_WAIT_MS, stopped);
    if (idle && marked)
      await mailbox
        .commit(() => reading(false))
        .catch(ignore("at worst, the next open treats waiting mail as possibly delivered"));
  };
}

/** The process stays alive until `close`, which is safe to repeat. */
export async function openExternalPeer(setup: ExternalPeerSetup) {
  const { options, directory, report, onMessage, passing, agent } = setup;
  const [{ root: project }, { node, leave }] = await Promise.all([
    findProject(directory),
    MeshNode.join(options, report),
  ]);
  const name = options.name ?? agent?.defaultName ?? defaultName(directory, mailboxId("client", directory));
  const id = mailboxId("client", name.toLowerCase());
  const chosen = options.name !== undefined;
  const startedAt = Date.now();
  let detach: (() => Promise<void>) | undefined;
  // A one-command peer applies the limits and policy of the name's regular user.
  const earlier = passing ? await node.registry.read(id) : undefined;
  const owner = earlier?.limits && earlier;
  const limits = passing ? owner?.limits : pickLimits(options);
  const place = { directory: owner?.directory ?? directory, project: owner?.project ?? project };
  const inboundPolicy = owner?.policy ?? options.inboundPolicy;
  const handle = new MailboxHandle(
    {
      id,
      settings: {
        ...options,
        ...limits,
        ...(owner?.trust && { trust: owner.trust }),
        inboundPolicy,
        project: place.project,
        notices: agent !== undefined,
      },
      profile: () => ({
        kind: "client",
        name,
        chosen,
        ...place,
        state: "idle",
        startedAt,
        passing,
        limits,
        ...agent?.profile(),
      }),
      calls: agent?.calls,
      yields: passing === true,
      onOpen: (mailbox) =>
        mailbox.explain(
          passing ? "the recipient is offline" : onMessage ? undefined : "the recipient is not reading its mail",
        ),
      onClosing: async () => detach?.(),
    },
    node,
  );
  const localPeer = new LocalPeer(
    { name: () => name, project, own: () => handle, nameMailboxes: () => [], hasRemoteMail: agent?.hasRemoteMail },
    node,
    options,
  );
  const keepAlive = setInterval(() => {}, LONGEST_TIMER_MS);
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= localPeer
      .sendsPlaced()
      .then(() => handle.close())
      .finally(leave)
      .finally(() => clearInterval(keepAlive));
    return closing;
  };
  const takeName = async (): Promise<void> => {
    const holder = findNameHolder(name, await node.scan(), passing ? id : "");
    if (holder || !(passing || (await handle.claim()))) throw new NameTakenError(name, holder);
  };
  try {
    await (passing ? takeName() : withLock(node.paths.namesLock, takeName));
  } catch (error) {
    await close();
    throw error;
  }
  const { mailbox } = handle;
  // The caller gets its peer before the handler, which may well use it, gets waiting mail.
  if (mailbox && onMessage) {
    setImmediate(() => {
      if (!closing) detach = attachHandler(mailbox, localPeer, onMessage);
    });
  }
  return { localPeer, handle, node, project, close };
}
