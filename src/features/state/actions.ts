/** The state tools import this file on their first call, so that none of this code loads before it is used. */

export { StateFolder } from "../../project/state-folder.js";
export { deleteArtifact, getSkillFolder, listArtifacts, loadArtifact, saveArtifact } from "./artifacts.js";
export { getCommitMessage, getCommitMessageFile, saveCommitMessage } from "./commit-message.js";
export { clearContext, summarizeState } from "./context.js";
export { getMemory, MEMORY_FILE, setMemory, updateMemory } from "./memory.js";
export { getMode, getModeFile, listModes, startMode, stopMode, updateMode } from "./modes.js";
export { getNotepad, NOTEPAD_FILE, writeNotepad } from "./notepad.js";
export { clearTodos, createTodos, updateTodos } from "./todos/changes.js";
export { claimTodo, readClaims, releaseClaims, releaseTodos } from "./todos/claims.js";
export { findBlockers } from "./todos/dependencies.js";
export { followUp } from "./todos/follow-up.js";
export { isOpen, normalizeStatus, TODOS_FILE, type Todo, TodoList } from "./todos/list.js";
