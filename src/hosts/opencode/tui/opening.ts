import { pause } from "../../../util/async.js";
import { holdInput, type Renderer } from "./held-input.js";
import type { Prompt } from "./keys.js";

/** The host's own copy of the prompt's text follows a moment later. */
const SETTLE_MS = 50;
const OPEN_STEPS = 300;

export interface HomeScreen {
  renderer: Renderer;
  isHome(): boolean;
  /** Whether the session on screen is not yet in the server. A command for it would fail. */
  isAheadOfServer?(): boolean;
  /** Submits the prompt. Absent if the host has no way to. */
  submit?(): void;
}

/** Only the host's own submit knows the agent and model that were picked at home. What is typed meanwhile is kept. */
export async function openSession(
  { renderer, isHome, isAheadOfServer, submit }: HomeScreen,
  findPrompt: () => Prompt | undefined,
  line: string,
): Promise<boolean> {
  if (!submit) return false;
  // A dialog that has just closed gives the focus back a moment later.
  if (!findPrompt()) await pause(SETTLE_MS);
  const prompt = findPrompt();
  if (prompt?.plainText !== "" || !isHome()) return false;
  const input = holdInput(renderer);
  try {
    prompt.setText(line);
    await pause(SETTLE_MS);
    const submits = input.text() === "" && findPrompt()?.plainText === line;
    if (submits) submit();
    for (let step = 0; submits && step < OPEN_STEPS && isHome(); step++) await pause(SETTLE_MS);
    if (!prompt.isDestroyed && isHome()) prompt.setText(prompt.plainText.replace(line, ""));
    await pause(SETTLE_MS);
  } finally {
    input.release(findPrompt);
  }
  for (let step = 0; step < OPEN_STEPS && isAheadOfServer?.(); step++) await pause(SETTLE_MS);
  return !isHome();
}
