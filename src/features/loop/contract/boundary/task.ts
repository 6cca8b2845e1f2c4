import { posix } from "node:path";
import { visitPaced } from "../rank/pace.js";

/** A bare file name is ignored if more files than this have it. */
const MAX_NAMESAKES = 3;

export interface NamedPaths {
  files: string[];
  folders: string[];
  /** Paths that do not exist yet. */
  fresh: string[];
}

/** The folders above a path, outermost first. */
export function listFolders(path: string): string[] {
  const folders: string[] = [];
  for (let at = path.indexOf("/"); at >= 0; at = path.indexOf("/", at + 1)) folders.push(path.slice(0, at));
  return folders;
}

/** The paths that a task spells out. A folder needs a slash, since "build" and "docs" are also words. */
export async function findNamedPaths(task: string, paths: Iterable<string>): Promise<NamedPaths> {
  const words = task
    .replace(/\w+:\/\/\S+/g, " ")
    .split(/[\s`"',;<>“”‘’]+/)
    .map((word) => word.replace(/^[([]+|[.:!?)\]]+$/g, "").replace(/(?::\d+)+$|#L\d+$|::.*/, ""))
    .map((word) => word.replaceAll("\\", "/").replace(/^@?\.\//, ""));
  const tokens = new Set(words.filter((word) => /[./]|^[A-Z]\w+file$/.test(word)));
  const files = new Set<string>();
  const folders = new Set<string>();
  const namesakes = new Map<string, string[]>();
  await visitPaced(paths, (path) => {
    if (tokens.has(path) || (/[^\w./-]/.test(path) && task.includes(path))) files.add(path);
    for (const folder of listFolders(path)) {
      if (tokens.has(folder) || tokens.has(`${folder}/`)) folders.add(folder);
      const tail = path.slice(folder.length + 1);
      if (tokens.has(tail)) namesakes.get(tail)?.push(path) ?? namesakes.set(tail, [path]);
    }
  });
  for (const [tail, found] of namesakes) {
    if (!files.has(tail) && found.length <= MAX_NAMESAKES) for (const path of found) files.add(path);
  }
  const known = [...files].filter((path) => /[^\w./-]/.test(path));
  const fresh = [...tokens].filter((token) => {
    if (files.has(token) || namesakes.has(token) || known.some((path) => path.includes(token))) return false;
    if (/^[/~]|^\w:|\*/.test(token) || token.split("/").includes("..")) return false;
    if (token.endsWith("/")) folders.add(token.slice(0, -1));
    else return /(?:^|..)\.[a-z]\w*$/i.test(posix.basename(token));
    return false;
  });
  return { files: [...files], folders: [...folders], fresh };
}
