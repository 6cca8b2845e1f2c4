/** The program that a CLI worker starts as its MCP server and as its hooks. It joins its input and output to a socket. */
import { connect } from "node:net";

const [path = "", limitMs] = process.argv.slice(2);

function fail(problem: string): void {
  process.stderr.write(`peermesh: ${problem}\n`, () => process.exit(1));
}

const socket = connect({ path, allowHalfOpen: true });
socket.on("error", (error) => fail(`the worker's host cannot be reached: ${error.message}`));
socket.on("end", () => {
  if (limitMs && socket.bytesRead === 0) fail("the worker's host gave no answer.");
  else process.stdout.write("", () => process.exit(0));
});
if (limitMs) {
  // A CLI goes on with a tool whose hook has timed out, so the hook fails before that.
  setTimeout(fail, Number(limitMs), "the worker's host did not answer in time.");
  let event = "";
  for await (const chunk of process.stdin.setEncoding("utf8")) event += chunk;
  // A line break is no more than a space in JSON. Not every runtime can answer on a socket that is half closed.
  socket.write(`${event.replace(/[\r\n]/g, " ")}\n`);
} else {
  process.stdin.pipe(socket);
}
socket.pipe(process.stdout);
