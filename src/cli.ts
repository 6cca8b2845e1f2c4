#!/usr/bin/env node
import { hook } from "./hosts/mcp/hook/command.js";

const words = process.argv.slice(2).join(" ");
// An agent may run a hook around every tool, so a hook loads nothing else.
if (words === "hook" || words === "hook --wait") {
  await hook({ wait: words !== "hook" });
} else {
  const [{ features }, { main }] = await Promise.all([import("./features/index.js"), import("./hosts/cli/program.js")]);
  await main(process.argv, features);
}
