import type { Prompt, PromptKeys } from "./keys.js";

interface Stoppable {
  preventDefault(): void;
  stopPropagation(): void;
}

export interface KeyEvent extends Stoppable {
  name: string;
  sequence: string;
  ctrl: boolean;
  meta: boolean;
}

interface PasteEvent extends Stoppable {
  bytes: Uint8Array;
}

type Emitter = Record<"prependListener" | "on" | "off", <Event>(name: string, run: (event: Event) => void) => unknown>;

/** The parts of OpenTUI's renderer that we use. */
export interface Renderer extends Emitter {
  keyInput: Emitter;
  width: number;
  height: number;
}

const SPELLED: Record<string, string> = { space: " ", return: "\n" };

function swallow(event: Stoppable): void {
  event.preventDefault();
  event.stopPropagation();
}

function decodePaste(event: PasteEvent): string {
  return new TextDecoder().decode(event.bytes).replace(/\r\n?/g, "\n");
}

/** Offers each paste to `keys` before the prompt gets it, until the returned function is called. */
export function catchPastes({ keyInput }: Renderer, keys: PromptKeys): () => void {
  const onPaste = (event: PasteEvent): void => {
    if (keys.paste(decodePaste(event))) swallow(event);
  };
  keyInput.on("paste", onPaste);
  return () => void keyInput.off("paste", onPaste);
}

/** Keeps what the user types and pastes while we use the prompt. `release` puts it into the next prompt that has the focus. */
export function holdInput(renderer: Renderer): { text(): string; release(findPrompt: () => Prompt | undefined): void } {
  let text = "";
  const onKey = (key: KeyEvent): void => {
    if (key.ctrl || key.meta) return;
    if (key.name === "backspace") text = [...text].slice(0, -1).join("");
    else text += SPELLED[key.name] ?? (/\p{Cc}/u.test(key.sequence) ? "" : key.sequence);
    swallow(key);
  };
  const onPaste = (event: PasteEvent): void => {
    text += decodePaste(event);
    swallow(event);
  };
  renderer.keyInput.prependListener("keypress", onKey);
  renderer.keyInput.prependListener("paste", onPaste);
  return {
    text: () => text,
    release(findPrompt) {
      renderer.keyInput.off("keypress", onKey);
      renderer.keyInput.off("paste", onPaste);
      const restore = (): void => {
        const prompt = findPrompt();
        if (!prompt) return;
        renderer.off("focused_renderable", later);
        if (text !== "") prompt.insertText(text);
        text = "";
      };
      const later = (): void => void setTimeout(restore, 0);
      if (text !== "") renderer.prependListener("focused_renderable", later);
      restore();
    },
  };
}
