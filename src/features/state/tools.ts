import { relative } from "node:path";
import { z } from "zod";
import { decodeJson, defineTool, mergeSpellings, requireArg, type Tool } from "../../api/tool.js";
import { isFields, isShallow, MAX_DEPTH, without } from "../../util/json.js";
import { lazy } from "../../util/lazy.js";
import { defineStateTool } from "./define-tool.js";

const TOO_DEEP = `it is nested deeper than the limit of ${MAX_DEPTH} levels`;
const fields = lazy(() => z.looseObject({}).refine(isShallow, TOO_DEEP));

/** Moves fields that were given beside `data` into it. */
function moveIntoData(given: Record<string, unknown>, ...names: string[]): Record<string, unknown> {
  const loose = Object.entries(given).filter(([key, value]) => names.includes(key) && value !== null);
  const data = decodeJson(given.data ?? {});
  // If `data` is not an object, the schema reports it.
  if (!isFields(data)) return given;
  const twice = loose.find(([key, value]) => key in data && data[key] !== value)?.[0];
  if (twice) throw new Error(`"${twice}" and "data.${twice}" differ. Give only "data.${twice}".`);
  const rest = without(given, ...names);
  return loose.length > 0 ? { ...rest, data: { ...data, ...Object.fromEntries(loose) } } : rest;
}

const agentContext = defineStateTool({
  name: "agentContext",
  effect: "store",
  description: "Memory and notepad that all sessions of this project share.",
  args: lazy(() => ({
    action: z.enum([
      "getMemory",
      "setMemory",
      "updateMemory",
      "getNotepad",
      "setNotepad",
      "appendNotepad",
      "getActiveModes",
      "clearContext",
    ]),
    data: fields.optional().describe("Memory: {techStack, customNotes:[{note}], …}. Notepad: {content}"),
  })),
  respell: (given) => (String(given.action).endsWith("Notepad") ? moveIntoData(given, "content") : given),
  async run({ action, data }, { folder }, state) {
    switch (action) {
      case "getMemory":
        return [await state.getMemory(folder), state.MEMORY_FILE];
      case "setMemory":
      case "updateMemory":
        return [{ success: true, updatedAt: await state[action](folder, requireArg(data, "data", action)) }, ""];
      case "getNotepad":
        return [await state.getNotepad(folder), state.NOTEPAD_FILE];
      case "setNotepad":
      case "appendNotepad": {
        if (typeof data?.content !== "string") throw new Error(`the action "${action}" needs data.content, as text.`);
        await state.writeNotepad(folder, data.content, action === "setNotepad" ? "replace" : "append");
        return [{ success: true }, ""];
      }
      case "getActiveModes": {
        const modes = (await state.listModes(folder))
          .filter(({ active, error }) => active || error)
          .map(({ name, active, state, error }) => ({ name, active, startedAt: state?.started_at ?? null, error }));
        return [{ modes }, ""];
      }
      case "clearContext":
        return [{ success: true, backup: await state.clearContext(folder) }, ""];
    }
  },
});

const modeState = defineStateTool({
  name: "modeState",
  effect: "store",
  description: "Track a long-running work mode of this project.",
  args: lazy(() => ({
    action: z.enum(["start", "update", "stop", "get", "list"]),
    mode: z.string().optional(),
    data: fields.optional().describe("iteration, max_iterations, current_phase, …"),
  })),
  respell: (given) =>
    moveIntoData(
      mergeSpellings(given, "data", "state"),
      "prompt",
      "iteration",
      "max_iterations",
      "current_phase",
      "force",
    ),
  async run({ action, mode: given, data = {} }, actor, state) {
    if (action === "list") return [{ modes: await state.listModes(actor.folder) }, ""];
    const mode = requireArg(given, "mode", action);
    const file = state.getModeFile(mode);
    if (action === "get") return [{ mode, state: await state.getMode(actor.folder, mode) }, file];
    const change = { start: state.startMode, update: state.updateMode, stop: state.stopMode }[action];
    return [{ success: true, mode, state: await change(actor, mode, data) }, file];
  },
});

const artifacts = defineStateTool({
  name: "artifacts",
  effect: "store",
  description: "Keep a skill's results for this and other sessions.",
  args: lazy(() => ({
    action: z.enum(["save", "load", "list", "delete"]),
    skillName: z.string(),
    artifact: z
      .union([z.looseObject({}), z.array(z.unknown()), z.string()])
      .refine(isShallow, TOO_DEEP)
      .optional(),
    filename: z.string().optional(),
  })),
  respell: (given) => mergeSpellings(given, "skillName", "skill"),
  async run({ action, skillName, artifact, filename }, actor, state) {
    const { folder } = actor;
    switch (action) {
      case "save": {
        const path = await state.saveArtifact(actor, skillName, requireArg(artifact, "artifact", action), filename);
        return [{ success: true, path }, ""];
      }
      case "load": {
        const found = await state.loadArtifact(actor, skillName, filename);
        return [found, relative(folder.path, found.path)];
      }
      case "list":
        return [{ artifacts: await state.listArtifacts(folder, skillName) }, state.getSkillFolder(skillName)];
      case "delete":
        return [{ success: true, path: await state.deleteArtifact(actor, skillName, filename) }, ""];
    }
  },
});

export const stateTools: Tool[] = [
  agentContext,
  modeState,
  artifacts,
  defineTool({
    name: "getSessionID",
    effect: "read",
    description: "This session's id.",
    args: {},
    run: async (_, { sessionId }) => sessionId,
  }),
  defineStateTool({
    name: "saveCommitMessage",
    effect: "store",
    description: "Keep a commit message for later in this session.",
    args: lazy(() => ({ commitMessage: z.string() })),
    respell: (given) => mergeSpellings(given, "commitMessage", "message"),
    async run({ commitMessage }, actor, state) {
      if (commitMessage.trim() === "") throw new Error("the commit message is empty. Give it some text.");
      const savedAt = await state.saveCommitMessage(actor, commitMessage);
      return [{ success: true, savedAt, sessionId: actor.sessionId }, ""];
    },
  }),
  defineStateTool({
    name: "getCommitMessage",
    effect: "read",
    description: "The commit message that this session saved.",
    args: {},
    run: async (_, actor, state) => [await state.getCommitMessage(actor), state.getCommitMessageFile(actor.sessionId)],
  }),
];
