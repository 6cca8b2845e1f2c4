import { type Address, AddressError, NoSuchPeerError } from "../registry/address.js";
import type { Options } from "./options.js";
import { atMost } from "./ports.js";
import type { Relay } from "./relay.js";
import type { Station } from "./station.js";

/** A peer that has only just joined may take a moment to be heard of. */
const NEWS_MS = 500;

function knownAbroad(to: string, relay: Relay): Address | undefined {
  try {
    return relay.abroad.resolve(to);
  } catch {
    return undefined;
  }
}

async function farAddress(to: string, relay: Relay): Promise<Address> {
  const look = (): Address | undefined => knownAbroad(to, relay);
  const known = look();
  if (known?.online) return known;
  await relay.ready();
  let listener = (): void => {};
  const heard = new Promise<void>((resolve) => {
    listener = () => look() && resolve();
  });
  relay.listeners.add(listener);
  if (!look()) await atMost(NEWS_MS, heard);
  relay.listeners.delete(listener);
  return relay.abroad.resolve(to);
}

/** A bare name means a peer of this machine if there is one, so that local mail never depends on the network. */
export async function addressAnywhere(to: string, self: string, station: Station, options: Options): Promise<Address> {
  const { addresses } = station;
  const relay = station.relayFor(options);
  const [, name = "", machine] = /^(.+)@([^@]+)$/.exec(to.trim()) ?? [];
  if (machine !== undefined && machine.toLowerCase() === options.nats?.machine) return addresses.find(name, self);
  if (machine !== undefined && relay) return farAddress(to, relay);
  const known = relay && addresses.wasMissing(to, self) && knownAbroad(to, relay);
  if (known) return known;
  try {
    return await addresses.find(to, self);
  } catch (error) {
    if (!(error instanceof NoSuchPeerError)) throw error;
    if (machine !== undefined)
      throw new AddressError(`${error.message} To reach other machines, set the option "nats".`);
    if (!relay) throw error;
    return farAddress(to, relay).catch((far: unknown) => Promise.reject(far instanceof NoSuchPeerError ? error : far));
  }
}
