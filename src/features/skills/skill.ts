import { realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { isBelow } from "../../storage/paths.js";
import { errorText } from "../../util/errors.js";
import { readDocument } from "./frontmatter.js";

export type Skill = Awaited<ReturnType<typeof readSkill>>;

export function isSkillFile(name: string): boolean {
  return name.toLowerCase() === "skill.md";
}

/** YAML reads a hint such as `[file]` as a list, so this turns it back into text. */
function toText(value: unknown): string {
  if (Array.isArray(value)) return `[${value.join(", ")}]`;
  if (typeof value === "object" && value !== null) return JSON.stringify(value);
  return String(value ?? "").trim();
}

/** A SKILL.md may be a link to another skill or to a file of its own folder, but to no other file. */
async function locate(path: string): Promise<{ file: string; folder: string }> {
  const file = await realpath(path);
  if (isSkillFile(basename(file))) return { file, folder: dirname(file) };
  const folder = await realpath(dirname(path));
  if (!isBelow(folder, file)) throw new Error("it is a link out of its folder. Link the whole folder instead");
  return { file, folder };
}

export async function readSkill(path: string) {
  try {
    const { file, folder } = await locate(path);
    const { fields, body } = await readDocument(file);
    const field = (key: string): string =>
      toText(fields[key] ?? fields[key.replace("-", "_")] ?? fields[key.replace("-", "")]);
    const level = Number(field("level") || 1);
    return {
      name: field("name") || basename(dirname(path)),
      description: field("description"),
      level: Number.isFinite(level) ? level : 1,
      content: body.replace(/^\s*\n/, "").trimEnd(),
      metadata: {
        userInvocable: !/^(false|no|off|0)$/i.test(field("user-invocable")),
        argumentHint: field("argument-hint") || null,
      },
      /** The path of its SKILL.md, with links not resolved. */
      path,
      /** The real path of its folder. */
      folder,
      /** Not resolved, so if it is itself a link, no script counts as inside it. */
      scriptsFolder: join(folder, "scripts"),
    };
  } catch (error) {
    throw new Error(`${path} cannot be read: ${errorText(error)}.`);
  }
}
