import { type Address, AddressError, NoSuchPeerError } from "../registry/address.js";
import type { NatsSettings } from "../transport/nats/settings.js";
import { atMost } from "./ports.js";
import type { Relay } from "./relay.js";

/** A peer that has only just joined may take a moment to be heard of. */
const NEWS_MS = 500;

async function farAddress(to: string, relay: Relay): Promise<Address> {
  const look = (): Address | undefined => {
    try {
      return relay.abroad.resolve(to);
    } catch {
      return undefined;
    }
  };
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
export async function addressAnywhere(
  to: string,
  here: (to: string) => Promise<Address>,
  relay: Relay | undefined,
  nats: NatsSettings | undefined,
): Promise<Address> {
  const [, name = "", machine] = /^(.+)@([^@]+)$/.exec(to.trim()) ?? [];
  if (machine !== undefined && machine.toLowerCase() === nats?.machine) return here(name);
  if (machine !== undefined && relay) return farAddress(to, relay);
  try {
    return await here(to);
  } catch (error) {
    if (!(error instanceof NoSuchPeerError)) throw error;
    if (machine !== undefined)
      throw new AddressError(`${error.message} To reach other machines, set the option "nats".`);
    if (!relay) throw error;
    return farAddress(to, relay).catch((far: unknown) => Promise.reject(far instanceof NoSuchPeerError ? error : far));
  }
}
