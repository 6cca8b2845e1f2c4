/** The official MCP client on `peermesh mcp`. */
import type { TestContext } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { CLI } from "./cli.js";

interface Start {
  /** Where the agent works. By default its home. */
  cwd?: string;
  /** What starts the server. By default this checkout's `peermesh mcp`. */
  command?: string[];
  args?: string[];
  /** What the client calls itself. */
  client?: string;
  clientOptions?: object;
}

/** `env` is the server's environment, as from `homeEnv`. It is closed after the test. */
export async function mcp(t: Pick<TestContext, "after">, env, start: Start = {}) {
  const { cwd = env.HOME, args = [], client: name = "test-client", clientOptions } = start;
  const [command, ...firstArgs] = start.command ?? [process.execPath, CLI, "mcp"];
  const transport = new StdioClientTransport({
    command,
    args: [...firstArgs, ...args],
    cwd,
    env,
    stderr: "pipe",
  });
  const client = new Client({ name, version: "1.0.0" }, clientOptions);
  const output = { stderr: "" };
  transport.stderr.on("data", (chunk) => {
    output.stderr += chunk;
  });
  t.after(() => client.close());
  await client.connect(transport);
  const { tools } = await client.listTools();
  /** The text of a tool's result. `options` are the SDK's, such as `signal` and `timeout`. */
  const call = async (tool: string, given: object = {}, options = {}): Promise<string> =>
    (await client.callTool({ name: tool, arguments: { ...given } }, options)).content[0].text;
  return {
    client,
    tools,
    output,
    pid: transport.pid,
    call,
    json: async (tool: string, given: object = {}, options = {}) => JSON.parse(await call(tool, given, options)),
    name: async () => /You are "([^"]+)"/.exec(await call("list_agents"))[1],
    close: () => client.close(),
  };
}
