/** All of the project's state behind one import, so that none of it loads before it is used. */
export { deleteArtifact, listArtifacts, loadArtifact, saveArtifact, skillFolder } from "./artifacts.js";
export { updateChecklist, writeChecklist } from "./checklist.js";
export { claimedTodos, claimTodo, releaseClaims, releaseTodos } from "./claims.js";
export { commitMessageFile, getCommitMessage, saveCommitMessage } from "./commit-message.js";
export { clearContext, summarizeState } from "./context.js";
export { findBlockers } from "./dependencies.js";
export { StateFolder } from "./folder.js";
export { getMemory, MEMORY_FILE, setMemory, updateMemory } from "./memory.js";
export { getMode, listModes, modeFile, startMode, stopMode, updateMode } from "./modes.js";
export { getNotepad, NOTEPAD_FILE, writeNotepad } from "./notepad.js";
export { isOpen, normalizeStatus, TODOS_FILE, type Todo, TodoList } from "./todo-list.js";
export { clearTodos, createTodos, updateTodos } from "./todos.js";
