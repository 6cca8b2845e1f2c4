import { decodeJson } from "../../../api/tool.js";
import { type Address, address } from "../tui/protocol.js";

/** The server and TUI entries find each other through this event of the host, because it can carry any string. */
export const BEACON_EVENT = "tui.command.execute";
export const SEEK = "peermesh.seek";
const HERE = "peermesh.here ";

export function createBeacon(command: string): { type: typeof BEACON_EVENT; properties: { command: string } } {
  return { type: BEACON_EVENT, properties: { command } };
}

export function formatAnnouncement(where: Address): string {
  return HERE + JSON.stringify(where);
}

export function parseAnnouncement(command: string): Address | undefined {
  // Any program can publish a command. One that we cannot read is not from our server.
  return command.startsWith(HERE) ? address.safeParse(decodeJson(command.slice(HERE.length))).data : undefined;
}
