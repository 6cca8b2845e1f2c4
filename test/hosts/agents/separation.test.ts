/** With the real programs: mail reaches only the model that it is for. */
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { isolate } from "../../support/agents/isolate.js";
import type { Step } from "../../support/agents/model.js";
import { CLIS, type Cli } from "../../support/agents/programs.js";
import { count, createScene, type Scene } from "../../support/agents/scene.js";

const isolated = { ...(await isolate()), timeout: 400_000 };
const OK = { text: "ok" };
const LIST = { tool: "list_agents", args: {} };
const greet = (tag: string) => ({ tool: "send_message", args: { to: "ann", message: tag } });
const SUBAGENT: Record<Cli, Step> = {
  claude: { tool: "Agent", args: { description: "Look", prompt: "INNER", run_in_background: false } },
  codex: { tool: "spawn_agent", args: { message: "INNER" } },
  gemini: { tool: "invoke_agent", args: { agent_name: "generalist", prompt: "INNER" } },
};

/** All agents are in a turn, with mail waiting for each, before any goes on. Returns their names. */
async function assertSeparate(
  { me, play, senderOf }: Scene,
  starts: Record<string, (tag: string) => Promise<unknown>>,
) {
  const tags = Object.keys(starts);
  const mailed = Promise.all(tags.map(senderOf)).then(async (names) => {
    for (const [n, name] of names.entries()) await me.send(name, `Only for ${tags[n]}`);
    return names;
  });
  const turns = tags.map((tag) => play(tag, greet(tag), () => mailed.then(() => LIST), OK));
  const [names, played] = await Promise.all([mailed, Promise.all(turns), ...tags.map((tag) => starts[tag](tag))]);
  assert.equal(new Set(names).size, tags.length);
  assert.deepEqual(
    played.map((requests) => requests.at(-1).text.match(/Only for \w+/g)),
    tags.map((tag) => [`Only for ${tag}`]),
  );
  return names;
}

for (const cli of CLIS) {
  test(`${cli} keeps its mail apart`, isolated, async (t) => {
    const scene = await createScene(t, [cli]);
    const { home, me, play, senderOf } = scene;
    const other = home.addProject("other");

    await t.test("two in one folder and one in another project get only their own, also when resumed", async () => {
      const start = (cwd: string) => (tag: string) => home.prompt(cli, tag, [], { cwd });
      const names = await assertSeparate(scene, {
        ONE: start(home.project),
        TWO: start(home.project),
        THREE: start(other),
      });
      // A new agent would get the first default name, so the second one shows that a session keeps its own.
      const entries = await Promise.all(names.slice(0, 2).map(scene.entry));
      const { name, agent } = entries.sort((a, b) => a.startedAt - b.startedAt)[1];
      await me.send(name, "While you were away");
      const resume = cli === "codex" ? ["resume", agent.session] : ["--resume", agent.session];
      const [[request]] = await Promise.all([play("RESUMED", OK), home.prompt(cli, "RESUMED", resume)]);
      assert.equal(count(request, "While you were away"), 1);
    });

    await t.test("a subagent gets none, by a hook or by asking, and sends under its agent's name", async () => {
      const inner = play(
        "INNER",
        async () => {
          await me.send(await senderOf("OUTER"), "For the main agent");
          return greet("INNER");
        },
        { tool: "read_messages", args: {} },
        cli === "gemini" ? { tool: "complete_task", args: { result: { response: "ok" } } } : OK,
      );
      // Codex goes on while its subagent works.
      const rest = cli === "codex" ? [() => inner.then(() => LIST), OK] : [OK];
      const outer = play("OUTER", greet("OUTER"), SUBAGENT[cli], ...rest);
      const [inners, outers] = await Promise.all([inner, outer, home.prompt(cli, "OUTER")]);
      assert.equal(count(inners.at(-1), "For the main agent"), 0);
      assert.match(inners.at(-1).text, /mail is for the main agent/);
      assert.equal(count(outers.at(-1), "For the main agent"), 1);
      assert.equal(await senderOf("INNER"), await senderOf("OUTER"));
    });
  });
}

test("under Codex's daemon each terminal is a peer, and mail wakes none that was left", isolated, async (t) => {
  const scene = await createScene(t, ["codex"]);
  const { home, me, play, reaches } = scene;
  const other = home.addProject("other");
  const one = await scene.open("codex", [], { env: { PEERMESH_NAME: "first" } });
  const [two, three] = await Promise.all([scene.open("codex"), scene.open("codex", [], { cwd: other })]);
  const names = await assertSeparate(scene, { ONE: one.prompt, TWO: two.prompt, THREE: three.prompt });
  assert.match(names[2], /^other-/);
  await reaches(names[1], "idle");
  const [[woken]] = await Promise.all([play("TWO", OK), me.send(names[1], "Wake the second")]);
  assert.equal(count(woken, "Wake the second"), 1);
  assert.equal(home.model.requests.filter((request) => count(request, "Wake the second")).length, 1);
  await reaches(names[1], "idle");
  await two.submit("/quit", () => two.terminal.screen().includes("Disconnected"));
  await three.submit("/new", () => !three.terminal.screen().includes("THREE"));
  await scene.wait(() => readdirSync(`${home.home}/.codex/tui-thread-reference-capabilities`).length > 3, "a session");
  const left = names.slice(1);
  const sent = await Promise.all(left.map((name) => me.send(name, "Nobody is watching")));
  // Either could have been the first session's terminal, so that one is woken only once it has outlived the others.
  await me.send(names[0], "Wake the first");
  for (const name of left) await reaches(name, "offline");
  const seen = (text: string) => home.model.requests.some((request) => count(request, text));
  await scene.wait(() => seen("Wake the first"), "the first session's turn");
  assert.ok(!seen("Nobody is watching"));
  for (const { id } of sent) assert.equal((await me.status(id)).final, null);
});

test("a Gemini that Claude Code's shell starts is a peer of its own", isolated, async (t) => {
  const scene = await createScene(t, ["claude", "gemini"]);
  const { home, me, play, senderOf } = scene;
  const inner = play(
    "INNER",
    async () => {
      await me.send("outer", "For Claude Code");
      return greet("INNER");
    },
    OK,
  );
  const outer = play("OUTER", { tool: "Bash", args: { command: "gemini -p INNER" } }, OK);
  const run = home.prompt("claude", "OUTER", ["--allowedTools", "Bash"], { env: { PEERMESH_NAME: "outer" } });
  const [inners, outers] = await Promise.all([inner, outer, run]);
  assert.deepEqual(
    [inners, outers].map((requests) => count(requests.at(-1), "For Claude Code")),
    [0, 1],
  );
  assert.notEqual(await senderOf("INNER"), "outer");
});
