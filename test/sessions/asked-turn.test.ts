/** Which turns a stop calls off, in simulated time. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { AskedTurn } from "../../src/sessions/asked-turn.js";

function setUp() {
  let minutes = 0;
  const asked = new AskedTurn(() => minutes * 60_000);
  const wait = (more: number) => {
    minutes += more;
  };
  /** Returns whether a turn that takes this many minutes to get to its request may make it. */
  const runTurn = (length = 0) => {
    asked.started();
    wait(length);
    const isAllowed = !asked.isCalledOff;
    asked.ended();
    return isAllowed;
  };
  return { asked, wait, runTurn };
}

test("a stop calls off each turn that was asked for, however long it runs, and no other", () => {
  const { asked, wait, runTurn } = setUp();
  asked.askedToWake();
  asked.askedToWake();
  asked.callOff();
  wait(1);
  assert.deepEqual([runTurn(), runTurn(5), runTurn()], [false, false, true]);
});

test("a task that never starts does not cost a later prompt its turn", () => {
  const { asked, wait, runTurn } = setUp();
  asked.askedForTask();
  asked.callOff();
  wait(3);
  assert.deepEqual([asked.takeTask(), runTurn()], [false, true]);
});

test("a wake that never started is not called off by a later stop", () => {
  const { asked, wait, runTurn } = setUp();
  asked.askedToWake();
  wait(3);
  assert.deepEqual([asked.callOff(), runTurn()], [false, true]);
});

test("a prompt that the host has refused leaves no turn to call off", () => {
  const { asked, runTurn } = setUp();
  asked.askedForTask();
  asked.refused();
  assert.deepEqual([asked.callOff(), asked.takeTask(), runTurn()], [false, false, true]);
});
