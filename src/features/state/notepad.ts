import type { StateFolder } from "../../project/state-folder.js";

export const NOTEPAD_FILE = "notepad.md";

export async function getNotepad(folder: StateFolder): Promise<{ content: string; updatedAt: string | null }> {
  const file = await folder.text(NOTEPAD_FILE);
  return { content: file?.value.replaceAll("\r\n", "\n") ?? "", updatedAt: file?.modifiedAt ?? null };
}

export function writeNotepad(folder: StateFolder, text: string, how: "replace" | "append"): Promise<void> {
  return folder.change(async (write) => {
    // Also read before a replace: this throws for a damaged file, so that it is not overwritten.
    const { content } = await getNotepad(folder);
    const kept = how === "append" ? content : "";
    await write.text(NOTEPAD_FILE, kept === "" || kept.endsWith("\n") ? kept + text : `${kept}\n${text}`);
  });
}
