/** A process that changes notepad, memory and todos, and prints each change once it is acknowledged. */
import { writeSync } from "node:fs";
import { standIn } from "../../support/tools.js";

const [directory, storageDir, name, rounds] = process.argv.slice(2);
const host = await standIn({ directory, options: { storageDir } });

async function change(kind: string, tool: string, args: (mark: string) => object) {
  for (let round = 0; round < Number(rounds); round++) {
    const mark = `${kind}:${name}:${round}`;
    let result: { success?: boolean; error?: string };
    // The lock has no queue between processes, so on a slow disk a wait can time out. Such a call changes nothing.
    do result = await host.call(tool, args(mark), { sessionID: `ses_${name}` });
    while (result.error?.includes("was not free within"));
    if (result.success === false) throw new Error(result.error);
    writeSync(1, `${mark}\n`);
  }
}

await Promise.all([
  change("notepad", "agentContext", (content) => ({ action: "appendNotepad", data: { content } })),
  change("memory", "agentContext", (note) => ({ action: "updateMemory", data: { customNotes: [{ note }] } })),
  change("todo", "taskTodos", (content) => ({ action: "create", todos: [{ content }] })),
]);
await host.close();
writeSync(1, "finished\n");
