import { type CommandResult, toErrorResult } from "../../api/command.js";
import type { AgentHost } from "../../sessions/host.js";
import { currentOwner, isDead } from "../../storage/owner.js";
import { Serial } from "../../util/async.js";
import { errorText, ignore } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import { makePrintable, quoteLines, toOneLine } from "../../util/text.js";
import { addStepsToBoard } from "./board.js";
import { PlanFile } from "./file.js";
import { describeReading } from "./parser/steps.js";
import { PLANNER } from "./planner.js";
import { type Draft, type OpenPlan, type PlannerRequest, PlanStore } from "./store.js";
import { describeInterruption, readApprovablePlan, splitFileName, stripFence, summarize, USAGE } from "./text.js";

const DEFAULT_FILE = "plan.md";
const CONVERSATION_CHARACTERS = 20_000;
const CHOICES = "/plan show, /plan approve, /plan revise <changes> or /plan quit";
const ORPHAN_MS = 30 * 24 * 60 * 60 * 1000;

/** The plans of one directory's sessions, from requirement to approval. Only a typed command changes a plan. */
export class Plans {
  /** What terminals show, by session. `key` is new with each answer of the planner. */
  private readonly views = new Map<string, { file: string; key?: string }>();
  /** The ids of the requests whose answers this instance waits for. */
  private readonly awaited = new Set<string>();
  private readonly serial = new Serial();
  private readonly store: PlanStore;
  private isUnloaded = false;

  constructor(
    private readonly host: AgentHost,
    folder: string,
    private readonly onChange: () => void,
  ) {
    this.store = new PlanStore(folder);
  }

  findDraft(sessionId: string): { file: string; key?: string } | undefined {
    return this.views.get(sessionId);
  }

  /** Shows the stored plans, and closes those whose session was deleted while no host ran. */
  async restore(): Promise<void> {
    for (const sessionId of await this.store.listSessions()) {
      await this.serial.run(async () => this.show(sessionId, (await this.store.peek(sessionId)) ?? {}));
      // A session that this host does not know may belong to another OpenCode, so a recent plan stays.
      if ((await this.store.readAgeMs(sessionId)) > ORPHAN_MS) await this.closeIfDeleted(sessionId);
    }
    this.onChange();
  }

  async closeIfDeleted(sessionId: string): Promise<void> {
    await this.serial.run(async () => {
      const isOpen = (await this.store.listSessions()).includes(sessionId);
      if (isOpen && !(await this.host.describe(sessionId))) await this.save(sessionId, {});
    });
  }

  /** The host ends the planner's turn when it shuts down. That request must stay stored. */
  unload(): void {
    this.isUnloaded = true;
  }

  /** Carries out what a person typed after /plan. It does not wait for the planner. */
  async run(sessionId: string, words: string): Promise<CommandResult> {
    const answer = await this.serial.run(() => this.dispatch(sessionId, words)).finally(this.onChange);
    const { text, tone } = typeof answer === "string" ? { text: answer, tone: "info" as const } : answer;
    return { text: makePrintable(text), tone };
  }

  private show(sessionId: string, { draft, request }: OpenPlan, key?: string): void {
    const file = (request ?? draft)?.file;
    const shown = this.views.get(sessionId);
    if (file === undefined) this.views.delete(sessionId);
    else this.views.set(sessionId, { file, key: key ?? (!request && shown?.file === file ? shown.key : undefined) });
  }

  private async save(sessionId: string, plan: OpenPlan, key?: string): Promise<void> {
    await this.store.write(sessionId, plan);
    this.show(sessionId, plan, key);
  }

  private openFile({ file, written }: Draft): PlanFile {
    return new PlanFile(this.host.directory, file, written);
  }

  private async isAwaited({ id, owner }: PlannerRequest): Promise<boolean> {
    return this.awaited.has(id) || (owner.pid !== process.pid && !(await isDead(owner)));
  }

