/** One value for the whole process, which every copy of the plugin's modules finds under `name`. */
export function getProcessSlot<T>(name: string, create: () => T): T {
  const slots = globalThis as Record<symbol, T | undefined>;
  const key = Symbol.for(`opencode-peermesh.${name}`);
  slots[key] ??= create();
  return slots[key];
}
