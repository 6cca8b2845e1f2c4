/** The part of OpenCode 2's plugin API that we use. Its own type package would bring some 270 others along. */
import { z } from "zod";
import type { Model, Rule } from "../../../sessions/child-sessions.js";
import type { SessionInfo } from "../../../sessions/host.js";
import { lazy } from "../../../util/lazy.js";

interface Call extends InSession {
  agent: string;
  messageID: string;
  id: string;
  signal: AbortSignal;
  progress(update: Record<string, unknown>): Promise<void>;
}

export interface HostTool {
  name: string;
  description: string;
  input: unknown;
  options: { codemode: false };
  execute(input: unknown, call: Call): Promise<{ content: string }>;
}

interface HostCommand {
  name: string;
  description: string;
  execute(input: InSession & { prompt: { text: string } }): Promise<void>;
}

export interface RequestMessage {
  id?: string;
  role: string;
  content: { type: string; text?: string }[];
}

type InSession = { sessionID: string };
export type Env = Record<string, string | undefined>;
type Hook<Inputs> = <Name extends keyof Inputs>(name: Name, run: (input: Inputs[Name]) => unknown) => Promise<unknown>;
type Transform<Editor> = (edit: (editor: Editor) => void) => Promise<unknown>;

interface Request extends InSession {
  agent: string;
  tools: Record<string, unknown>;
  system: { type: "text"; text: string }[];
  messages: RequestMessage[];
}

interface Execution extends InSession {
  id: string;
  tool: string;
  agent: string;
  input: unknown;
  /** Set after a call that succeeded. */
  result?: { content?: string | object[]; metadata?: unknown };
}

interface Synthetic extends InSession {
  id: string;
  text: string;
  description?: string;
  delivery: "steer";
  resume: boolean;
}

interface Assertion extends InSession {
  agent?: string;
  action: string;
  resources: string[];
  save: string[];
  metadata?: Record<string, unknown>;
  source?: { type: "tool"; messageID: string; id: string };
}

interface NewSession {
  parentID: string;
  title: string;
  agent: string;
  model?: Model;
  permissions?: Rule[];
  location?: { directory: string };
}

export interface RawEvent {
  type: string;
  data?: unknown;
  location?: { directory: string };
}

export interface Context {
  location: { directory: string; project?: { directory: string } };
  options: unknown;
  session: Record<"context" | "wait" | "interrupt" | "remove", (input: InSession) => Promise<unknown>> & {
    create(input: NewSession): Promise<{ id: string }>;
    get(input: InSession): Promise<{ model?: object; title?: string | null }>;
    update(input: InSession & { title: string }): Promise<unknown>;
    list(input: { parentID?: string; cursor?: string; limit: number }): Promise<unknown>;
    prompt(input: InSession & { text: string; id?: string; resume?: boolean }): Promise<unknown>;
    synthetic(input: Synthetic): Promise<unknown>;
    move(input: InSession & { directory: string }): Promise<unknown>;
    switchModel(input: InSession & { model: object }): Promise<unknown>;
    hook: Hook<{ prompt: InSession & { prompt: { text: string } }; context: Request; compaction: Request }>;
  };
  tool: {
    transform: Transform<{ add(tool: HostTool): void }>;
    hook: Hook<Record<"execute.before" | "execute.after", Execution>>;
  };
  shell: { hook: Hook<{ "create.before": { env: Env } }> };
  command: { list(): Promise<unknown>; transform: Transform<{ add(command: HostCommand): void }> };
  agent: {
    list(input?: { location: { directory: string } }): Promise<unknown>;
    transform: Transform<{ update(id: string, edit: (agent: object) => void): void }>;
  };
  model: { list(): Promise<unknown> };
  skill: { list(): Promise<unknown> };
  permission: {
    hook: Hook<{ evaluate: { action: string; effect: string } }>;
    list(input: InSession): Promise<unknown>;
    assert(input: Assertion): Promise<void>;
    reply(input: { sessionID: string; requestID: string; decision: "once" | "reject" }): Promise<unknown>;
  };
  event: { subscribe(options: { signal: AbortSignal }): AsyncIterable<RawEvent> };
  rpc: {
    register(
      definition: object,
      handlers: object,
    ): Promise<{ events: { emit(name: string, data: object): Promise<void> } }>;
  };
}

const hostSession = lazy(() =>
  z.object({
    id: z.string(),
    title: z.string().nullish(),
    parentID: z.string().nullish(),
    revert: z.unknown().optional(),
    time: z.object({ busy: z.number().nullish(), idle: z.number().nullish(), archived: z.number().nullish() }),
  }),
);

export function isNotFound(error: unknown): boolean {
  return z.object({ _tag: z.string().includes("NotFound") }).safeParse(error).success;
}

export async function describeSession({ session }: Context, sessionID: string): Promise<SessionInfo | undefined> {
  try {
    const { id, title, parentID, revert, time } = hostSession.parse(await session.get({ sessionID }));
    // A turn that a killed service left open is older than this process.
    const busy = (time.busy ?? 0) > Math.max(time.idle ?? 0, performance.timeOrigin);
    return {
      id,
      title: (title ?? "New session").slice(0, 200),
      parent: parentID ?? undefined,
      inUndo: Boolean(revert),
      archived: Boolean(time.archived),
      busy,
    };
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}
