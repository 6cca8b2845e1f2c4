/** The part of OpenCode 2's TUI API that we use. */

import type { Choice } from "../../../api/screen.js";
import type { Attention } from "../tui/attention.js";
import type { Renderer } from "../tui/held-input.js";
import type { RawEvent } from "./api.js";

interface Location {
  directory: string;
}

export interface KeyCommand {
  /** With the id of a command of the host's, it has that one's keys and runs first. */
  id?: string;
  title?: string;
  group?: string;
  bind?: string;
  palette?: true;
  slash?: { name: string; aliases?: string[]; arguments?: true };
  /** False passes the key on. */
  run(input?: string): unknown;
}

interface Rpc {
  address(input: object, options: { location: Location }): Promise<unknown>;
  events: { on(name: "notice", handler: (event: RawEvent) => unknown): () => void };
}

interface Dialog {
  show(render: () => unknown, onClose: () => void): void;
  set(options: { size: "large" }): void;
  clear(): void;
  prompt(options: { title: string; value: string; placeholder: string }): Promise<string | undefined>;
  select<Value>(options: { title: string; placeholder: string; options: Choice<Value>[] }): Promise<Value | undefined>;
}

export interface TuiContext {
  /** Reactive, like the route, the data and the theme. */
  location: Location | undefined;
  renderer: Renderer & { currentFocusedRenderable: unknown };
  attention?: Attention;
  client: { rpc(definition: object): Rpc };
  data: {
    on(type: string, handler: (event: RawEvent) => void): () => void;
    session: { get(id: string): { location: Location; parentID?: string } | undefined };
    location: { default(): Location; command: { list(location: Location): { name: string }[] | undefined } };
  };
  theme: {
    text: {
      base: unknown;
      muted: unknown;
      feedback: Record<"info" | "success" | "warning" | "error", { base: unknown }>;
    };
  };
  keymap: {
    layer(factory: () => { mode: string; priority?: number; commands: KeyCommand[] }): void;
    dispatch(id: string): void;
    shortcuts(id: string): readonly string[];
    commands(): readonly KeyCommand[];
  };
  ui: {
    dialog: Dialog;
    toast: { show(options: { title: string; message: string; variant: string }): void };
    router: {
      current(): { type: "home" | "plugin" } | { type: "session"; sessionID: string };
      navigate?(route: { type: "session"; sessionID: string }): void;
    };
    slot(claim: { append: string; render(): unknown }): unknown;
  };
}
