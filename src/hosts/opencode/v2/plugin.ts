import { z } from "zod";
import type { Command, CommandResult } from "../../../api/command.js";
import type { Feature } from "../../../api/feature.js";
import type { AgentHost, ServiceMemory } from "../../../sessions/host.js";
import { ignore } from "../../../util/errors.js";
import { lazy } from "../../../util/lazy.js";
import { getProcessSlot } from "../../../util/process-slot.js";
import { PluginRuntime } from "../runtime.js";
import { OPENING_LINE } from "../tui/protocol.js";
import { type Context, describeSession } from "./api.js";
import { createChildSessions } from "./child-sessions.js";
import { createConversations, registerAgent } from "./conversations.js";
import { Editor } from "./editor.js";
import { handleEvent } from "./events.js";
import { RPC } from "./rpc.js";
import { createStatusPort } from "./status-port.js";
import { registerToolHooks } from "./tool-hooks.js";
import { adaptTool } from "./tools.js";
import { completeRequest, createTranscript } from "./transcript.js";

/** What each directory keeps across reloads, and how to close the instance that serves it. A reload may bring a new copy of this module. */
const directories = getProcessSlot("directories", () => new Map<string, Directory>());
type Directory = { memory: ServiceMemory; close?: () => Promise<void> };

/** The background service has the environment of whichever terminal started it, but belongs to no terminal. */
const IN_BACKGROUND = process.argv.includes("--service");
/** `opencode acp` starts a server of its own. */
const IN_EDITOR = process.env.OPENCODE_CLIENT === "acp" && process.argv.includes("--stdio");

/** A fault, or the result of a command that was typed in a session. `isNews` marks a result that comes later. */
type Notice = { text: string; sessionID?: undefined } | (CommandResult & { sessionID: string; isNews?: boolean });
type Notify = (notice: Notice) => Promise<void>;

const commandList = lazy(() =>
  z.object({ data: z.array(z.object({ name: z.string(), description: z.string().optional() })) }),
);

function findOrAddDirectory({ location, options }: Context): Directory {
  const isNamed = z.object({ name: z.string() }).safeParse(options).success;
  const directory: Directory = directories.get(location.directory) ?? {
    memory: {
      seat: IN_BACKGROUND && !isNamed ? null : undefined,
      headless: [],
      abandoned: new Set(),
      turns: new Map(),
    },
  };
  directories.set(location.directory, directory);
  return directory;
}

/** A user's own command of the same name stays theirs. */
async function listOwnCommands(ctx: Context, offered: readonly Command[]): Promise<string[]> {
  const listed = commandList.parse(await ctx.command.list()).data;
  const isTaken = (name: string, ours: string): boolean =>
    listed.some((one) => one.name === name && one.description !== ours);
  return offered.filter(({ name, description }) => !isTaken(name, description)).map(({ name }) => name);
}

async function register(ctx: Context, runtime: PluginRuntime, notify: Notify): Promise<void> {
  const { features } = runtime;
  await ctx.tool.transform((tools) => {
    for (const tool of features.tools) tools.add(adaptTool(tool, ctx, runtime));
  });
  await ctx.command.transform((commands) => {
    for (const command of features.commands.filter(({ freeText }) => freeText !== "terminal")) {
      commands.add({
        name: command.name,
        description: command.description,
        execute: async ({ sessionID, prompt }) =>
          notify({ sessionID, ...(await runtime.runCommand(command, prompt.text, sessionID)) }),
      });
    }
  });
  await registerToolHooks(ctx, features.hooks, runtime.prompts);
  await ctx.session.hook("prompt", ({ sessionID, prompt }) =>
    runtime.prompted(sessionID, prompt.text === OPENING_LINE ? "peer" : "person"),
  );
  await ctx.session.hook("context", async ({ sessionID, messages }) => {
    await runtime.checkRequest(sessionID);
    runtime.status.requested(sessionID);
    completeRequest(runtime.find(sessionID), messages);
  });
  await ctx.session.hook("compaction", ({ sessionID, system }) =>
    runtime.compacting(sessionID, (text) => system.push({ type: "text", text })),
  );
  for (const { agent } of features.commands) if (agent) await registerAgent(ctx, agent);
}

export async function setup(features: readonly Feature[], given: unknown): Promise<(() => Promise<void>) | undefined> {
  // Version 1 calls this too, with a context that has no sessions.
  if (!(given as Partial<Context> | undefined)?.session) return undefined;
  const ctx = given as Context;
  const directory = findOrAddDirectory(ctx);
  await directory.close?.();

  const { events } = await ctx.rpc.register(RPC, {
    async address() {
      await started;
      const commands = await listOwnCommands(ctx, runtime.features.commands);
      const address = await runtime.address(() => commands);
      return address ? { address } : {};
    },
  });
  const notify: Notify = async (notice) => {
    await events.emit("notice", notice).catch(ignore("there is no other place to report it"));
    if (notice.sessionID) await editor?.answer(notice.sessionID, notice.text);
  };
  const host: AgentHost = {
    directory: ctx.location.directory,
    service: directory.memory,
    children: createChildSessions(ctx),
    conversations: createConversations(ctx, (sessionID, text, tone = "info") =>
      notify({ sessionID, text, tone, isNews: true }),
    ),
    describe: (id) => describeSession(ctx, id),
    transcript: (id) => editor?.wrapTranscript(id, createTranscript(ctx, id)) ?? createTranscript(ctx, id),
    report: (text) => void notify({ text }),
  };
  const runtime: PluginRuntime = new PluginRuntime(
    host,
    createStatusPort(ctx, host.conversations),
    ctx.options,
    IN_BACKGROUND ? { ...process.env, PEERMESH_NAME: "" } : process.env,
  );
  const editor: Editor | undefined = IN_EDITOR ? new Editor(ctx, runtime) : undefined;
  const toolNames = new Map<string, string>();
  const stop = new AbortController();
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    stop.abort();
    closing ??= runtime.close();
    return closing;
  };
  directory.close = close;
  const started = runtime.start(features);

  // Subscribe before the features have loaded: after a reload, a turn may end meanwhile.
  void runtime.features.guard("the host's events have stopped", async () => {
    try {
      for await (const event of ctx.event.subscribe({ signal: stop.signal })) {
        const pass = (): void => handleEvent(event, { runtime, ctx, toolNames });
        await runtime.features.guard("an event cannot be followed", () =>
          editor ? editor.intercept(event, pass) : pass(),
        );
      }
    } catch (error) {
      if (!stop.signal.aborted) throw error;
    }
  });
  await started;
  await runtime.features.guard("this OpenCode lacks part of the plugin API", async () => {
    await register(ctx, runtime, notify);
    await editor?.register();
  });
  return close;
}
