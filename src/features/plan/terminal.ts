import type { Screen } from "../../api/screen.js";
import type { Connection } from "../../hosts/opencode/tui/client-connection.js";
import type { View } from "../../hosts/opencode/tui/protocol.js";
import { errorText } from "../../util/errors.js";
import { toOneLine } from "../../util/text.js";
import { PLAN_COMMAND, PLAN_OPENING } from "./command.js";

type Dialogs = NonNullable<Screen["dialogs"]>;

const ONLY_A_FILE = /^(?::(?:"[^"]+"|[^\s"]+))?$/;
const SHOW = /^(?::(?:"[^"]+"|[^\s"]+)\s+)?show$/i;

/** /plan in a terminal: dialogs that end in the same words as a user could type. */
export class PlanDialogs {
  private plan: View["plan"];
  private readonly seen = new Set<string>();

  constructor(
    private readonly screen: Screen,
    private readonly connection: Connection,
    private readonly tell: (text: string) => boolean,
  ) {}

  /** A new draft opens by itself, unless the user is typing or in another dialog. */
  update(plan: View["plan"]): void {
    this.plan = plan;
    if (plan?.key === undefined || this.seen.has(plan.key)) return;
    this.seen.add(plan.key);
    const { dialogs } = this.screen;
    if (dialogs && this.screen.isFree())
      this.review(dialogs, "show").catch((error: unknown) => this.tell(`error: ${errorText(error)}`));
  }

  /** False when it failed. */
  async run(typed: string): Promise<boolean> {
    const { dialogs } = this.screen;
    let words = typed.trim();
    if (dialogs && words === "" && this.plan) words = "show";
    if (dialogs && ONLY_A_FILE.test(words)) {
      const requirement = await dialogs.prompt("What should be planned?", "", "Your requirement");
      if (!requirement?.trim()) return true;
      words = `${words} ${requirement}`.trim();
    }
    if (this.connection.isHome) await this.screen.openSession(`/${PLAN_COMMAND.name} ${PLAN_OPENING}`);
    return dialogs && SHOW.test(words) ? this.review(dialogs, words) : this.tell(await this.ask(words));
  }

  private ask(words: string): Promise<string> {
    return this.connection.ask("command", { name: PLAN_COMMAND.name, words });
  }

  private async review(dialogs: Dialogs, show: string): Promise<boolean> {
    for (;;) {
      const shown = await this.ask(show);
      if (shown.startsWith("error:")) return this.tell(shown);
      const [title = "", ...lines] = shown.split("\n");
      const keys = { a: "approve", c: "ask for changes", q: "quit" };
      const key = await dialogs.page({ title, text: lines.join("\n"), keys });
      if (key === undefined) return this.tell("The plan stays open. /plan shows it again.");
      const words = await this.wordsFor(dialogs, key);
      if (words) return this.tell(await this.ask(words));
    }
  }

  private async wordsFor(dialogs: Dialogs, key: string): Promise<string | undefined> {
    if (key === "q") return "quit";
    if (key === "c") {
      const changes = await dialogs.prompt("What should change?", "", "Your changes");
      return changes?.trim() && `revise ${changes}`;
    }
    // The page may have opened under the user's fingers, so one letter starts no work.
    return dialogs.select(`Approve ${toOneLine(this.plan?.file ?? "the plan", 50)}?`, "", [
      { title: "Start work", value: "approve" },
      { title: "Back to the plan", value: "" },
    ]);
  }
}
