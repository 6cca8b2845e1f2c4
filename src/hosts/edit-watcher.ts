import type { Editor } from "../team/edit-rule.js";
import { type Kin, learnLine, lineOf, principalOf, rivalsIn } from "../team/reservation-peers.js";
import type { Liaison } from "./liaison.js";
import type { Watcher } from "./tool-watcher.js";

/** Besides edits, the tools that need to know whom a subagent acts for. */
const ON_BEHALF = new Set(["reserve_files", "bash", "shell"]);

/** Makes reservations bind, and tells of peers' recent edits. It puts no session on the mesh. */
export function editWatcher(liaison: Liaison): Watcher {
  const { lodger } = liaison;
  const { storageDir } = lodger.options;
  const rule = () => import("../team/edit-rule.js");

  const kinOf = (sessionId: string): Promise<Kin | undefined> => liaison.kinOf(sessionId);

  const editorOf = async (sessionId: string): Promise<Editor> => {
    const [{ station, host }] = await Promise.all([lodger.office(), learnLine(sessionId, kinOf)]);
    const rival = rivalsIn(station.registry, lineOf(sessionId));
    return { sessionId: principalOf(sessionId), directory: host.directory, storageDir, rival };
  };

  return {
    async beforeCall({ sessionId, tool }) {
      if (ON_BEHALF.has(tool)) await learnLine(sessionId, kinOf);
    },
    async beforeEdit({ sessionId, paths }) {
      const [{ objectionTo }, editor] = await Promise.all([rule(), editorOf(sessionId)]);
      return objectionTo(editor, paths);
    },
    async afterEdit({ sessionId, paths }) {
      const [{ recordEdit, renewByUse, warningsOn }, editor] = await Promise.all([rule(), editorOf(sessionId)]);
      // It needs the state's lock, for which no edit waits.
      void lodger.guard("a reservation cannot be renewed", () => renewByUse(editor, paths));
      const notes: string[][] = [];
      const parts = [warningsOn, recordEdit].map((part, index) =>
        lodger.guard("an edit cannot be followed", async () => {
          notes[index] = await part(editor, paths);
        }),
      );
      await Promise.all(parts);
      return notes.flat();
    },
    shellEnv: (sessionId) => ({ PEERMESH_SESSION: principalOf(sessionId), PEERMESH_DIR: storageDir }),
  };
}
