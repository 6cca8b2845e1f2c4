import type { Editors, FeatureEnv } from "../../api/feature.js";
import type { ToolObserver } from "../../api/tool-hooks.js";
import { createOtherSessionLookup, findPrincipal, learnPrincipals, listPrincipals } from "../../sessions/principals.js";
import type { Editor } from "./edits/rules.js";

/** Besides edits, these tools need to know which session a subagent works for. */
const ON_BEHALF = new Set(["reserve_files", "bash", "shell"]);

/** Refuses edits of reserved files, and tells a session about peers' recent edits. It adds no session to the mesh. */
export function observeEdits(env: FeatureEnv, sessions: Editors): ToolObserver {
  const { storageDir } = env.options;
  const loadRules = () => import("./edits/rules.js");
  const readAncestry = (sessionId: string) => sessions.readAncestry(sessionId);

  const createEditor = async (sessionId: string): Promise<Editor> => {
    const [{ node }] = await Promise.all([sessions.manager(), learnPrincipals(sessionId, readAncestry)]);
    const findOtherName = createOtherSessionLookup(node.registry, listPrincipals(sessionId));
    return { sessionId: findPrincipal(sessionId), directory: env.directory, storageDir, findOtherName };
  };

  return {
    async beforeTool(sessionId, tool) {
      if (ON_BEHALF.has(tool)) await learnPrincipals(sessionId, readAncestry);
    },
    async beforeEdit({ sessionId, paths }) {
      const [{ checkEdit }, editor] = await Promise.all([loadRules(), createEditor(sessionId)]);
      return checkEdit(editor, paths);
    },
    async afterEdit({ sessionId, paths }) {
      const [rules, editor] = await Promise.all([loadRules(), createEditor(sessionId)]);
      // Renewing takes the lock of the state folder, and an edit must not wait for that.
      void env.guard("a reservation cannot be renewed", () => rules.renewReservations(editor, paths));
      const notes: string[][] = [];
      const parts = [rules.listWarnings, rules.recordEdit].map((part, index) =>
        env.guard("an edit cannot be followed", async () => {
          notes[index] = await part(editor, paths);
        }),
      );
      await Promise.all(parts);
      return notes.flat();
    },
    shellEnv: (sessionId) => ({ PEERMESH_SESSION: findPrincipal(sessionId), PEERMESH_DIR: storageDir }),
  };
}
