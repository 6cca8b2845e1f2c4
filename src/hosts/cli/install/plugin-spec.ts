/** Tells which package an entry of OpenCode's plugin list means, however it is spelled. */
import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { decodeText } from "../../../util/encoding.js";
import { tolerate } from "../../../util/errors.js";
import { resolveOwnFile } from "../../../util/own-package.js";

export const PACKAGE = "opencode-peermesh";
export const THIS_COPY = resolve(resolveOwnFile("."));
/** npm may clear that folder at any time. */
export const IS_IN_NPX_CACHE = THIS_COPY.includes("/_npx/");

const ENTRY_FILE = /\/(dist|src)\/(server|tui|index)\.[jt]s$/;
const TARBALL = /\.(tgz|tar\.gz|tar)$/i;
const manifest = z.object({ name: z.string(), exports: z.record(z.string(), z.unknown()).catch({}) });

export interface Source {
  /** From its package.json where that can be read, else from the spec. */
  name: string;
  /** Set if the spec names something on this machine. */
  path?: string;
  gone?: boolean;
  /** Where its package.json is, and what that exports. */
  copy?: { folder: string; exports: Record<string, unknown> };
}

/** Fills in `{env:NAME}`, as OpenCode does in its config. */
export function expandEnv(text: string): string {
  return text.replace(/\{env:([^}]+)\}/g, (_, name: string) => process.env[name] ?? "");
}

function toLocalPath(spec: string, configFolder: string): string | undefined {
  if (/^file:\/\//i.test(spec)) {
    try {
      return resolve(fileURLToPath(spec));
    } catch {
      // The URL names no file on this machine.
      return undefined;
    }
  }
  if (!/^(file:|[./]|~\/)/i.test(spec)) return undefined;
  return resolve(configFolder, spec.replace(/^file:/i, "").replace(/^~(?=\/)/, homedir));
}

/** The package in the name of a clone, a download or a tarball. */
function guessName(location: string): string {
  const name = basename(location.replace(/[#?].*/, ""))
    .toLowerCase()
    .replace(TARBALL, "")
    .replace(/\.git$|[-@](v?\d+\.\d.*|main|master)$/, "");
  return name === "peermesh" ? PACKAGE : name;
}

/** Never throws. */
export async function resolveSpec(written: string, configFolder: string): Promise<Source> {
  const spec = expandEnv(written)
    .trim()
    .replace(/^([\w.-]+@)?npm:/, "");
  const [, npmName, version = ""] = /^((?:@[\w.-]+\/)?\w[\w.-]*)(?:@(.*))?$/.exec(spec) ?? [];
  if (npmName && npmName !== "git" && !TARBALL.test(npmName)) {
    return { ...(toLocalPath(version, configFolder) && (await resolveSpec(version, configFolder))), name: npmName };
  }
  const path = toLocalPath(spec, configFolder);
  if (!path) return { name: guessName(spec) };
  const folder = path.replace(ENTRY_FILE, "");
  // A path that we may not look at could still exist.
  const gone = (await tolerate(stat(path), "ENOENT", "ENOTDIR").catch(() => true)) === undefined;
  try {
    const { name, exports } = manifest.parse(JSON.parse(decodeText(await readFile(join(folder, "package.json")))));
    return { name, path, gone, copy: { folder, exports } };
  } catch {
    // There is no usable package.json, so the name is guessed from the folder.
    return { name: guessName(folder), path, gone };
  }
}
