import { type CommandResult, toErrorResult } from "../../api/command.js";
import type { AgentHost } from "../../sessions/host.js";
import { Serial } from "../../util/async.js";
import { errorText, ignore } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import { makePrintable, pluralize, quoteLines, toOneLine } from "../../util/text.js";
import { addStepsToBoard } from "./board.js";
import { PlanFile } from "./file.js";
import { describeReading, type PlanReading, readPlan } from "./parser/steps.js";
import { PLANNER } from "./planner.js";

const DEFAULT_FILE = "plan.md";
const CONVERSATION_CHARACTERS = 20_000;
const CHOICES = "/plan show, /plan approve, /plan revise <changes> or /plan quit";
const USAGE = "Use /plan <requirement>, or /plan:FILE <requirement>.";

interface Draft {
  file: PlanFile;
  planner?: string;
  isWorking?: boolean;
  /** New with each answer of the planner. */
  key?: string;
}

/** `:FILE` may lead the words, in quotes if it has spaces. */
function splitFileName(words: string): { name?: string; rest: string } {
  if (!words.startsWith(":")) return { rest: words };
  const [, inQuotes, bare, rest = ""] = /^:(?:"([^"]+)"|([^\s"]+))(?:\s+(.*))?$/s.exec(words) ?? [];
  const name = inQuotes ?? bare;
  if (!name) throw new Error(`a file name has to follow the colon, in quotes if it has spaces. ${USAGE}`);
  return { name, rest };
}

function readApprovablePlan({ name }: PlanFile, text: string): PlanReading {
  try {
    return readPlan(text);
  } catch (cause) {
    throw new Error(`${name} cannot be approved: ${errorText(cause)}, or use /plan revise <changes>.`, { cause });
  }
}

function summarize(file: PlanFile, text: string): string {
  try {
    const reading = readApprovablePlan(file, text);
    return `The plan is in ${file.name}: ${pluralize(reading.steps.length, "step")}.\n${describeReading(reading)}`;
  } catch (error) {
    return errorText(error);
  }
}

/** Models like to wrap a whole document in a code fence. */
function stripFence(answer: string): string {
  return /^(`{3,})(?:markdown|md)\n(.*)\n\1$/s.exec(answer.trim())?.[2] ?? answer.trim();
}

/** The plans of one directory's sessions, from requirement to approval. Only a typed command gets here. */
export class Plans {
  private readonly drafts = new Map<string, Draft>();
  private readonly serial = new Serial();

  constructor(
    private readonly host: AgentHost,
    private readonly onChange: () => void,
  ) {}

  findDraft(sessionId: string): { file: string; key?: string } | undefined {
    const draft = this.drafts.get(sessionId);
    return draft && { file: draft.file.name, key: draft.key };
  }

  /** Carries out what a person typed after /plan. It does not wait for the planner. */
  async run(sessionId: string, words: string): Promise<CommandResult> {
    const answer = await this.serial.run(() => this.dispatch(sessionId, words)).finally(this.onChange);
    const { text, tone } = typeof answer === "string" ? { text: answer, tone: "info" as const } : answer;
    return { text: makePrintable(text), tone };
  }

  private async dispatch(sessionId: string, words: string): Promise<string | CommandResult> {
    const { name, rest } = splitFileName(words);
    const open = this.drafts.get(sessionId);
    const word = rest.toLowerCase();
    if (word === "quit") return this.quit(sessionId);
    if (open?.isWorking) throw new Error("the planner is still at work. Wait for it, or stop it with /plan quit.");
    const changes = /^revise(?:\s+|$)(.*)/is.exec(rest)?.[1];
    if (changes === undefined && !["", "show", "approve"].includes(word)) {
      // A mistyped word must not replace the plan.
      if (open && name === undefined) throw new Error(`${open.file.name} is still open. Use ${CHOICES}.`);
      return this.start(sessionId, new PlanFile(this.host.directory, name ?? DEFAULT_FILE), rest);
    }

    const isOther = name !== undefined && name !== open?.file.name;
    const draft = isOther ? { file: new PlanFile(this.host.directory, name) } : open;
    if (!draft && word === "") return USAGE;
    if (!draft) throw new Error(`no plan is open in this session. ${USAGE} /plan:FILE show opens an earlier one.`);
    if (changes === "") throw new Error("say what should change: /plan revise <changes>.");
    const text = await draft.file.read();
    if (word === "approve") return this.approve(sessionId, draft.file, text);
    this.drafts.set(sessionId, draft);
    if (changes === undefined) return `${summarize(draft.file, text)}\n\nThe file reads:\n${text.trimEnd()}`;
    const request = `The plan's file now reads:\n\n${text}\n\nAnswer with the whole plan again, with these changes:\n${changes}`;
    return this.askPlanner(sessionId, draft, request);
  }

  private async start(sessionId: string, file: PlanFile, requirement: string): Promise<string> {
    await file.locate();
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
    return this.askPlanner(sessionId, { file }, `${background}Write a plan for this requirement:\n${requirement}`);
  }

  private async askPlanner(sessionId: string, draft: Draft, request: string): Promise<string> {
    const { drafts } = this;
    const { conversations } = this.host;
    const { file } = draft;
    const planner =
      draft.planner ?? (await conversations.createChild(sessionId, `Plan: ${toOneLine(file.name, 80)}`, PLANNER));
    const before = drafts.get(sessionId);
    const working: Draft = { file, planner, isWorking: true };
    drafts.set(sessionId, working);

    const settle = async (answer: Promise<string>): Promise<void> => {
      // After /plan quit the answer is dropped.
      if (drafts.get(sessionId) !== working) return;
      let news: string;
      let tone: "info" | "error" = "info";
      try {
        const text = `${stripFence(await answer)}\n`;
        if (text === "\n") throw new Error("the planner's answer is empty");
        const backup = await file.write(text);
        drafts.set(sessionId, { file, planner, key: nonce() });
        news = `${summarize(file, text)}${backup ? `\nThe earlier file is kept as ${backup}.` : ""}\nNext: ${CHOICES}.`;
      } catch (error) {
        if (before) drafts.set(sessionId, before);
        else drafts.delete(sessionId);
        tone = "error";
        news = `error: no plan was written: ${toOneLine(errorText(error), 400).replace(/\.$/, "")}. Try again.`;
      }
      this.onChange();
      await conversations.tell(sessionId, makePrintable(news), tone);
    };
    const answer = conversations.ask(planner, request, sessionId, PLANNER);
    const queue = (): Promise<void> => this.serial.run(() => settle(answer));
    answer.then(queue, queue).catch(ignore("settle reports each failure to the user"));
    return `Planning into ${file.name}. The planner only reads; /plan quit stops it.`;
  }

  private async quit(sessionId: string): Promise<string> {
    const draft = this.drafts.get(sessionId);
    if (!draft) return "No plan is open in this session.";
    this.drafts.delete(sessionId);
    if (!draft.isWorking) return `Left the plan. No work was started, and ${draft.file.name} stays.`;
    if (draft.planner) await this.host.conversations.stop(draft.planner);
    return "Stopped the planner. No work was started.";
  }

  private async approve(sessionId: string, file: PlanFile, text: string): Promise<CommandResult> {
    const reading = readApprovablePlan(file, text);
    if ((await this.host.describe(sessionId))?.inUndo)
      throw new Error(
        "this session has undone messages, which starting work would delete. Use /redo or send a prompt.",
      );
    const ids = await addStepsToBoard(this.host.directory, sessionId, file.name, text, reading.steps);
    this.drafts.delete(sessionId);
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
