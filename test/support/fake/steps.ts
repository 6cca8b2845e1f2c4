/** One step of a turn: a model request, the answer that it stores, and the tool that the answer calls. */
import type { Instance } from "./instance.js";
import { askModel, type ModelReply, RetryAborted } from "./model-client.js";
import { isHidden, type Question, Rejected, type Rule } from "./permissions.js";
import { createId, type Message, type MessageInfo, now } from "./store.js";
import { listTools, type Tool } from "./tools.js";

interface Step {
  instance: Instance;
  /** The message to answer. */
  user: MessageInfo;
  messages: Message[];
  signal: AbortSignal;
}

/** The scripted model knows a request for a summary by these words. */
const SUMMARY_PROMPT = "Summarize the conversation.\n<template>\n## Objective\n</template>";

/** Returns whether the turn may go on. */
export function answer(step: Step) {
  const { instance, user } = step;
  return writeAnswer(step, {}, async (info) => {
    const agent = instance.getAgent(user.agent);
    const rules = [...agent.permission, ...(instance.store.get(user.sessionID).permission ?? [])];
    const tools = listTools(instance).filter(({ name }) => !isHidden(name, rules));
    const messages = await transform(instance, step.messages);
    const reply = await ask(step, info, { system: agent.prompt, messages, tools });
    if (reply.call) return runTool(step, info, reply.call, tools, rules);
    instance.store.savePart(info, { type: "text", text: reply.text, time: { start: now() } });
    return true;
  });
}

/** Returns whether the turn may go on. */
export function summarize(step: Step) {
  const { instance, user } = step;
  return writeAnswer(step, { summary: true, agent: "compaction" }, async (info) => {
    const output = { context: [] };
    await instance.callHook("experimental.session.compacting", { sessionID: user.sessionID }, output);
    const messages = await transform(instance, step.messages.slice(0, -1));
    messages.push({ info: user, parts: [{ type: "text", text: [SUMMARY_PROMPT, ...output.context].join("\n\n") }] });
    const { text } = await ask(step, info, { messages, tools: [] });
    instance.store.savePart(info, { type: "text", text, time: { start: now() } });
    return true;
  });
}

async function ask(step: Step, info: MessageInfo, request: { system?: string; messages: Message[]; tools: Tool[] }) {
  const onText = (delta: string) => step.instance.emit("message.part.delta", { sessionID: info.sessionID, delta });
  const reply = await askModel({ ...step, ...request, onText });
  Object.assign(info, { tokens: reply.tokens, cost: reply.cost, finish: reply.finish });
  return reply;
}

/** Stores an assistant message for `fill` to complete. A failure is stored on it and ends the turn. */
async function writeAnswer(step: Step, fields: Partial<MessageInfo>, fill: (info: MessageInfo) => Promise<boolean>) {
  const { instance, user, signal } = step;
  const { id: parentID, sessionID, agent, model } = user;
  const { info } = instance.store.saveMessage({
    id: createId("msg"),
    role: "assistant",
    sessionID,
    parentID,
    agent,
    modelID: model.modelID,
    time: { created: now() },
    ...fields,
  });
  try {
    const goesOn = await fill(info);
    signal.throwIfAborted();
    instance.store.addUsage(info);
    instance.store.savePart(info, { type: "step-finish", reason: info.finish });
    return goesOn;
  } catch (error) {
    if (error instanceof RetryAborted) return false;
    info.error = { name: signal.aborted ? "MessageAbortedError" : error.name, data: { message: error.message } };
    instance.emit("session.error", { sessionID, error: info.error });
    // The turn goes on with a compaction.
    return info.error.name === "ContextOverflowError" && !info.summary;
  } finally {
    instance.store.saveMessage(info);
  }
}

/** What plugins change here goes into this one request, and is not stored. */
async function transform(instance: Instance, stored: Message[]) {
  const messages = structuredClone(stored);
  await instance.callHook("experimental.chat.messages.transform", {}, { messages });
  return messages;
}

/** Returns false if the user rejected a permission prompt, which ends the turn. */
async function runTool(step: Step, info: MessageInfo, call: ModelReply["call"], tools: Tool[], rules: Rule[]) {
  const { instance, signal } = step;
  const { sessionID, id: messageID, agent } = info;
  const { id: callID, name, args } = call;
  const running = { status: "running" as const, input: args };
  const part = instance.store.savePart(info, {
    type: "tool",
    tool: name,
    callID,
    state: { status: "pending", input: {} },
  });
  instance.store.savePart(info, { ...part, state: running });
  const execute = async () => {
    const tool = tools.find((one) => one.name === name);
    if (!tool) throw new Error(`Model tried to call unavailable tool '${name}'.`);
    await instance.callHook("tool.execute.before", { tool: name, sessionID, callID }, { args });
    const { directory, worktree } = instance;
    const ask = (question: Question) => instance.permissions.ask(sessionID, rules, question, signal);
    const context = { sessionID, messageID, callID, agent, directory, worktree, abort: signal, ask, metadata() {} };
    const result = await tool.execute(args, context);
    await instance.callHook("tool.execute.after", { tool: name, sessionID, callID, args }, result);
    return result.output;
  };
  try {
    const output = await unlessAborted(execute(), signal);
    instance.store.savePart(info, { ...part, state: { ...running, status: "completed", output } });
    return true;
  } catch (error) {
    instance.store.savePart(info, { ...part, state: { ...running, status: "error", error: error.message } });
    return !(error instanceof Rejected);
  }
}

/** Esc does not wait for a tool to return. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal) {
  let abort: () => void;
  return new Promise<T>((resolve, reject) => {
    abort = () => reject(new Error("Tool execution aborted"));
    signal.addEventListener("abort", abort);
    work.then(resolve, reject);
  }).finally(() => signal.removeEventListener("abort", abort));
}
