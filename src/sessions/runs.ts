/** What one run of the plugin in a directory leaves for the next. */
import { DropFolder } from "../transport/drop-folder.js";
import { errorText } from "../util/errors.js";
import type { Frontend } from "./frontend.js";
import type { Session, SessionContext } from "./session.js";

interface Manager extends SessionContext {
  readonly frontends: Frontend[];
  readonly resumed: Promise<void>;
  allSessions(): Session[];
  session(sessionId: string): Promise<Session>;
  attend(sessionId: string): Promise<Session>;
  markDeleted(sessionId: string): Promise<void>;
}

/** Keeps a service's sessions for the next load of the plugin. */
export function rememberSessions(manager: Manager): void {
  const { host, frontends } = manager;
  const { service } = host;
  if (!service) return;
  const own = frontends.find(({ terminal }) => !terminal);
  const watched = frontends.flatMap((frontend) => (frontend.terminal ? [frontend.focus, ...frontend.behind] : []));
  const open = manager.allSessions().filter((session) => session.handle.mailbox);
  service.seat = own ? { desk: own.nameMailboxId, focus: own.focus?.info.id } : null;
  service.headless = open
    .filter((session) => !watched.includes(session) && !service.abandoned.has(session.info.id))
    .map(({ info }) => info.id);
  service.turns = new Map(open.map((session) => [session.info.id, session.turnSoFar]));
}

/** Terminals come back by themselves. Nothing else would bring back a headless session. Never rejects. */
export async function resumeSessions(manager: Manager): Promise<void> {
  const { host } = manager;
  const { seat: frontend, headless = [] } = host.service ?? {};
  for (const id of headless) {
    try {
      if (await host.describe(id)) await (id === frontend?.focus ? manager.attend(id) : manager.session(id));
    } catch (error) {
      host.report(`a session cannot rejoin the mesh: ${errorText(error)}`);
    }
  }
}

/** Sessions may have been deleted while no plugin ran, and a name mailbox may have been cut off in mid-delivery. */
export async function finishEarlierRun(manager: Manager): Promise<void> {
  await manager.resumed;
  const { node, host } = manager;
  const begun = new Set(
    manager.frontends.flatMap((frontend) =>
      frontend.mailboxes.flatMap(({ state }) => [...state.ready.keys()].map(({ reader }) => reader)),
    ),
  );
  for (const { entry, live } of await node.scan()) {
    if (live || entry.deleted || !entry.session || entry.directory !== host.directory) continue;
    const dropped = await new DropFolder(node.paths.mailbox(entry.id).drop, node.ports.disk).countMail();
    if (dropped + entry.queued + entry.held === 0 && !begun.has(entry.id)) continue;
    const info = await host.describe(entry.session.id);
    if (!info) await manager.markDeleted(entry.session.id);
    else if (begun.has(entry.id) && !info.archived) await manager.session(entry.session.id);
  }
}
