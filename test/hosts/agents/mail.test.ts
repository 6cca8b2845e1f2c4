/** The real Claude Code, Codex CLI and Gemini CLI send and get mail, headless and in their terminals. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { isolate } from "../../support/agents/isolate.js";
import type { Step } from "../../support/agents/model.js";
import { CLIS, type Cli } from "../../support/agents/programs.js";
import { count, createScene, type Move, type Scene } from "../../support/agents/scene.js";

const isolated = { ...(await isolate()), timeout: 400_000 };
const BOB = { env: { PEERMESH_NAME: "bob" } };
const CODE = `Map<string, number> && "é" \\n`;
const OK = { text: "all done" };
const READ = { tool: "read_messages", args: {} };
const TITLES = { claude: "Claude Code", codex: "Codex", gemini: "Gemini CLI" };
const FAILING: Record<Cli, Step> = {
  claude: { tool: "Read", args: { file_path: "missing.txt" } },
  codex: { tool: "exec_command", args: { cmd: "false" } },
  gemini: { tool: "read_file", args: { file_path: "missing.txt" } },
};
const NEEDS_APPROVAL: Record<Cli, Step> = {
  claude: { tool: "Bash", args: { command: "touch asked" } },
  codex: {
    tool: "exec_command",
    args: { cmd: "touch asked", sandbox_permissions: "require_escalated", justification: "May I?" },
  },
  gemini: { tool: "run_shell_command", args: { command: "touch asked" } },
};

/** One turn, with mail before it, during two tools and during its last answer. `start` gives the prompt. */
async function exchange({ me, play, senderOf, wait }: Scene, cli: Cli, tag: string, start: () => Promise<unknown>) {
  const texts = [`${tag} early`, `${tag} during ${CODE}`, `${tag} after a failure`, `${tag} late ${CODE}`];
  const ids = [(await me.send("bob", texts[0], { wake: false })).id];
  const mailThen =
    (text: string, step: Step): Move =>
    async () => {
      ids.push((await me.send("bob", text)).id);
      return step;
    };
  const played = play(
    tag,
    mailThen(texts[1], { tool: "send_message", args: { to: "ann", message: tag } }),
    // Gemini would escape this text in a hook's context, and is told to fetch it.
    ...(cli === "gemini" ? [READ] : []),
    mailThen(texts[2], FAILING[cli]),
    mailThen(texts[3], OK),
    // So would Codex, at the end of a turn.
    ...(cli === "codex" ? [READ] : []),
    OK,
  );
  const [requests] = await Promise.all([played, start()]);
  if (cli !== "claude") assert.match(requests.splice(cli === "gemini" ? 1 : 3, 1)[0].text, /Call read_messages/);
  assert.deepEqual(
    requests.map((request) => texts.map((text) => count(request, `\n${text}\n`)).join("")),
    // Gemini drops what a hook adds to a failed tool, so that mail waits.
    ["1000", "1100", cli === "gemini" ? "1100" : "1110", "1111"],
    requests.at(-1).text.slice(-2500),
  );
  assert.equal(await senderOf(tag), "bob");
  assert.match(requests[0].text, /use mcp_+peermesh_+send_message with reply_to/);
  assert.ok(!requests[0].tools.some(({ name }) => name.endsWith("hook")));
  for (const id of ids) await wait(async () => (await me.status(id)).final === "delivered", "delivery");
}

for (const cli of CLIS) {
  test(`${cli}, headless and then in its terminal`, isolated, async (t) => {
    const scene = await createScene(t, [cli]);
    const { home, me, play, reaches, row } = scene;

    await t.test("headless, it sends and gets mail once and unchanged", async () => {
      await scene.register("bob");
      await exchange(scene, cli, "HEADLESS", () => home.prompt(cli, "HEADLESS", [], BOB));
      await reaches("bob", "offline");
    });

    const { terminal, prompt, submit } = await scene.open(cli, [], BOB);
    await t.test("so it does in its terminal, and its row says what it is", async () => {
      await reaches("bob", "idle");
      await exchange(scene, cli, "TERMINAL", () => prompt("TERMINAL"));
      await reaches("bob", "idle");
      assert.match((await row("bob")).doing, /^all done/);
      assert.match((await home.peermesh("list")).stdout, new RegExp(`bob .*${TITLES[cli]}`));
    });

    const wake = async (text: string, tag = "") => {
      const [[request]] = await Promise.all([play(tag, OK), me.send("bob", text)]);
      assert.equal(count(request, `\n${text}\n`), 1, request.text.slice(-2000));
      await reaches("bob", "idle");
    };
    if (cli !== "gemini") await t.test("mail wakes it", () => wake(`Wake up ${CODE}`));

    await t.test("it needs the user at a permission prompt, and is idle once that is refused", async () => {
      await Promise.all([play("ASKING", NEEDS_APPROVAL[cli]), prompt("ASKING")]);
      await reaches("bob", "needs user");
      const [need] = (await row("bob")).needs;
      assert.equal(need.kind, "permission");
      assert.match(need.cause, /touch asked/);
      await terminal.until(() => /Yes|Allow once/.test(terminal.screen()), "the dialog");
      await terminal.press("escape");
      await reaches("bob", "idle");
    });

    await t.test("after Esc it is idle, and mail still reaches it", async () => {
      void play("STUCK", () => new Promise(() => {}));
      await terminal.until(() => !/esc to|Allow once/i.test(terminal.screen()), "the end of the turn");
      await prompt("STUCK");
      await reaches("bob", "busy");
      await terminal.press("escape");
      await reaches("bob", "idle");
      if (cli === "claude") return wake("After Esc");
      await me.send("bob", "After Esc");
      terminal.type("\x15");
      const [[request]] = await Promise.all([play("AGAIN", OK), prompt("AGAIN")]);
      assert.equal(count(request, "After Esc"), 1);
      await reaches("bob", "idle");
      if (cli === "codex") await wake("Once more");
    });

    if (cli !== "codex")
      await t.test("a question needs the user", async () => {
        const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
        const question = { question: "Which one?", header: "Colour", options, multiSelect: false };
        const ask =
          cli === "claude"
            ? { tool: "AskUserQuestion", args: { questions: [question] } }
            : { tool: "ask_user", args: { questions: [{ ...question, type: "choice" }] } };
        await Promise.all([play("CHOOSE", ask), prompt("CHOOSE")]);
        await terminal.until(() => terminal.screen().includes("Blue"), "the question");
        await scene.wait(async () => (await row("bob")).needs[0]?.kind === "question", "the need");
        await terminal.press("escape");
        await reaches("bob", "idle");
      });

    await t.test("a turn that has failed needs the user", async () => {
      const drop = home.model.on(() => ({ status: 400, message: "refused by the provider" }));
      await prompt("FAILING");
      await scene.wait(async () => (await row("bob")).needs[0]?.kind === "failed", "the need").finally(drop);
      if (cli === "codex") await wake("After the failure");
    });

    if (cli === "codex") return;
    await t.test("it keeps its name and gets mail after /clear", async () => {
      terminal.type("\x15");
      await submit("/clear", () => !terminal.screen().includes("FAILING"));
      const turn = play("", OK);
      await me.send("bob", "After clear");
      if (cli === "gemini") await prompt("FRESH");
      const [request] = await turn;
      assert.deepEqual([count(request, "After clear"), count(request, "TERMINAL")], [1, 0]);
    });
  });
}
