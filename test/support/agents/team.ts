/** What a test or an example needs to start the real CLIs as workers of a host. */
import type { World } from "../world.js";
import { AgentHome } from "./home.js";
import type { Cli } from "./programs.js";

/** Sets the CLIs up in the world's home. Give `env` to the host. */
export async function addAgents(world: World) {
  const home = await AgentHome.create(
    { after: (cleanup) => world.onClose(cleanup as () => unknown) },
    { home: world.home },
  );
  home.write(".gitconfig", "[user]\nname = Sam\nemail = sam@example.invalid\n");
  return { home, env: { ...home.env, ...world.env, PATH: home.env.PATH } };
}

const line = (tool: string, args: object) => `CALL ${tool} ${JSON.stringify(args)}`;

/** Lines of a prompt that make the scripted model call a CLI's own tools. */
export function shell(cli: Cli, command: string) {
  if (cli === "codex") return line("exec_command", { cmd: command, login: false });
  return line(cli === "claude" ? "Bash" : "run_shell_command", { command });
}

/** `text` is one line. */
export function write(cli: Cli, path: string, text: string) {
  if (cli !== "codex")
    return line(cli === "claude" ? "Write" : "write_file", { file_path: path, content: `${text}\n` });
  return shell(cli, `apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: ${path}\n+${text}\n*** End Patch\nEOF`);
}
