import { pause } from "../../mesh/ports.js";
import { holdInput, type Renderer } from "./held-input.js";
import type { Prompt } from "./keys.js";
import { OPENING_LINE } from "./protocol.js";

/** The host's own copy of the prompt's text follows a moment later. */
const SETTLE_MS = 50;
const OPEN_STEPS = 300;

interface Home {
  renderer: Renderer;
  promptOf(): Prompt | undefined;
  isHome(): boolean;
  submit(): void;
}

/** Only the host's own submit knows the agent and model that were picked at home. What is typed meanwhile is kept. */
export async function openSession({ renderer, promptOf, isHome, submit }: Home): Promise<boolean> {
  const prompt = promptOf();
  if (prompt?.plainText !== "" || !isHome()) return false;
  const input = holdInput(renderer);
  try {
    prompt.setText(OPENING_LINE);
    await pause(SETTLE_MS);
    const submits = input.text() === "" && promptOf()?.plainText === OPENING_LINE;
    if (submits) submit();
    for (let step = 0; submits && step < OPEN_STEPS && isHome(); step++) await pause(SETTLE_MS);
    if (!prompt.isDestroyed && isHome()) prompt.setText(prompt.plainText.replace(OPENING_LINE, ""));
    await pause(SETTLE_MS);
    return !isHome();
  } finally {
    input.release(promptOf);
  }
}
