export async function runWorktrees(_flags: { prune?: boolean; json?: boolean }): Promise<void> {
  throw new Error("not written yet");
}
