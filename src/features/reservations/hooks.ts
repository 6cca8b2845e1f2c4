import type { FeatureEnv, Sessions } from "../../api/feature.js";
import type { ToolObserver } from "../../api/tool-hooks.js";
import {
  type Ancestry,
  createRivalLookup,
  findPrincipal,
  learnPrincipals,
  listPrincipals,
} from "../../sessions/principals.js";
import type { Editor } from "./edits/rules.js";

/** Besides edits, the tools that need to know whom a subagent acts for. */
const ON_BEHALF = new Set(["reserve_files", "bash", "shell"]);

/** Makes reservations bind, and tells of peers' recent edits. It puts no session on the mesh. */
export function observeEdits(env: FeatureEnv, host: Sessions): ToolObserver {
  const { storageDir } = env.options;
  const rule = () => import("./edits/rules.js");

  const readAncestry = (sessionId: string): Promise<Ancestry | undefined> => host.readAncestry(sessionId);

  const editorOf = async (sessionId: string): Promise<Editor> => {
    const [{ node }] = await Promise.all([host.manager(), learnPrincipals(sessionId, readAncestry)]);
    const rival = createRivalLookup(node.registry, listPrincipals(sessionId));
    return { sessionId: findPrincipal(sessionId), directory: env.directory, storageDir, rival };
  };

  return {
    async beforeTool(sessionId, tool) {
      if (ON_BEHALF.has(tool)) await learnPrincipals(sessionId, readAncestry);
    },
    async beforeEdit({ sessionId, paths }) {
      const [{ objectionTo }, editor] = await Promise.all([rule(), editorOf(sessionId)]);
      return objectionTo(editor, paths);
    },
    async afterEdit({ sessionId, paths }) {
      const [{ recordEdit, renewByUse, warningsOn }, editor] = await Promise.all([rule(), editorOf(sessionId)]);
      // It needs the state's lock, for which no edit waits.
      void env.guard("a reservation cannot be renewed", () => renewByUse(editor, paths));
      const notes: string[][] = [];
      const parts = [warningsOn, recordEdit].map((part, index) =>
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
