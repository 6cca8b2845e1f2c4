import { covers } from "../../project/path-patterns.js";
import { toOneLine } from "../../util/text.js";
import { filterLive, type Reservation, readReservations, type Viewer } from "./store.js";

export interface Clash {
  path: string;
  reservation: Reservation;
  /** False if the reservation is in another worktree. Then it only causes a warning. */
  isBlocking: boolean;
}

/** Finds the reservations of live peers that cover `paths`, which are relative to `tree`. Takes no lock. */
export async function findClashes(viewer: Viewer, tree: string, paths: readonly string[]): Promise<Clash[]> {
  const touched = (await readReservations(viewer.folder)).filter(
    (one) => one.sessionId !== viewer.sessionId && paths.some((path) => covers(one, path)),
  );
  return (await filterLive(touched, viewer)).flatMap((reservation) =>
    paths
      .filter((path) => covers(reservation, path))
      .map((path) => ({ path, reservation, isBlocking: reservation.tree === tree })),
  );
}

/** The reason is text from a peer, so it is quoted and cannot pass for ours. */
function formatClash({ path, reservation, isBlocking }: Clash): string {
  const { name, pattern, reason, tree, expiresAt } = reservation;
  const details = [
    ...(pattern === path ? [] : [`as ${toOneLine(pattern)}`]),
    ...(reason ? [`reason: ${JSON.stringify(toOneLine(reason))}`] : []),
    `${Math.max(1, Math.ceil((expiresAt - Date.now()) / 60_000))} min left`,
  ];
  const where = isBlocking ? "" : ` in another worktree, ${toOneLine(tree)}`;
  return `${toOneLine(path)} is reserved by "${toOneLine(name)}"${where} (${details.join("; ")}).`;
}

const MAX_LISTED = 10;

export function formatClashes(clashes: readonly Clash[]): string[] {
  const texts = [...new Set(clashes.map(formatClash))];
  if (texts.length <= MAX_LISTED) return texts;
  return [...texts.slice(0, MAX_LISTED), `There are ${texts.length - MAX_LISTED} more.`];
}

export function formatRefusal(clashes: readonly Clash[]): string {
  const names = new Set(clashes.map(({ reservation }) => `"${toOneLine(reservation.name)}"`));
  return `${formatClashes(clashes).join(" ")} Ask ${[...names].join(" and ")} with send_message to release it or to make the change, or work on other files.`;
}
