/** The interactive `watch`: what is on screen, and what each key does. */
import { findNextAgeChange, type Row } from "../../api/rows.js";
import type { Peer } from "../../registry/roster.js";
import { errorText } from "../../util/errors.js";
import { makePrintable, toOneLine } from "../../util/text.js";
import { type ActionSetup, Actions, type Outcome } from "./actions.js";
import { dropLastCharacter, type Line, type Style, toLine, wrap } from "./cells.js";
import { FullScreen } from "./full-screen.js";
import { drawHeld, drawOverview, drawPeek, drawSections, drawText, drawTitle, HELP, type Size } from "./pages.js";
import type { Snapshot } from "./project-feed.js";

const KEY_HINTS = "↑↓ move  Enter peek  w write  a held mail  s stop  l land  ? help  q quit";
const SECTION_KEYS = { t: "todos", r: "reservations", m: "mail" } as const;
const MOST_FOOTER_LINES = 3;

/** The peer that an action is for. It is fixed when the action begins, whatever happens to the rows afterwards. */
interface Target {
  row: Row;
  peer: Peer;
}

/** Takes the place of the overview until Esc. */
interface Page {
  title: string;
  draw(snapshot: Snapshot, columns: number, now: number): Line[];
  target?: Target;
  hints?: string;
  keys?: Record<string, () => void>;
}

/** Takes every key until it is answered. */
type Question = { label: string } & ({ onYes(): void } | { draft: string; onEnter(text: string): void });

