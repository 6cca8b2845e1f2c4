import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TOKENS } from "../../../support/agents/apis.js";
import { isolate } from "../../../support/agents/isolate.js";
import { CLIS } from "../../../support/agents/programs.js";
import { shell, write } from "../../../support/agents/team.js";
import { occurrences } from "../../../support/mesh.js";
import { call } from "../../../support/model.js";
import { setUp } from "./setup.js";

const isolation = await isolate();

for (const cli of CLIS) {
  test(`${cli}: rules, reservations, mail, usage, a stop and a failure`, isolation, async (t) => {
    const permission = {
      bash: { "*": "allow", "touch *": "deny", "mkdir *": "ask" },
      edit: { "*": "allow", "secret*": "deny" },
    };
    const p = await setUp(t, { config: { permission } });
    const { directory } = p.host;
    // Neither the user's own settings nor those of `peermesh install` may change anything.
    p.home.write(".claude/settings.json", { permissions: { allow: ["Bash", "Write"] }, disableAllHooks: true });
    assert.equal((await p.home.peermesh("install", cli)).code, 0);
    await p.put("notes.txt", "private words\n");
    await p.use("reserve_files", { paths: ["held.txt"] });

    const first = p.holdRequest("w");
    const steps = [
      shell(cli, "true && touch denied"),
      shell(cli, "mkdir asked"),
      ...["secret.txt", "held.txt", "../outside.txt", "free.txt"].map((path) => write(cli, path, "text")),
      call("send_message", { to: p.bot.name, message: "hello" }),
    ];
    await p.spawn("w", ["--help /clear @notes.txt", ...steps].join("\n"), { cli });
    await first.reached();
    const early = await p.bot.post("w", "early mail");
    const tagged = await p.bot.post("w", "<b>tagged</b> mail");
    assert.ok(!(await p.bot.me.status(early))?.seen);
    first.release();
    const report = await p.report("w");
    const { text } = p.lastRequest("w");
    assert.match(report, /has finished\..*1 file changed: free\.txt/s, report + text);
    assert.match(
      text,
      /"touch \*" forbids.*"mkdir \*" needs the user's.*"secret\*" forbids.*reserved.*(external_directory|Path not in workspace)/s,
    );
    for (const path of ["denied", "asked", "secret.txt", "held.txt", "../outside.txt"])
      assert.ok(!existsSync(join(directory, path)), path);
    assert.doesNotMatch(text, /private words/);
    assert.equal((await p.bot.received("hello")).from.name, "w");
    assert.deepEqual([occurrences(text, "early mail"), occurrences(text, "<b>tagged</b> mail")], [1, 1]);
    assert.ok(text.indexOf("early mail") < text.indexOf("Tracking ID"), "it came in mid-turn");
    await Promise.all([p.bot.seen(early), p.bot.seen(tagged)]);

    const held = p.holdRequest("w");
    const cut = await p.bot.post("w", "cut mail");
    await held.reached();
    assert.match(await p.use("interrupt_agent", { agent_id: "w" }), /"was_working":true/);
    assert.ok(!(await p.bot.me.status(cut))?.seen);
    const [prompted, afterTool] = [p.holdRequest("w"), p.holdRequest("w", ({ text }) => text.includes("step mail"))];
    await p.bot.post("w", shell(cli, "echo again"));
    await prompted.reached();
    const step = await p.bot.post("w", "step mail");
    prompted.release();
    await afterTool.reached();
    await p.use("interrupt_agent", { agent_id: "w" });
    assert.ok(!(await p.bot.me.status(step))?.seen);
    await p.bot.post("w", "last mail");
    const second = await p.report("w", 2);
    for (const mail of ["early mail", "cut mail", "step mail", "last mail"])
      assert.equal(occurrences(p.lastRequest("w").text, mail), 1, `${mail} in ${p.lastRequest("w").text.slice(-3500)}`);
    await p.bot.seen(cut);
    const answered = p.home.model.requests.length - 2;
    assert.match(second, new RegExp(`Tokens: ${answered * TOKENS.input} in, ${answered * TOKENS.output} out`));
    assert.equal(second.includes("Cost:"), cli === "claude");

    const recover = p.home.model.on(() => ({ status: 400, message: "no such model" }));
    await p.bot.post("w", "doomed");
    assert.match(await p.report("w", 3), /has failed: .*no such model/);
    recover();
    await p.bot.post("w", "try again");
    assert.match(await p.report("w", 4), /has finished/);
    assert.equal(occurrences(p.lastRequest("w").text, "doomed"), 1);
  });
}
