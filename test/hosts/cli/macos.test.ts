/** Each test forces the code path of macOS, or takes away what macOS does not give. */
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { join } from "../../../src/client.js";
import { CLI, homeEnv, launch, ROOT } from "../../support/cli.js";
import { binary } from "../../support/opencode-setup.js";
import { scratch, until } from "../../support/scratch.js";

const AS_MACOS = `Object.defineProperty(process, "platform", { value: "darwin" });`;

const NO_FOLDER_EVENTS_FOR_WRITES = `
  import fs from "node:fs";
  import { syncBuiltinESMExports } from "node:module";
  const { watch } = fs;
  fs.watch = (path, ...rest) => {
    const listener = rest.pop();
    const isFolder = fs.statSync(path).isDirectory();
    return watch(path, ...rest, (event, name) => (isFolder && event === "change") || listener(event, name));
  };
  syncBuiltinESMExports();`;

const TELL_OF_PROGRAMS = `
  import { subscribe } from "node:diagnostics_channel";
  subscribe("child_process", ({ process: child }) => child.once("spawn", () => console.error("ran", child.spawnfile)));
  // The count must not depend on how busy the machine is.
  performance.now = () => 0;`;

function cli(t: TestContext, env, preload: string, ...args: string[]) {
  const url = `data:text/javascript,${encodeURIComponent(preload)}`;
  const started = launch([process.execPath, "--import", url, CLI, ...args], env);
  t.after(() => started.child.kill("SIGKILL"));
  return started;
}

test("log --follow and watch see writes to a journal that stays open", async (t) => {
  const env = homeEnv(scratch(t));
  // `watch` shows the mail of the project that it runs in.
  process.chdir(env.HOME);
  t.after(() => process.chdir(ROOT));
  const options = { storageDir: env.PEERMESH_DIR, onMessage() {} };
  const [ann, bob] = [await join({ ...options, name: "ann" }), await join({ ...options, name: "bob" })];
  t.after(() => Promise.all([ann.close(), bob.close()]));
  const views = [["log", "--follow"], ["watch"]].map((args) => cli(t, env, NO_FOLDER_EVENTS_FOR_WRITES, ...args));
  for (const text of ["first-text", "second-text", "third-text"]) {
    await ann.send("bob", text);
    await until(() => views.every(({ output }) => output.stdout.includes(text)), `both to show ${text}`);
  }
});

test("one run of ps serves a whole list, and a killed peer is offline", async (t) => {
  const env = homeEnv(scratch(t));
  const peers = ["a", "b", "c", "d"].map((name) => cli(t, env, AS_MACOS, "listen", "--as", name));
  await until(() => peers.every(({ output }) => output.stderr.includes("Listening")), "all to listen", 60_000);
  peers[0].child.kill("SIGKILL");
  await peers[0].done;
  const { stdout, stderr } = await cli(t, env, AS_MACOS + TELL_OF_PROGRAMS, "list", "--json").done;
  assert.deepEqual(
    JSON.parse(stdout).map(({ name }) => name),
    ["b", "c", "d"],
  );
  assert.deepEqual(stderr.match(/ran \/bin\/ps/g), ["ran /bin/ps"]);
});

const canStandInForLibSystem = process.platform === "linux" && spawnSync("cc", ["--version"]).status === 0;

test("under Bun, each sync goes on to F_FULLFSYNC, off the host's thread", {
  skip: !canStandInForLibSystem && "needs Linux and a C compiler",
}, async (t) => {
  const home = scratch(t);
  writeFileSync(
    `${home}/system.c`,
    `#define _GNU_SOURCE
      #include <stdio.h>
      #include <unistd.h>
      int fcntl(int fd, int command) {
        char link[64], path[512] = {0};
        sprintf(link, "/proc/self/fd/%d", fd);
        readlink(link, path, sizeof path - 1);
        FILE *log = fopen("${home}/calls", "a");
        fprintf(log, "%d %s %s\\n", command, gettid() == getpid() ? "main" : "other", path);
        return fclose(log);
      }`,
  );
  writeFileSync(
    `${home}/write.mjs`,
    `${AS_MACOS}
      const { disk } = await import("${ROOT}src/storage/disk.ts");
      const journal = await disk.openAppend("${home}/journal");
      await journal.append(Buffer.from("mail"));
      await journal.close();
      await disk.write("${home}/entry", "text", { sync: true });
      await disk.syncFolder("${home}");
      console.log("written");`,
  );
  // OpenCode's binary is the Bun that matters.
  const env = { ...homeEnv(home), BUN_BE_BUN: "1", LD_LIBRARY_PATH: home };
  const write = () => launch([binary(), `${home}/write.mjs`], env).done;
  const written = { code: 0, stdout: "written\n", stderr: "" };
  assert.deepEqual(await write(), written, "a library that cannot be loaded stops no write");
  execFileSync("cc", ["-shared", "-fPIC", "-o", `${home}/libSystem.B.dylib`, `${home}/system.c`]);
  assert.deepEqual(await write(), written);
  const calls = [`${home}/journal`, `${home}/entry`, home].map((path) => `51 other ${path}\n`);
  assert.equal(readFileSync(`${home}/calls`, "utf8"), calls.join(""));
});
