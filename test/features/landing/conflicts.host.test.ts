import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { type Host, VERSION } from "../../support/host.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";
import { lines } from "./conflict-setup.js";

test("two processes that edit one line are each told once, and the peer is not woken", async (t) => {
  const world = await World.create(t);
  const [main, linked] = [await world.project("shop"), join(world.root, "shop-tax")];
  await writeFile(join(main, "cart.txt"), lines());
  await world.git(main, "add", ".");
  await world.git(main, "commit", "--message", "Add the cart");
  await world.git(main, "worktree", "add", linked);
  const start = async (name: string, directory: string) => {
    const host: Host = await world.host(name, { directory, options: { name } });
    const session = await host.createSession();
    const write = (changes: Record<number, string>) =>
      host.callTool(session, "write", { [VERSION === 1 ? "filePath" : "path"]: "cart.txt", content: lines(changes) });
    const listWarnings = async () =>
      (await host.transcript(session))
        .flatMap(({ role, sent, tools }) => (role === "user" ? [sent] : tools.map(({ output }) => output)))
        .flatMap((text) => text.match(/.*would conflict with.*/g) ?? []);
    const countAnswers = async () => (await host.transcript(session)).filter(({ role }) => role === "assistant").length;
    return { host, session, write, listWarnings, countAnswers };
  };
  const [ann, bob] = [await start("ann", main), await start("bob", linked)];

  await ann.write({ 3: "ann" });
  assert.doesNotMatch(await bob.write({ 10: "bob" }), /conflict/);
  const answers = await ann.countAnswers();
  await bob.write({ 3: "bob", 10: "bob" });
  // On a slow machine the edit does not wait, and the warning comes as mail.
  const note = await until(async () => (await bob.listWarnings())[0], "the editor's warning");
  assert.match(note, /would conflict with that of "ann".* in "cart.txt", line 3\./);
  const mail = await until(async () => (await ann.listWarnings())[0], "the peer's warning");
  assert.match(mail, /would conflict with yours in "cart.txt", line 3 of my copy/);
  assert.equal(await ann.host.status(ann.session), "idle");
  assert.equal(await ann.countAnswers(), answers);
  t.diagnostic(`${note}\n${mail}`);

  await ann.write({ 1: "one\ntwo", 3: "ann again" });
  assert.deepEqual([await ann.listWarnings(), await bob.listWarnings()], [[mail], [note]]);
});
