/** /plan on a headless host, with a scripted planner. */
import assert from "node:assert/strict";
import type { Host } from "./host.js";
import type { ModelRequest } from "./model.js";
import { until } from "./scratch.js";
import type { World } from "./world.js";

export interface Planning {
  world: World;
  host: Host;
  session: string;
}

export const isPlanner = ({ messages }: ModelRequest) =>
  messages.some(({ role, text }) => role === "system" && text.includes("You plan work for a team"));

/** A plan whose steps are numbered from 1. Each is its text, and then the numbers that it depends on. */
export function formatPlan(...steps: [text: string, ...needs: number[]][]) {
  const lines = steps.map(([text, ...needs], at) => `${at + 1}. ${text} (depends on: ${needs.join(", ") || "none"})`);
  return `# Plan\n\n## Steps\n${lines.join("\n")}\n`;
}

/** Types `/plan words`, and returns all that the user is told up to a text that matches `last`. */
export async function planCommand({ host, session }: Planning, words: string, last = /./) {
  const told = async () => [
    (await host.transcript(session)).filter(({ id }) => id.startsWith("msg_pms")).map(({ shown }) => shown),
    host.toasts(),
  ];
  const before = await told();
  await host.command(session, "plan", words);
  const news = async () => (await told()).flatMap((texts, at) => texts.slice(before[at].length));
  await until(async () => (await news()).some((text) => last.test(text)), `/plan to say ${last}`, 60_000);
  return (await news()).join("\n");
}

/** `/plan words`, which the planner answers with `plan`. Resolves once the user has been told the outcome. */
export async function startPlan(planning: Planning, words: string, plan: string) {
  const remove = planning.world.model.rule((request) => (isPlanner(request) ? { text: plan } : undefined));
  return planCommand(planning, words, /^(Next|error): /m).finally(remove);
}

export function revisePlan(planning: Planning, changes: string, plan: string) {
  return startPlan(planning, `revise ${changes}`, plan);
}

/** Returns the request that starts work. Add the rules for that turn first: its prompt has "I have approved the plan". */
export async function approvePlan({ world, host, session }: Planning) {
  const before = world.model.listRequests(session).length;
  assert.match(await host.command(session, "plan", "approve"), /^Approved /);
  return until(() => world.model.listRequests(session)[before], "work to start", 30_000);
}
