/** What a service's office hands to its successor when the plugin is loaded again. */
import { errorText } from "../storage/errors.js";
import type { Office } from "./office.js";

export function remember(office: Office): void {
  const { service } = office.host;
  if (!service) return;
  const own = office.seats().find(({ terminal }) => !terminal);
  const watched = office.seats().flatMap((seat) => (seat.terminal ? [seat.focus, ...seat.behind] : []));
  const open = office.allSessions().filter((session) => session.endpoint.mailbox);
  service.seat = own ? { desk: own.deskId, focus: own.focus?.info.id } : null;
  service.headless = open
    .filter((session) => !watched.includes(session) && !service.abandoned.has(session.info.id))
    .map(({ info }) => info.id);
  service.turns = new Map(open.map((session) => [session.info.id, session.turnSoFar]));
}

/** Terminals come back by themselves. Nothing else would bring back a headless session. Never rejects. */
export async function resume(office: Office): Promise<void> {
  const { host } = office;
  const { seat, headless = [] } = host.service ?? {};
  for (const id of headless) {
    try {
      if (await host.describe(id)) await (id === seat?.focus ? office.attend(id) : office.session(id));
    } catch (error) {
      host.report(`a session cannot rejoin the mesh: ${errorText(error)}`);
    }
  }
}
