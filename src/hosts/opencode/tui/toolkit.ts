import { errorText } from "../../../util/errors.js";

/** The parts of Solid and OpenTUI that we use. The host supplies both, so they are no dependencies of ours. */
export interface Toolkit {
  /** A prop given by a getter, and children given by a function, follow the signals that they read. */
  jsx(type: string, props: Record<string, unknown>): unknown;
  createSignal<T>(value: T): [() => T, (value: T) => void];
  createEffect(run: () => void): void;
  createRoot<T>(run: (dispose: () => void) => T): T;
}

/** The host's own name for a module works however we were installed, but is internal. */
async function importFromHost(id: string): Promise<object> {
  return import(`opentui:runtime-module:${encodeURIComponent(id)}`).catch(() => import(id));
}

export async function loadToolkit(): Promise<Toolkit | undefined> {
  try {
    const [solid, runtime] = await Promise.all([
      importFromHost("solid-js"),
      importFromHost("@opentui/solid/jsx-runtime"),
    ]);
    return { ...solid, ...runtime } as Toolkit;
  } catch {
    // This host supplies no toolkit. The terminal then goes without widgets and dialogs.
    return undefined;
  }
}

/** A host that lacks an API loses only what needs that API. */
export function setUpOptional(what: string, setUp: () => void): void {
  try {
    setUp();
  } catch (error) {
    // The TUI keeps this in its own console.
    console.warn(`peermesh: no ${what} in this host: ${errorText(error)}`);
  }
}
