/** A session in a process of its own, which calls `taskTodos` with each message that it gets and sends the result. */
import { standIn } from "../../support/tools.js";

const [directory, storageDir, sessionID] = process.argv.slice(2);
const host = await standIn({ directory, options: { storageDir } });

process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
process.on("message", async (args) => process.send(await host.call("taskTodos", args, { sessionID })));
process.send("ready");
