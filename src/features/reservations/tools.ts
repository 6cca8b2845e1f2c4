import { z } from "zod";
import { formatJsonResult } from "../../api/json-result.js";
import { defineTool, requireArg, type Tool } from "../../api/tool.js";
import type { ToolContext } from "../../api/tool-context.js";
import { listPrincipals } from "../../sessions/principals.js";
import { lazy } from "../../util/lazy.js";
import type { Holder } from "./actions.js";

/** A subagent reserves for the session that it works for. Joining the mesh shows peers that the holder is alive. */
async function findHolder(context: ToolContext): Promise<Holder> {
  const { StateFolder } = await import("../../project/state-folder.js");
  const { directory } = context;
  const [folder, me] = await Promise.all([StateFolder.of(directory), context.localPeer()]);
  const principal = listPrincipals(context.sessionId).slice(1).at(-1);
  const name = principal && (await me.findLiveName(principal));
  const sessionId = name ? principal : context.sessionId;
  const findOtherName = async (other: unknown): Promise<string | undefined> =>
    typeof other === "string" && other !== sessionId ? me.findLiveName(other) : undefined;
  return { folder, directory, sessionId, name: name || me.name, findOtherName };
}

export const reserveTool: Tool = defineTool({
  name: "reserve_files",
  effect: "track",
  description:
    "Reserve (default) files, folders or globs so that peers cannot edit them, for 30 minutes, renewed by your edits. Release when done; no paths releases all.",
  args: lazy(() => ({
    action: z.enum(["reserve", "release", "list"]).optional(),
    paths: z.array(z.string()).optional(),
    reason: z.string().optional(),
    minutes: z.number().optional(),
  })),
  async run({ action = "reserve", paths, reason, minutes }, context) {
    const holder = await findHolder(context);
    const { list, release, reserve } = await import("./actions.js");
    const { RESERVATIONS_FILE } = await import("./store.js");
    const act = (): Promise<object> => {
      if (action === "list") return list(holder);
      if (action === "release") return release(holder, paths);
      return reserve(holder, { paths: requireArg(paths, "paths", action), reason, minutes });
    };
    return formatJsonResult(await act(), `All of it is in ${holder.folder.resolvePath(RESERVATIONS_FILE)}.`);
  },
});
