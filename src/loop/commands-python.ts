import { parse } from "smol-toml";
import type { RequiredCommand } from "./commands.js";

export const PYTHON_FILES = ["pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "setup.cfg", "tox.ini"];
const RUNNERS = {
  "uv.lock": "uv run",
  "poetry.lock": "poetry run",
  "pdm.lock": "pdm run",
  "Pipfile.lock": "pipenv run",
};
const TEST_FILE = /(?:^|\/)(?:test_[^/]*|[^/]*_test)\.py$/;
const FOREIGN = /(?:^|\/)(?:node_modules|vendor|third_party|site-packages|fixtures|testdata)\//;

/** What a file says about pytest, whatever its layout and comments. */
function settingsIn(name: string, text: string): string {
  if (name.endsWith(".toml")) {
    try {
      const toml: { tool?: { pytest?: unknown }; pytest?: unknown } = parse(text);
      return JSON.stringify(toml.tool?.pytest ?? toml.pytest) ?? "";
    } catch {
      return "not valid TOML";
    }
  }
  const section = text.split(/^(?=\[)/m).find((part) => /^\[(?:tool:)?pytest\]/.test(part)) ?? "";
  return section
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => /^[^#;]/.test(line))
    .join("\n");
}

export function pythonCommands(paths: readonly string[], texts: ReadonlyMap<string, string>): RequiredCommand[] {
  const settings = PYTHON_FILES.flatMap((name) => {
    const found = settingsIn(name, texts.get(name) ?? "");
    return found ? `${name}: ${found}` : [];
  });
  // With no test to collect, pytest fails.
  const hasTests = paths.some((path) => TEST_FILE.test(path) && !FOREIGN.test(path));
  if (!hasTests && !settings.some((text) => text.includes("python_files"))) return [];
  const runner = Object.entries(RUNNERS).find(([lock]) => paths.includes(lock))?.[1];
  // As a module, pytest can import the project's top-level packages without an install.
  return [{ command: runner ? `${runner} python -m pytest` : "python3 -m pytest", definition: settings.join("\n") }];
}
