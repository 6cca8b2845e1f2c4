/** The terminal side of the seam. A terminal may run in another process than its server, and be of another release. */
import { z } from "zod";
import type { Command, CommandResult } from "./command.js";
import { type Row, row } from "./rows.js";
import type { Screen } from "./screen.js";

/** What the server pushes to a terminal on each change. A feature adds fields with `describeSession`, and parses them. */
export const view = z.looseObject({
  name: z.string(),
  /** The id of the terminal's name mailbox. */
  desk: z.string().optional(),
  /** The commands that are ours: a user's own command of the same name stays theirs. */
  commands: z.array(z.string()),
  /** One row for each other terminal, server or script that is online. */
  peers: z.array(
    z.object({
      /** The address to write to. */
      to: z.string(),
      name: z.string(),
      state: z.string(),
      directory: z.string(),
      title: z.string().optional(),
      queued: z.number(),
      notes: z.array(z.string()).default([]),
    }),
  ),
  /** Absent until the server has listed its peers, and if it is of an earlier release. */
  team: z
    .object({
      /** The peers and workers of this project, and the other projects' terminals, servers and scripts. */
      rows: z.array(row),
      /** This terminal, which is not among the rows. */
      own: row.optional(),
      project: z.string(),
      /** The ids of the rows whose session this terminal can show. */
      openable: z.array(z.string()),
      /** The option of that name. */
      notify: z.boolean(),
    })
    .optional()
    .catch(undefined),
  held: z.array(z.object({ key: z.string(), from: z.string() })),
  /** How many accepted messages cannot be delivered before the next prompt. */
  waiting: z.number(),
  /** The latest of them that came while this terminal was open and asks for a turn. */
  fresh: z.object({ key: z.string(), from: z.string() }).optional(),
  /** The latest message that went into a session which this terminal no longer shows. */
  offScreen: z.object({ key: z.string(), from: z.string(), title: z.string() }).optional(),
  problems: z.array(z.string()),
});
export type View = z.infer<typeof view>;

/** An older server sends only `peers`. */
export function listRows({ team, peers }: View): Row[] {
  const unknown = { isWorker: false, isOnline: true, needs: [], held: 0, project: "" };
  return team?.rows ?? peers.map((peer) => ({ ...peer, ...unknown, id: peer.to }));
}

/** An older server answers with text alone, so its wording is all there is to go by. */
function readOldResult(text: string): CommandResult {
  if (text.startsWith("Outbox (")) return { text, tone: "info", isPage: true, ifEmpty: "Nothing has been sent." };
  if (/^(error|refused|full):/.test(text)) return { text, tone: "error" };
  if (/^(queued|held):/.test(text)) return { text, tone: "warning" };
  return { text, tone: /^(delivered|Accepted|Approved|You are now)/.test(text) ? "success" : "info" };
}

/** The answer to a request with `typed: true`. A request without it comes from an older terminal, and gets the text. */
export const commandResult: z.ZodType<CommandResult> = z.union([
  z.string().transform(readOldResult),
  z.object({
    text: z.string(),
    tone: z.enum(["info", "success", "warning", "error"]).catch("info"),
    isPage: z.boolean().optional(),
    ifEmpty: z.string().optional(),
  }),
]);

export interface TypedCommand {
  name: string;
  words: string;
}

export interface TerminalEnv {
  readonly screen: Screen;
  /** Undefined while the server is out of reach. */
  readonly view: View | undefined;
  /** Runs a command in the server, for the session on screen. */
  runOnServer(command: TypedCommand): Promise<CommandResult>;
  /** Calls one of the `terminalRequests` of the feature's server part. */
  ask(request: string, args: unknown): Promise<unknown>;
  /** Returns false if the result is an error. */
  toast(result: CommandResult): boolean;
}

/** What a feature adds to a terminal. A command that only answers with text needs none of this. */
export interface TerminalParts {
  commands?: Pick<Command, "name" | "description" | "freeText">[];
  /** Runs one of `commands`, and returns whether it succeeded. Undefined leaves it to the next feature that lists it, or else to the server. */
  run?(command: TypedCommand): Promise<boolean | undefined>;
  /** Recognizes a spelling other than `/name words`. */
  parse?(prompt: string): TypedCommand | undefined;
  /** Called on Tab. Returns the prompt's new text, or undefined to leave the key to the host. */
  complete?(prompt: string): string | undefined;
  /** Whether the prompt starts a command with free text. A paste then goes in whole, and is not folded into a label. */
  takesPaste?(prompt: string): boolean;
  onView?(view: View, previous: View | undefined): void;
}
