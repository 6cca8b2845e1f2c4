/** The part of OpenCode 2's plugin API that we use. Its own type package would bring some 270 others along. */
import { z } from "zod";
import type { SessionInfo } from "../../../sessions/host.js";
import type { RequestMessage } from "./transcript.js";

export interface Call {
  sessionID: string;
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
  execute(input: { sessionID: string; prompt: { text: string } }): Promise<void>;
}

interface Request {
  sessionID: string;
  system: { type: "text"; text: string }[];
  messages: RequestMessage[];
}

interface SessionHooks {
  prompt: { sessionID: string; prompt: { text: string } };
  context: Request;
  compaction: Request;
}

interface Synthetic {
  sessionID: string;
  id: string;
  text: string;
  description?: string;
  delivery: "steer";
  resume: boolean;
}

interface Assertion {
  sessionID: string;
  agent?: string;
  action: string;
  resources: string[];
  save: string[];
  metadata?: Record<string, unknown>;
  source?: { type: "tool"; messageID: string; id: string };
}

export interface RawEvent {
  type: string;
  data?: unknown;
  location?: { directory: string };
}

export interface Context {
  location: { directory: string; project?: { directory: string } };
  options: unknown;
  session: {
    get(input: { sessionID: string }): Promise<unknown>;
    synthetic(input: Synthetic): Promise<unknown>;
    hook<Name extends keyof SessionHooks>(name: Name, run: (input: SessionHooks[Name]) => unknown): Promise<unknown>;
  };
  tool: { transform(edit: (tools: { add(tool: HostTool): void }) => void): Promise<unknown> };
  command: {
    transform(edit: (commands: { add(command: HostCommand): void }) => void): Promise<unknown>;
    list(): Promise<unknown>;
  };
  agent: { list(): Promise<unknown> };
  skill: { list(): Promise<unknown> };
  permission: {
    hook(name: "evaluate", run: (request: { action: string; effect: string }) => void): Promise<unknown>;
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

const hostSession = z.object({
  id: z.string(),
  title: z.string().nullish(),
  parentID: z.string().nullish(),
  revert: z.unknown().optional(),
  time: z.object({ busy: z.number().nullish(), idle: z.number().nullish(), archived: z.number().nullish() }),
});

export async function describe({ session }: Context, sessionID: string): Promise<SessionInfo | undefined> {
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
    if (z.object({ _tag: z.string().includes("NotFound") }).safeParse(error).success) return undefined;
    throw error;
  }
}
