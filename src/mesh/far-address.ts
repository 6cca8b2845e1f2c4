import { type Address, AddressError, NoSuchPeerError } from "../registry/address.js";
import type { Options } from "./options.js";
import { waitAtMost } from "./ports.js";
import type { NatsBridge } from "./relay.js";
import type { MeshNode } from "./station.js";

/** A peer that has only just joined may take a moment to be heard of. */
const NEWS_MS = 500;

function knownAbroad(to: string, bridge: NatsBridge, trust: readonly string[]): Address | undefined {
  try {
    return bridge.remotePeers.resolve(to, trust);
  } catch {
    return undefined;
  }
}

async function farAddress(to: string, bridge: NatsBridge, trust: readonly string[]): Promise<Address> {
  const look = (): Address | undefined => knownAbroad(to, bridge, trust);
  const known = look();
  if (known?.online) return known;
  await bridge.ready();
  let listener = (): void => {};
  const heard = new Promise<void>((resolve) => {
    listener = () => look() && resolve();
  });
  bridge.listeners.add(listener);
  if (!look()) await waitAtMost(NEWS_MS, heard);
  bridge.listeners.delete(listener);
  return bridge.remotePeers.resolve(to, trust);
}

/** A bare name means a peer of this machine if there is one, so that local mail never depends on the network. */
export async function addressAnywhere(to: string, self: string, node: MeshNode, options: Options): Promise<Address> {
  const { addresses } = node;
  const bridge = node.findBridge(options);
  const [, name = "", machine] = /^(.+)@([^@]+)$/.exec(to.trim()) ?? [];
  const trust = options.nats?.trust ?? [];
  if (machine !== undefined && machine.toLowerCase() === ((await bridge?.machine) ?? options.nats?.machine))
    return addresses.find(name, self);
  if (machine !== undefined && bridge) return farAddress(to, bridge, trust);
  const known = bridge && addresses.wasMissing(to, self) && knownAbroad(to, bridge, trust);
  if (known) return known;
  try {
    return await addresses.find(to, self);
  } catch (error) {
    if (!(error instanceof NoSuchPeerError)) throw error;
    if (machine !== undefined)
      throw new AddressError(`${error.message} To reach other machines, set the option "nats".`);
    if (!bridge) throw error;
    return farAddress(to, bridge, trust).catch((far: unknown) =>
      Promise.reject(far instanceof NoSuchPeerError ? error : far),
    );
  }
}
