import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { items, project, refused } from "./project.js";

async function claimant(t: TestContext, p, session: string) {
  const child = fork(new URL("board-claimant.ts", import.meta.url), [p.directory, p.storageDir, session], {
    execArgv: ["--import", "tsx"],
    env: { PATH: process.env.PATH, HOME: p.top },
  });
  const exited = once(child, "exit");
  const kill = () => {
    child.kill("SIGKILL");
    return exited;
  };
  t.after(kill);
  const answer = () =>
    Promise.race([once(child, "message").then(([result]) => result), exited.then(() => assert.fail("it exited"))]);
  await answer();
  const claim = (id?: string) => {
    child.send({ action: "claim", id });
    return answer();
  };
  return { session, child, kill, claim };
}

test("eight processes race for a todo 100 times: one wins each, and a killed winner's todo is won again", async (t) => {
  const p = await project(t);
  let racers = await Promise.all(Array.from({ length: 8 }, (_, n) => claimant(t, p, `ses_racer${n}`)));
  const race = async (id: string, named: boolean) => {
    const results = await Promise.all(racers.map((racer) => racer.claim(named ? id : undefined)));
    const winners = racers.filter((_, n) => results[n].todos);
    assert.equal(winners.length, 1, JSON.stringify(results));
    const [winner] = winners;
    for (const result of results.filter(({ todos }) => !todos))
      refused(result, new RegExp(`${id} is claimed by ".+"${named ? ` \\(${winner.session}\\)` : ""}`));
    const [todo] = (await p.todos("get", { id })).todos;
    assert.deepEqual([todo.status, todo.owner], ["in_progress", winner.session]);
    return winner;
  };
  for (let round = 1; round <= 100; round++) {
    const [{ id }] = (await p.todos("create", items(`round ${round}`))).todos;
    let winner = await race(id, round % 2 === 0);
    for (let kills = 0; round === 100 && kills < 4; kills++) {
      await winner.kill();
      racers = racers.filter((racer) => racer !== winner);
      winner = await race(id, kills % 2 === 0);
    }
    await p.todos("update", { id, status: "cancelled" });
  }
});

test("a stopped owner whose heartbeat is a day late keeps its claim, until it dies", async (t) => {
  const p = await project(t);
  const owner = await claimant(t, p, "ses_sleeper");
  const [{ id }] = (await p.todos("create", items("slow work"))).todos;
  assert.equal((await owner.claim(id)).todos[0].owner, owner.session);
  owner.child.kill("SIGSTOP");
  const yesterday = new Date(Date.now() - 86_400_000);
  const sockets = readdirSync(join(p.storageDir, "run"));
  assert.equal(sockets.length, 2);
  for (const name of sockets) utimesSync(join(p.storageDir, "run", name), yesterday, yesterday);
  for (const [action, args] of [["claim", { id }], ["claim"], ["release", { id }]] as const)
    refused(await p.todos(action, args), /is claimed by/);
  await owner.kill();
  assert.equal((await p.todos("claim")).todos[0].owner, "ses_one");
});
