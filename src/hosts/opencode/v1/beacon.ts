import { type Address, address } from "../tui/protocol.js";

/** The two entries share nothing but the host's events, and a TUI command is the one that carries any string. */
export const BEACON_EVENT = "tui.command.execute";
export const SEEK = "peermesh.seek";
const HERE = "peermesh.here ";

export function beacon(command: string): { type: typeof BEACON_EVENT; properties: { command: string } } {
  return { type: BEACON_EVENT, properties: { command } };
}

export function announcement(where: Address): string {
  return HERE + JSON.stringify(where);
}

export function announced(command: string): Address | undefined {
  try {
    return command.startsWith(HERE) ? address.parse(JSON.parse(command.slice(HERE.length))) : undefined;
  } catch {
    return undefined;
  }
}