  private async dispatch(sessionId: string, words: string): Promise<string | CommandResult> {
    const { name, rest } = splitFileName(words);
    // Read each time, because the session may be open in another process too.
    const plan = await this.store.read(sessionId).catch((error: unknown) => {
      this.views.delete(sessionId);
      throw error;
    });
    this.show(sessionId, plan);
    const { draft: open, request } = plan;
    const word = rest.toLowerCase();
    if (word === "quit" || word === "cancel") return this.quit(sessionId, plan);
    if (request && (await this.isAwaited(request)))
      throw new Error("the planner is still at work. Wait for it, or stop it with /plan quit.");
    if (word === "resume") return this.resume(sessionId, plan);
    // The file may hold an older plan, which must not pass for the answer.
    if (request && request.file !== open?.file && name === undefined) throw new Error(describeInterruption(request));
    const changes = /^revise(?:\s+|$)(.*)/is.exec(rest)?.[1];
    if (changes === undefined && !["", "show", "approve"].includes(word)) {
      // A mistyped word must not replace the plan.
      if (open && name === undefined) throw new Error(`${open.file} is still open. Use ${CHOICES}.`);
      return this.start(sessionId, plan, { file: name ?? DEFAULT_FILE }, rest);
    }

    const draft = name !== undefined && name !== open?.file ? { file: name } : open;
    if (!draft && word === "") return USAGE;
    if (!draft) throw new Error(`no plan is open in this session. ${USAGE} /plan:FILE show opens an earlier one.`);
    if (changes === "") throw new Error("say what should change: /plan revise <changes>.");
    const file = this.openFile(draft);
    const text = await file.read();
    if (word === "approve") return this.approve(sessionId, file, text);
    if (changes !== undefined) {
      const asked = `The plan's file now reads:\n\n${text}\n\nAnswer with the whole plan again, with these changes:\n${changes}`;
      return this.askPlanner(sessionId, { draft, request }, draft, asked);
    }
    if (draft !== open) await this.save(sessionId, { draft });
    const note = request && draft === open ? `\nNote: ${describeInterruption(request)}` : "";
    return `${summarize(file, text)}${note}\n\nThe file reads:\n${text.trimEnd()}`;
  }

  private async start(sessionId: string, plan: OpenPlan, target: Draft, requirement: string): Promise<string> {
    await this.openFile(target).locate();
    // The host titles a session after its first prompt, and a command is none.
    await this.host.conversations
      .suggestTitle(sessionId, `Plan: ${toOneLine(requirement, 60)}`)
      .catch(ignore("the session keeps the default title"));
    const conversation = (await this.host.conversations.read(sessionId))
      .flatMap(({ role, text }) => (text.trim() ? `${role}: ${text}` : []))
      .join("\n\n")
      .slice(-CONVERSATION_CHARACTERS);
    const background =
      conversation && `The end of the conversation so far, as background:\n${quoteLines(conversation)}\n\n`;
    return this.askPlanner(sessionId, plan, target, `${background}Write a plan for this requirement:\n${requirement}`);
  }

  private async resume(sessionId: string, plan: OpenPlan): Promise<string> {
    if (!plan.request) throw new Error(`the planner was not interrupted, so there is nothing to resume. ${USAGE}`);
    return this.askPlanner(sessionId, plan, plan.request, plan.request.text);
  }

  /** The id comes from a file. If it named the user's session or a worker, the request would run with their rights. */
  private async findPlanner(sessionId: string, id: string | undefined): Promise<string | undefined> {
    const info = id ? await this.host.describe(id) : undefined;
    return info?.parent === sessionId && !info.worker ? info.id : undefined;
  }

  /** A host may go on with the planner's turn after a restart, although nobody waits for the answer. */
  private async stopPlanner(sessionId: string, { planner }: PlannerRequest): Promise<void> {
    if (await this.findPlanner(sessionId, planner)) await this.host.conversations.stop(planner);
  }

