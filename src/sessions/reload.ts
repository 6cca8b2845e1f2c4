/** What a service's office hands to its successor when the plugin is loaded again. */
import { errorText } from "../util/errors.js";
import type { SessionManager } from "./manager.js";

export function remember(manager: SessionManager): void {
  const { service } = manager.host;
  if (!service) return;
  const own = manager.frontends().find(({ terminal }) => !terminal);
  const watched = manager
    .frontends()
    .flatMap((frontend) => (frontend.terminal ? [frontend.focus, ...frontend.behind] : []));
  const open = manager.allSessions().filter((session) => session.handle.mailbox);
  service.seat = own ? { desk: own.nameMailboxId, focus: own.focus?.info.id } : null;
  service.headless = open
    .filter((session) => !watched.includes(session) && !service.abandoned.has(session.info.id))
    .map(({ info }) => info.id);
  service.turns = new Map(open.map((session) => [session.info.id, session.turnSoFar]));
}

/** Terminals come back by themselves. Nothing else would bring back a headless session. Never rejects. */
export async function resume(manager: SessionManager): Promise<void> {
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
