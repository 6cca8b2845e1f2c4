import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratch } from "../../support/scratch.js";
import { standIn } from "../../support/tools.js";

export function put(path: string, content: string | Uint8Array) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

/** A git project and a home folder, both empty, behind the stand-in host. */
export async function skillHost(t: Parameters<typeof scratch>[0], config = {}) {
  const root = realpathSync(scratch(t));
  const [home, directory] = [join(root, "home"), join(root, "project")];
  put(join(directory, ".git/HEAD"), "ref: refs/heads/main\n");
  Object.assign(process.env, { HOME: home, XDG_CONFIG_HOME: join(home, ".config"), OPENCODE_CONFIG_DIR: "" });
  const host = await standIn({ directory, options: { storageDir: join(root, "mesh") }, config });
  t.after(() => host.close());
  const skills = join(directory, ".opencode/skills");
  const load = (skillName: string, more = {}, context = {}) => host.call("loadSkill", { skillName, ...more }, context);
  return { ...host, root, home, skills, load };
}
