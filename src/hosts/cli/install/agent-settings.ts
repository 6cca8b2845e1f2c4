/** Another agent's settings files as texts, and the receipt that tells our additions from what the user had. */
import { z } from "zod";
import { errorText } from "../../../util/errors.js";
import type { Layout } from "./agent-clis.js";
import { findNode, isEmpty, toValue } from "./jsonc.js";
import { type Change, readSettings, type SettingsFile } from "./settings-file.js";
import { parseToml, validateToml } from "./toml.js";

const names = z.array(z.string()).default([]);
const receiptSchema = z.object({
  /** The tools whose allow rule `install` added. */
  allowed: names,
  /** The files that it made. */
  created: names,
  /** The JSON containers that were there, and empty, before it. */
  empty: names,
});

export type Receipt = z.infer<typeof receiptSchema>;

export class AgentSettings {
  private readonly texts = new Map<string, string>();

  private constructor(
    readonly layout: Layout,
    private readonly files: SettingsFile[],
    private readonly receiptFile: SettingsFile,
    readonly receipt: Receipt,
  ) {
    for (const { path, text } of files) this.texts.set(path, text);
  }

  /** Rejects, naming the file, if one cannot be parsed. */
  static async read(layout: Layout): Promise<AgentSettings> {
    const paths = [...new Set([layout.serverFile, layout.hooksFile, layout.approvalsFile])];
    const files = await Promise.all(
      paths.map((path) => readSettings(path, path.endsWith(".toml") ? validateToml : undefined)),
    );
    const receiptFile = await readSettings(layout.receiptFile);
    const receipt = receiptSchema.safeParse(toValue(findNode(receiptFile.text, []))).data;
    if (!receipt) throw new Error(`${layout.receiptFile} is not as peermesh wrote it, and should be deleted`);
    return new AgentSettings(layout, files, receiptFile, receipt);
  }

  get paths(): string[] {
    return [...this.texts.keys()];
  }

  text(path: string): string {
    return this.texts.get(path) ?? "";
  }

  /** The value under `keys` in a JSON or TOML file. */
  value(path: string, ...keys: string[]): unknown {
    const text = this.text(path);
    if (!path.endsWith(".toml")) return toValue(findNode(text, keys));
    return keys.reduce<unknown>((parent, key) => Object(parent)[key], parseToml(text));
  }

  edit(path: string, change: (text: string) => string): void {
    try {
      this.texts.set(path, change(this.text(path)));
    } catch (cause) {
      throw new Error(`cannot edit ${path}: ${errorText(cause)}`, { cause });
    }
  }

  /** Call it before adding to the container at `keys`, so that `uninstall` leaves one that the user had. */
  noteEmpty(path: string, keys: readonly string[]): void {
    const original = this.files.find((file) => file.path === path)?.text ?? "{}";
    for (let depth = 1; depth <= keys.length; depth++) {
      const name = keys.slice(0, depth).join(".");
      if (isEmpty(original, keys.slice(0, depth)) && !this.receipt.empty.includes(name)) this.receipt.empty.push(name);
    }
  }

  planInstall(): Change[] {
    const missing = this.files.filter(({ bytes }) => !bytes).map(({ path }) => path);
    const receipt = { ...this.receipt, created: [...new Set([...this.receipt.created, ...missing])] };
    return [
      ...this.files.map((file) => ({ file, text: this.text(file.path) })),
      { file: this.receiptFile, text: `${JSON.stringify(receipt, null, 2)}\n` },
    ];
  }

  /** A file that `install` made is deleted if nothing is left in it. */
  planUninstall(): Change[] {
    const changes = this.files.map((file) => {
      const text = this.text(file.path);
      const isSpent = this.receipt.created.includes(file.path) && /^\s*(\{\s*\}\s*)?$/.test(text);
      return { file, text: isSpent ? undefined : text };
    });
    return [...changes, { file: this.receiptFile, text: undefined }];
  }
}
