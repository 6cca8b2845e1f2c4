/** All of the project's state behind one import, so that none of it loads before it is used. */

export { StateFolder } from "../../project/state-folder.js";
export { updateChecklist, writeChecklist } from "../checklist/checklist.js";
export { deleteArtifact, listArtifacts, loadArtifact, saveArtifact, skillFolder } from "./artifacts.js";
export { commitMessageFile, getCommitMessage, saveCommitMessage } from "./commit-message.js";
export { clearContext, summarizeState } from "./context.js";
export { getMemory, MEMORY_FILE, setMemory, updateMemory } from "./memory.js";
export { getMode, listModes, modeFile, startMode, stopMode, updateMode } from "./modes.js";
export { getNotepad, NOTEPAD_FILE, writeNotepad } from "./notepad.js";
export { clearTodos, createTodos, updateTodos } from "./todos/changes.js";
export { claimedTodos, claimTodo, releaseClaims, releaseTodos } from "./todos/claims.js";
export { findBlockers } from "./todos/dependencies.js";
export { isOpen, normalizeStatus, TODOS_FILE, type Todo, TodoList } from "./todos/list.js";
