import { type Address, AddressError, NoSuchPeerError } from "../registry/address.js";
import type { Options } from "./options.js";
import { atMost } from "./ports.js";
import type { Relay } from "./relay.js";
import type { Station } from "./station.js";

/** A peer that has only just joined may take a moment to be heard of. */
const NEWS_MS = 500;

function knownAbroad(to: string, relay: Relay, trust: readonly string[]): Address | undefined {
  try {
    return relay.abroad.resolve(to, trust);
  } catch {
    return undefined;
  }
}

async function farAddress(to: string, relay: Relay, trust: readonly string[]): Promise<Address> {
  const look = (): Address | undefined => knownAbroad(to, relay, trust);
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
  return relay.abroad.resolve(to, trust);
}

/** A bare name means a peer of this machine if there is one, so that local mail never depends on the network. */
export async function addressAnywhere(to: string, self: string, station: Station, options: Options): Promise<Address> {
  const { addresses } = station;
  const relay = station.relayFor(options);
  const [, name = "", machine] = /^(.+)@([^@]+)$/.exec(to.trim()) ?? [];
  const trust = options.nats?.trust ?? [];
  if (machine !== undefined && machine.toLowerCase() === ((await relay?.machine) ?? options.nats?.machine))
    return addresses.find(name, self);
  if (machine !== undefined && relay) return farAddress(to, relay, trust);
  const known = relay && addresses.wasMissing(to, self) && knownAbroad(to, relay, trust);
  if (known) return known;
  try {
    return await addresses.find(to, self);
  } catch (error) {
    if (!(error instanceof NoSuchPeerError)) throw error;
    if (machine !== undefined)
      throw new AddressError(`${error.message} To reach other machines, set the option "nats".`);
    if (!relay) throw error;
    return farAddress(to, relay, trust).catch((far: unknown) =>
      Promise.reject(far instanceof NoSuchPeerError ? error : far),
    );
  }
}
