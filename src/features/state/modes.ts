import type { Actor } from "../../project/actor.js";
import { checkFileName, type StateFolder } from "../../project/state-folder.js";
import { errorText } from "../../util/errors.js";
import { createShapeError, type Fields, isFields, without } from "../../util/json.js";

const SUFFIX = "-state.json";
/** These fields describe one run of a mode, and are dropped when it starts again. */
const RUN_FIELDS = ["completed_at", "iteration", "max_iterations", "current_phase"];

interface Mode {
  name: string;
  active: boolean;
  state: Fields | null;
  /** Why its file cannot be read. */
  error?: string;
}

export function getModeFile(mode: string): string {
  return checkFileName(mode, "a mode") + SUFFIX;
}

export async function getMode(folder: StateFolder, mode: string): Promise<Fields | null> {
  const state = (await folder.json(getModeFile(mode)))?.value ?? null;
  if (state === null || isFields(state)) return state;
  throw createShapeError(folder.resolvePath(getModeFile(mode)), `one object, such as {"active": true}`);
}

/** One unreadable file does not hide the other modes. */
export async function listModes(folder: StateFolder): Promise<Mode[]> {
  const modes: Mode[] = [];
  for (const file of await folder.list("")) {
    if (!file.endsWith(SUFFIX)) continue;
    const name = file.slice(0, -SUFFIX.length);
    try {
      const state = await getMode(folder, name);
      modes.push({ name, active: state?.active === true, state });
    } catch (error) {
      modes.push({ name, active: false, state: null, error: errorText(error) });
    }
  }
  return modes;
}

export function markStopped(state: Fields): Fields {
  const completed_at = (state.active !== true && state.completed_at) || new Date().toISOString();
  return { ...state, active: false, completed_at };
}

type Change = (before: Fields | null) => Fields | Promise<Fields>;

function changeMode(folder: StateFolder, mode: string, change: Change): Promise<Fields> {
  const file = getModeFile(mode);
  return folder.change(async (write) => {
    const state = await change(await getMode(folder, mode));
    await write.json(file, state);
    return state;
  });
}

function requireStarted(mode: string, state: Fields | null): Fields {
  if (state) return state;
  throw new Error(`the mode "${mode}" has never been started. Start it first.`);
}

export function startMode({ folder, sessionId, findOtherName }: Actor, mode: string, data: Fields): Promise<Fields> {
  return changeMode(folder, mode, async (before) => {
    const holder = before?.active === true && data.force !== true && (await findOtherName(before.session_id));
    if (holder) {
      throw new Error(
        `the mode "${mode}" is being run by "${holder}" (${before.session_id}). Ask it to stop, or take over with data.force: true.`,
      );
    }
    const own = { active: true, started_at: new Date().toISOString(), session_id: sessionId };
    return { ...without(before ?? {}, ...RUN_FIELDS), iteration: 0, ...without(data, "force"), ...own };
  });
}

export function updateMode({ folder }: Actor, mode: string, data: Fields): Promise<Fields> {
  return changeMode(folder, mode, (before) => ({ ...requireStarted(mode, before), ...without(data, "session_id") }));
}

export function stopMode({ folder }: Actor, mode: string, data: Fields): Promise<Fields> {
  return changeMode(folder, mode, (before) => ({
    ...markStopped(requireStarted(mode, before)),
    ...without(data, "session_id", "active", "completed_at"),
  }));
}