export class Dashboard {
  private readonly screen: FullScreen;
  private readonly actions: Actions;
  private snapshot: Snapshot | undefined;
  private problem: string | undefined;
  /** Until a key is pressed there is no `id`, and the first row is the chosen one. */
  private cursor: { id?: string; index: number; top: number } = { index: 0, top: 0 };
  private page: Page | undefined;
  private scroll = 0;
  private question: Question | undefined;
  private notice: { text: string; style?: Style } | undefined;
  private readonly landing = new Set<string>();
  private drawTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly project: string,
    setup: ActionSetup,
    private readonly quit: () => void,
  ) {
    this.actions = new Actions(setup);
    this.screen = new FullScreen({
      onKey: (key, isCharacter) => {
        this.press(key, isCharacter);
        this.requestDraw();
      },
      onPaste: (text) => {
        if (this.question && "draft" in this.question) this.question.draft += text;
        this.requestDraw();
      },
      onResize: () => this.requestDraw(),
      onLost: quit,
    });
  }

  show(snapshot: Snapshot, problem: string | undefined): void {
    this.snapshot = snapshot;
    this.problem = problem;
    const index = snapshot.rows.findIndex(({ id }) => id === this.cursor.id);
    this.cursor.index = index >= 0 ? index : Math.max(Math.min(this.cursor.index, snapshot.rows.length - 1), 0);
    this.draw();
  }

  /** Gives the terminal back at once, and resolves when the actions under way have ended. */
  close(): Promise<void> {
    this.snapshot = undefined;
    clearTimeout(this.drawTimer);
    this.screen.close();
    return this.actions.close();
  }

  /** Keys that come together cost one picture. */
  private requestDraw(): void {
    this.drawAfter(0);
  }

  private drawAfter(ms: number | undefined): void {
    clearTimeout(this.drawTimer);
    if (ms !== undefined) this.drawTimer = setTimeout(() => this.draw(), ms).unref();
  }

  private draw(): void {
    const { snapshot, screen, page, cursor } = this;
    if (!snapshot) return;
    const now = Date.now();
    const head = [drawTitle(this.project, snapshot.rows)];
    if (this.problem) head.push(toLine(toOneLine(this.problem, 400), "warning"));
    const foot = this.drawFooter();
    const size = { columns: screen.columns, rows: Math.max(screen.rows - head.length - foot.length, 0) };
    const overview = page ? undefined : drawOverview(snapshot, { chosen: cursor.index, top: cursor.top }, size, now);
    const body = page ? this.drawPage(page, snapshot, size, now) : (overview?.lines ?? []);
    cursor.top = overview?.top ?? cursor.top;
    screen.draw([...head, ...Array.from({ length: size.rows }, (_, n) => body[n] ?? []), ...foot]);
    // Nothing else is timed: the process sleeps until an age that is on screen has to change.
    const peeked = snapshot.rows.filter(({ id }) => id === page?.target?.row.id).flatMap((row) => [row, ...row.needs]);
    this.drawAfter(findNextAgeChange(overview?.shown ?? peeked, now));
  }

  private drawPage(page: Page, snapshot: Snapshot, { columns, rows }: Size, now: number): Line[] {
    const lines = page.draw(snapshot, columns, now);
    const room = Math.max(rows - 2, 1);
    this.scroll = Math.max(Math.min(this.scroll, lines.length - room), 0);
    const last = Math.min(this.scroll + room, lines.length);
    const place = lines.length > room ? `  lines ${this.scroll + 1}-${last} of ${lines.length}` : "";
    const title: Line = [
      { text: toOneLine(page.title), style: "chosen" },
      { text: place, style: "faint" },
    ];
    return [[], title, ...lines.slice(this.scroll, last)];
  }

  private drawFooter(): Line[] {
    const { question, notice, page } = this;
    const { columns } = this.screen;
    const lines = notice ? drawText(notice.text, columns, notice.style).slice(0, MOST_FOOTER_LINES) : [];
    if (!question) return [...lines, toLine(page ? `${page.hints ?? ""}↑↓ scroll  Esc back` : KEY_HINTS, "faint")];
    if ("onYes" in question) return drawText(`${question.label} y/n`, columns, "warning");
    const typed = makePrintable(question.draft.slice(-columns * MOST_FOOTER_LINES)).replaceAll("\n", "↵");
    const draft = wrap(`${typed}█`, columns - 2).slice(-MOST_FOOTER_LINES);
    return [...lines, toLine(question.label, "title"), ...draft.map((line) => toLine(`> ${line}`))];
  }

  private press(key: string, isCharacter: boolean): void {
    const { question, page } = this;
    this.notice = undefined;
    if (key === "CTRL_C") this.quit();
    else if (question) this.answer(question, key, isCharacter);
    else if (page?.keys && Object.hasOwn(page.keys, key)) page.keys[key]?.();
    else if (key === "ESCAPE" || (page && key === "q")) this.open(undefined);
    else if (key === "q" || key === "CTRL_D") this.quit();
    else if (key === "?") this.open({ title: "Keys", draw: (_, columns) => drawText(HELP, columns) });
    else if (key === "t" || key === "r" || key === "m") this.openSection(SECTION_KEYS[key]);
    else if (!this.move(key)) this.act(key);
  }

  private answer(question: Question, key: string, isCharacter: boolean): void {
    if ("onYes" in question) {
      this.question = undefined;
      if (key === "y" || key === "Y") question.onYes();
    } else if (isCharacter) question.draft += key;
    else if (key === "BACKSPACE") question.draft = dropLastCharacter(question.draft);
    else if (key === "CTRL_U") question.draft = "";
    else if (key === "ESCAPE" || key === "ENTER") {
      this.question = undefined;
      if (key === "ENTER" && question.draft.trim() !== "") question.onEnter(question.draft);
    }
  }

  /** Returns whether the key is one that moves. */
  private move(key: string): boolean {
    const leap = Math.max(Math.floor(this.screen.rows / 2) - 2, 1);
    const far = Number.MAX_SAFE_INTEGER;
    const step = { UP: -1, k: -1, DOWN: 1, j: 1, PAGE_UP: -leap, PAGE_DOWN: leap, HOME: -far, END: far }[key];
    if (step === undefined) return false;
    if (this.page) this.scroll = Math.max(this.scroll + step, 0);
    else this.choose(this.cursor.index + step);
    return true;
  }

  private choose(wanted: number): Target | undefined {
    const { rows = [], peers = [] } = this.snapshot ?? {};
    const index = Math.max(Math.min(wanted, rows.length - 1), 0);
    const row = rows[index];
    this.cursor = { ...this.cursor, index, id: row?.id };
    const peer = peers.find(({ id }) => id === row?.id);
    return row && peer && { row, peer };
  }

  private act(key: string): void {
    const target = this.page ? this.page.target : this.choose(this.cursor.index);
    if (!target) return;
    const { row, peer } = target;
    if (key === "ENTER" || key === "p") this.run(undefined, () => this.peek(target));
    if (key === "a" || key === "d") this.run(undefined, () => this.openHeld(target));
    if (key === "w") this.askForText(target, "");
    if (key === "s") {
      const onYes = () => this.run(`Stopping ${row.name}…`, () => this.actions.stop(peer));
      this.question = { label: `Stop the turn of ${row.name}?`, onYes };
    }
    if (key !== "l") return;
    if (!row.isWorker) this.notice = { text: `${row.name} is no worker. "peermesh land" takes any branch.` };
    else if (this.landing.has(row.id)) this.notice = { text: `The work of ${row.name} is being landed.` };
    else {
      const onYes = () => this.run(`Landing the work of ${row.name}…`, () => this.land(target));
      this.question = { label: `Land the work of ${row.name}${row.branch ? ` (${row.branch})` : ""}?`, onYes };
    }
  }

  /** Keys and updates go on while `work` runs. A failure is shown, and ends nothing. */
  private run(meanwhile: string | undefined, work: () => Promise<Outcome | undefined>): void {
    if (meanwhile) this.notice = { text: meanwhile };
    void work()
      .catch((error: unknown): Outcome => ({ isDone: false, text: `error: ${errorText(error)}` }))
      .then((outcome) => {
        if (outcome) this.notice = { text: outcome.text, style: outcome.isDone ? "good" : "alert" };
        this.requestDraw();
      });
  }

  private open(page: Page | undefined): void {
    this.page = page;
    this.scroll = 0;
  }

  /** Shows a page at once, and what `load` gives in its place unless the user has left it by then. */
  private async openWhenLoaded(title: string, target: Target, load: () => Promise<Page | undefined>): Promise<void> {
    const waiting: Page = { title, target, draw: () => [toLine("…")] };
    this.open(waiting);
    let page: Page | undefined;
    try {
      page = await load();
    } finally {
      if (this.page === waiting) this.open(page);
    }
  }

  private openSection(name: (typeof SECTION_KEYS)[keyof typeof SECTION_KEYS]): void {
    const draw = (snapshot: Snapshot) => drawSections([snapshot[name]], Number.POSITIVE_INFINITY).slice(1);
    this.open({ title: `All ${name}`, draw });
  }

  private async peek(target: Target): Promise<undefined> {
    const { row, peer } = target;
    await this.openWhenLoaded(row.name, target, async () => {
      const peek = await this.actions.peek(peer, this.screen.columns - 1);
      const draw: Page["draw"] = ({ rows, messages }, columns, now) => {
        const last = messages.findLast(({ from }) => from.id === row.id)?.text;
        return drawPeek(rows.find(({ id }) => id === row.id) ?? row, peek, last, columns, now);
      };
      return { title: row.name, target, draw, hints: "w write  a held mail  s stop  l land  p refresh  " };
    });
  }

  /** One message at a time, so that the user has seen what a key lets in. */
  private async openHeld(target: Target, decideFirst?: () => Promise<Outcome>): Promise<Outcome | undefined> {
    const { row, peer } = target;
    let outcome: Outcome | undefined;
    await this.openWhenLoaded(`Held for ${row.name}`, target, async () => {
      outcome = await decideFirst?.();
      const held = await this.actions.listHeld(peer);
      const [message] = held;
      if (!message) {
        outcome ??= { isDone: true, text: `No mail is held for ${row.name}.` };
        return undefined;
      }
      const decide = (accept: boolean) => () =>
        this.run(undefined, () => this.openHeld(target, () => this.actions.decide(peer, accept, message)));
      return {
        title: `Held for ${row.name}: 1 of ${held.length}`,
        target,
        draw: (_, columns) => drawHeld(message, columns),
        hints: "a accept  d drop  ",
        keys: { a: decide(true), d: decide(false) },
      };
    });
    return outcome;
  }

  private askForText(target: Target, draft: string): void {
    const { row, peer } = target;
    const onEnter = (text: string): void =>
      this.run(`Sending to ${row.name}…`, async () => {
        const outcome = await this.actions.write(peer, text);
        if (!outcome.isDone && !this.question) this.askForText(target, text);
        return outcome;
      });
    this.question = { label: `Write to ${row.name}. Enter sends, Esc cancels.`, draft, onEnter };
  }

  /** A result that is too long for the footer, such as a check's output, gets a page. */
  private async land(target: Target): Promise<Outcome> {
    const { row, peer } = target;
    this.landing.add(row.id);
    const outcome = await this.actions.land(peer).finally(() => this.landing.delete(row.id));
    if (drawText(outcome.text, this.screen.columns).length <= MOST_FOOTER_LINES) return outcome;
    this.open({ title: `Landing of ${row.name}`, target, draw: (_, columns) => drawText(outcome.text, columns) });
    return { ...outcome, text: `The work of ${row.name} has ${outcome.isDone ? "" : "not "}landed.` };
  }
}
