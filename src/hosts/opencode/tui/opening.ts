import { pause } from "../../../util/async.js";
import { holdInput, type Renderer } from "./held-input.js";
import type { Prompt } from "./keys.js";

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
export async function openSession({ renderer, promptOf, isHome, submit }: Home, line: string): Promise<boolean> {
  // A dialog that has just closed gives the keys back a moment later.
  if (!promptOf()) await pause(SETTLE_MS);
  const prompt = promptOf();
  if (prompt?.plainText !== "" || !isHome()) return false;
  const input = holdInput(renderer);
  try {
    prompt.setText(line);
    await pause(SETTLE_MS);
    const submits = input.text() === "" && promptOf()?.plainText === line;
    if (submits) submit();
    for (let step = 0; submits && step < OPEN_STEPS && isHome(); step++) await pause(SETTLE_MS);
    if (!prompt.isDestroyed && isHome()) prompt.setText(prompt.plainText.replace(line, ""));
    await pause(SETTLE_MS);
    return !isHome();
  } finally {
    input.release(promptOf);
  }
}
