import { test } from "node:test";
import { World } from "../support/world.js";
import { addRepository, followGuide, replyTo, script } from "./reader.js";

test("a new user can follow the guide to two sessions", async (t) => {
  const world = await World.create(t);
  for (const name of ["backend", "frontend"]) await addRepository(world, name);
  const question = "Which route logs a user in?";
  script(world, question, ({ news }) => replyTo(news, "POST /api/session, with email and password."), {
    text: "I have told frontend.",
  });
  script(
    world,
    "Ask backend",
    { tool: "send_message", args: { to: "backend", message: question } },
    ({ userText }) => ({
      text: userText.includes("POST") ? "The login form will post to /api/session." : "I have asked backend.",
    }),
  );
  await followGuide(world, "two-sessions.md");
});
