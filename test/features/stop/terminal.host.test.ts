import assert from "node:assert/strict";
import { test } from "node:test";
import { peermesh } from "../../support/cli.js";
import { call } from "../../support/model.js";
import { HOME_SCREEN, modelReads, run, sharedTerminal, withoutTheModel } from "../../support/terminal-steps.js";

const shared = sharedTerminal("app", { options: { name: "lead" } });
const USERS_WORDS = "These are the user's own words:\n";

test("a terminal at home opens no session for mail until the project is resumed", async () => {
  const { world, terminal, bot } = shared;
  await withoutTheModel(world, async () => {
    await run(terminal, "/peers-stop --all", "it has no session open");
    const { status, detail } = await bot.me.send("lead", "Mail in the pause");
    assert.equal(status, "queued", detail);
    await terminal.waitForGone("it has no session open");
    assert.ok(terminal.shows(HOME_SCREEN), terminal.screen());
  });
  await peermesh(world.env, ["stop", "--resume"], { cwd: `${world.root}/app` });
  await modelReads(world, terminal, "Mail in the pause");
  await terminal.waitForGone("interrupt");
});

test("only what the user types reaches their worker as the user's words, and it ends a pause", async () => {
  const { world, terminal, bot } = shared;
  const read = async (text: string) => {
    const find = () =>
      world.model.requests.find(({ userText, news }) => userText.includes(`You are "ann"`) && news.includes(text));
    return (await terminal.until(find, `the worker to read "${text}"`, 30_000)).news;
  };
  await terminal.submit(call("spawn_agent", { name: "ann", prompt: "Wait" }));
  await modelReads(world, terminal, "Your worker has finished");
  await terminal.waitForGone("interrupt");

  assert.equal((await peermesh(world.env, ["stop", "--all"], { cwd: `${world.root}/app` })).code, 0);
  await terminal.submit("/peers-send ann Use tabs");
  const typed = await read("Use tabs");
  assert.ok(typed.includes(`${USERS_WORDS}Use tabs`) && !typed.includes("another agent"), typed);

  const isQuoted = (news: string, text: string) =>
    assert.match(news, new RegExp(`another agent, not the user.*\n-+ BEGIN PEER TEXT .*\n${text}\n`));
  await bot.post("ann", "By the library");
  isQuoted(await read("By the library"), "By the library");
  await peermesh(world.env, ["send", "ann", "By the command line"]);
  isQuoted(await read("By the command line"), "By the command line");
  await terminal.submit(call("send_message", { to: "ann", message: "By a tool" }));
  isQuoted(await read("By a tool"), "By a tool");
});
