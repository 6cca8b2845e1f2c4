/** For each capability: the well-known agents that have it, and the words that suggest it for any other. */
const CAPABILITIES: Record<string, { agents: string[]; words: RegExp }> = {
  implementation: {
    agents: ["executor", "code-simplifier", "refactoring", "frontend-design"],
    words: /^(implement.*|refactor.*|develop(s|ers?)?|coders?|coding|programmers?)$/,
  },
  architecture: {
    agents: ["architect", "planner", "analyst"],
    words: /^(architect.*|plan(s|ners?|ning)?)$/,
  },
  review: {
    agents: ["code-reviewer", "security-reviewer", "critic", "verifier"],
    words: /^(review.*|audit(s|ors?|ing)?|critics?|critiques?|verif.*)$/,
  },
  testing: {
    agents: ["test-engineer", "qa-tester"],
    words: /^(test(s|ers?|ing)?|qa|tdd)$/,
  },
  documentation: {
    agents: ["writer", "document-specialist"],
    words: /^(document.*|docs?|writers?)$/,
  },
  research: {
    agents: ["scientist", "explore"],
    words: /^(research.*|explor.*|scientists?)$/,
  },
  debugging: {
    agents: ["debugger", "tracer"],
    words: /^(debug.*|troubleshoot.*|diagnos.*|tracers?)$/,
  },
};

/** Guesses the capabilities of an agent that declares none. */
export function inferCapabilities(name: string, description: string): string[] {
  const table = Object.entries(CAPABILITIES);
  const bare = name.slice(name.lastIndexOf("/") + 1).toLowerCase();
  const known = table.find(([, { agents }]) => agents.includes(bare));
  if (known) return [known[0]];
  const ownWords = `${name} ${description}`.toLowerCase().split(/[^\p{L}]+/u);
  return table.filter(([, { words }]) => ownWords.some((word) => words.test(word))).map(([capability]) => capability);
}
