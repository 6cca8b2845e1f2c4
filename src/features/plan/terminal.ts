/** /plan in a terminal. Each dialog ends in the same words as a user could type. */
import { z } from "zod";
import { toErrorResult } from "../../api/command.js";
import type { Dialogs } from "../../api/screen.js";
import type { TerminalEnv, TerminalParts } from "../../api/terminal.js";
import { toOneLine } from "../../util/text.js";
import { PLAN_COMMAND, PLAN_OPENING } from "./command.js";

const ONLY_A_FILE = /^(?::(?:"[^"]+"|[^\s"]+))?$/;
const SHOW = /^(?::(?:"[^"]+"|[^\s"]+)\s+)?show$/i;

/** The view's field `plan`: the open plan of the session on screen. `key` is new with each answer of the planner. */
const draft = z.object({ file: z.string(), key: z.string().optional() });

export function startTerminal(env: TerminalEnv): TerminalParts {
  const { name } = PLAN_COMMAND;
  const { screen } = env;
  const { dialogs } = screen;
  const seen = new Set<string>();
  const findDraft = () => draft.safeParse(env.view?.plan).data;

  async function review(dialogs: Dialogs, show: string): Promise<boolean> {
    for (;;) {
      const shown = await env.runOnServer({ name, words: show });
      if (shown.tone === "error") return env.toast(shown);
      const [title = "", ...lines] = shown.text.split("\n");
      const keys = { a: "approve", c: "ask for changes", q: "quit" };
      const key = await dialogs.page({ title, text: lines.join("\n"), keys });
      if (key === undefined) return env.toast({ text: "The plan stays open. /plan shows it again.", tone: "info" });
      const words = await askForWords(dialogs, key);
      if (words) return env.toast(await env.runOnServer({ name, words }));
    }
  }

  async function askForWords(dialogs: Dialogs, key: string): Promise<string | undefined> {
    if (key === "q") return "quit";
    if (key === "c") {
      const changes = await dialogs.prompt("What should change?", "", "Your changes");
      return changes?.trim() && `revise ${changes}`;
    }
    // The page may have opened while the user was typing, so one letter alone starts no work.
    return dialogs.select(`Approve ${toOneLine(findDraft()?.file ?? "the plan", 50)}?`, "", [
      { title: "Start work", value: "approve" },
      { title: "Back to the plan", value: "" },
    ]);
  }

  return {
    commands: [PLAN_COMMAND],
    async run(command) {
      let words = command.words.trim();
      if (dialogs && words === "" && findDraft()) words = "show";
      if (dialogs && ONLY_A_FILE.test(words)) {
        const requirement = await dialogs.prompt("What should be planned?", "", "Your requirement");
        if (!requirement?.trim()) return true;
        words = `${words} ${requirement}`.trim();
      }
      if (screen.isHome()) await screen.openSession(`/${name} ${PLAN_OPENING}`);
      return dialogs && SHOW.test(words) ? review(dialogs, words) : env.toast(await env.runOnServer({ name, words }));
    },
    parse(prompt) {
      const words = /^\s*\/plan(:.*)$/is.exec(prompt)?.[1];
      return words ? { name, words } : undefined;
    },
    takesPaste: (prompt) => /^\s*\/plan[\s:]/i.test(prompt) && env.view?.commands.includes(name) === true,
    /** A new draft opens by itself, unless the user is typing or in another dialog. */
    onView() {
      const key = findDraft()?.key;
      if (key === undefined || seen.has(key)) return;
      seen.add(key);
      if (dialogs && screen.isFree()) review(dialogs, "show").catch((error) => env.toast(toErrorResult(error)));
    },
  };
}