  private async askPlanner(sessionId: string, plan: OpenPlan, target: Draft, text: string): Promise<string> {
    const { conversations } = this.host;
    const { file, written } = target;
    if (plan.request) await this.stopPlanner(sessionId, plan.request);
    const planner =
      (await this.findPlanner(sessionId, target.planner)) ??
      (await conversations.createChild(sessionId, `Plan: ${toOneLine(file, 80)}`, PLANNER));
    const request = { file, written, planner, text, id: nonce(), owner: await currentOwner() };
    await this.save(sessionId, { draft: plan.draft, request });
    this.awaited.add(request.id);
    const answer = conversations.ask(planner, text, sessionId, PLANNER);
    const settle = (): Promise<void> =>
      this.serial.run(() => this.settle(sessionId, request, answer).finally(() => this.awaited.delete(request.id)));
    answer
      .then(settle, () => (this.isUnloaded ? undefined : settle()))
      .catch((error: unknown) => this.host.report(`a plan's state cannot be stored: ${errorText(error)}`));
    return `Planning into ${file}. The planner only reads; /plan quit stops it.`;
  }

  private async settle(sessionId: string, request: PlannerRequest, answer: Promise<string>): Promise<void> {
    const plan = await this.store.read(sessionId);
    // After /plan quit the answer is dropped.
    if (plan.request?.id !== request.id) return;
    const file = this.openFile(request);
    let { draft } = plan;
    let key: string | undefined;
    let news: string;
    try {
      const text = `${stripFence(await answer)}\n`;
      if (text === "\n") throw new Error("the planner's answer is empty");
      const backup = await file.write(text);
      draft = { file: file.name, planner: request.planner, written: file.written };
      key = nonce();
      news = `${summarize(file, text)}${backup ? `\nThe earlier file is kept as ${backup}.` : ""}\nNext: ${CHOICES}.`;
    } catch (error) {
      news = `error: no plan was written: ${toOneLine(errorText(error), 400).replace(/\.$/, "")}. Try again.`;
    }
    await this.save(sessionId, { draft }, key);
    this.onChange();
    await this.host.conversations.tell(sessionId, makePrintable(news), key ? "info" : "error");
  }

  private async quit(sessionId: string, { draft, request }: OpenPlan): Promise<string> {
    await this.save(sessionId, {});
    if (!request)
      return draft
        ? `Left the plan. No work was started, and ${draft.file} stays.`
        : "No plan is open in this session.";
    await this.stopPlanner(sessionId, request);
    return "Stopped the planner. No work was started.";
  }

  private async approve(sessionId: string, file: PlanFile, text: string): Promise<CommandResult> {
    const reading = readApprovablePlan(file, text);
    if ((await this.host.describe(sessionId))?.inUndo)
      throw new Error(
        "this session has undone messages, which starting work would delete. Use /redo or send a prompt.",
      );
    const ids = await addStepsToBoard(this.host.directory, sessionId, file.name, text, reading.steps);
    await this.save(sessionId, {}).catch(ignore("the work must start, and the board refuses a second approval"));
    const approved = `Approved ${file.name}: its steps are on the board (${ids.length}).`;
    const instructions = [
      `I have approved the plan in ${JSON.stringify(file.name)}. Its steps are on the board, with their dependencies: ${ids.join(", ")}.`,
      `Read the plan, then work the board until they are done. Take a ready step with taskTodos (action "claim"), do it, and set it to completed.`,
      "Where several steps are ready, you can start workers with spawn_agent, who claim them in the same way.",
      "In a git repository, give them land: true. Each then works in a worktree, and its work is checked and merged into your branch when it has finished. They start from your last commit, so commit what they need. Wait for their reports, and do not merge by hand.",
    ];
    return this.host.conversations.prompt(sessionId, instructions.join("\n")).then(
      () => ({ text: `${approved} Work starts.\n${describeReading(reading)}`, tone: "success" }),
      (error) =>
        toErrorResult(`${approved} The session did not start (${errorText(error)}). Tell it to work the board.`),
    );
  }
}
