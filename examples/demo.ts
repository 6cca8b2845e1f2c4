/**
 * Two real OpenCode processes exchange messages. The model is scripted, so no API key is needed.
 * Every line of output is read back from the hosts, and a step that does not go as told ends the run with status 1.
 */
import assert from "node:assert/strict";
import type { Host } from "../test/support/host.js";
import { until } from "../test/support/scratch.js";
import type { World } from "../test/support/world.js";
import { runDemo, show, step } from "./run-demo.js";

interface Agent {
  name: string;
  host: Host;
  session: string;
}

const PATIENCE_MS = 30_000;

async function start(world: World, name: string): Promise<Agent> {
  const host = await world.host(name, { options: { name } });
  const agent = { name, host, session: await host.createSession({ title: `Work on the ${name}` }) };
  await host.prompt(agent.session, "Hello.");
  show(agent, `runs as process ${host.pid} in ${host.directory}`);
  return agent;
}

async function tool(agent: Agent, name: string, args: Record<string, string>, expected: RegExp) {
  const result = await agent.host.callTool(agent.session, name, args);
  show(agent, `calls ${name}(${Object.keys(args).length > 0 ? JSON.stringify(args) : ""})`, result);
  assert.match(result, expected);
  return result;
}

async function command(agent: Agent, name: string, args: string, expected: RegExp) {
  const result = await agent.host.command(agent.session, name, args);
  show(agent, `its user types /${name} ${args}`.trimEnd(), result);
  assert.match(result, expected);
}

/** Returns the message's tracking id. */
async function send(from: Agent, to: Agent, message: string, status: RegExp) {
  const result = await tool(from, "send_message", { to: to.name, message }, status);
  return /msg-[\w-]+/.exec(result)?.[0] ?? assert.fail("The result has no tracking id.");
}

/** Waits until the agent's model has read the text and finished its turn, and shows the message as its user sees it. */
async function receives(world: World, agent: Agent, text: string) {
  await world.model.read(agent.session, text);
  await agent.host.idle(agent.session);
  const copies = (await agent.host.transcript(agent.session)).filter((entry) => entry.sent.includes(text));
  assert.equal(copies.length, 1, `${agent.name} should have the message exactly once.`);
  show(agent, "has it in its transcript, once, and its model has read it", copies[0]?.shown);
}

async function confirm(sender: Agent, id: string) {
  const status = () => sender.host.callTool(sender.session, "peer_message_status", { message_id: id });
  await until(async () => /seen/.test(await status()), "the final ACK", PATIENCE_MS);
  await tool(sender, "peer_message_status", { message_id: id }, /final: delivered/);
}

async function askAndAnswer(world: World, frontend: Agent, backend: Agent) {
  const [question, answer] = ["Which route logs a user in?", "POST /api/session, with email and password."];
  world.model.rule(({ session, news }) => {
    if (session !== backend.session || !news.includes(question)) return undefined;
    return { tool: "send_message", args: { reply_to: /msg-[\w-]+/.exec(news)?.[0], message: answer } };
  });
  await send(frontend, backend, question, /^(delivered|queued)/);
  await receives(world, backend, question);
  const reply = (await backend.host.transcript(backend.session)).flatMap((entry) => entry.tools).at(-1);
  assert.equal(reply?.name, "send_message");
  show(backend, "woke with no key pressed, and answered with send_message", reply.output);
  await receives(world, frontend, answer);
}

async function holdAndAccept(world: World, frontend: Agent, backend: Agent) {
  const request = "Please drop the old users table.";
  await command(backend, "peers-policy", "hold", /hold/);
  await send(frontend, backend, request, /^held/);
  await command(backend, "peers-inbox", "", /old users table/);
  await command(backend, "peers-inbox", "accept 1", /^accepted/i);
  await receives(world, backend, request);
  await command(backend, "peers-policy", "accept", /accept/);
}

async function surviveAKill(world: World, frontend: Agent, backend: Agent) {
  const news = "The login form is merged.";
  await backend.host.kill();
  show(backend, `process ${backend.host.pid} is killed with SIGKILL`);
  const id = await send(frontend, backend, news, /^queued/);
  await backend.host.restart();
  await backend.host.prompt(backend.session, "Where were we?");
  show(backend, `runs again as process ${backend.host.pid}, and its user resumes the session`);
  await receives(world, backend, news);
  await confirm(frontend, id);
}

await runDemo("two real OpenCode processes exchange messages", async (world) => {
  step("Start");
  const frontend = await start(world, "frontend");
  const backend = await start(world, "backend");
  step("Discovery");
  await tool(frontend, "list_agents", {}, /"backend"/);
  step("A message and its answer");
  await askAndAnswer(world, frontend, backend);
  step("A held message, accepted by the user");
  await holdAndAccept(world, frontend, backend);
  step("Mail survives a killed recipient");
  await surviveAKill(world, frontend, backend);
  return "Every message arrived exactly once.";
});
