/** The only place that parses shell syntax. Callers decide what the commands mean to them. */
import { type Command, forEachChild, type ParseError, parse, type Redirection, type SyntaxNode } from "unbash";

export type SimpleCommand = ReturnType<typeof readCommand>;

export interface ParsedScript {
  /** Every command, at any depth, in the order of the text. */
  commands: SimpleCommand[];
  /** The first syntax error, and how many of the commands come before the script or substitution that has it. */
  error?: { message: string; commandsBefore: number };
  /** A shell would wait for another line. */
  isUnfinished: boolean;
}

function joinHereDocs(redirects: readonly Redirection[]): string {
  return redirects
    .map((one) => (one.type === "HereDoc" ? `\n${one.body.text}${one.delimiter?.value ?? ""}` : ""))
    .join("");
}

function readCommand({ name, args, redirects, pos, end }: Command, source: string, outer: string) {
  return {
    /** The command as written. */
    text: source.slice(pos, end).trim(),
    /** The program and its arguments, with quotes removed. Empty if the command only redirects. */
    values: name ? [name.value, ...args.map((arg) => (arg.type === "Word" ? arg.value : arg.text))] : [],
    /** The same words, with the quotes of the arguments kept. */
    words: name ? [name.value, ...args.map(({ text }) => text.replaceAll("\\\n", ""))] : [],
    /** The text of its here-documents, which lies outside `text`. */
    hereDocs: joinHereDocs(redirects),
    /** The redirections of the groups and loops around it. */
    outerRedirects: outer,
  };
}

/** Whether more text could fix the error. The parser's errors have no code, only a message. */
function needsMoreText({ message, pos }: ParseError, script: string): boolean {
  if (message.startsWith("unterminated")) return true;
  return message.startsWith("expected") && /^[{(]?(?:\s|#[^\n]*(?:\n|$))*$/.test(script.slice(pos));
}

/** Throws a RangeError if the script nests too deeply. */
export function parseScript(script: string): ParsedScript {
  const root = parse(script);
  const parsed: ParsedScript = { commands: [], isUnfinished: /(?<!\\)(?:\\\\)*\\$/.test(script) };
  const visit = (node: SyntaxNode, source: string, outer: string): void => {
    if (node.type === "Script") {
      source = node.source ?? source;
      if (node.errors?.[0]) parsed.error ??= { ...node.errors[0], commandsBefore: parsed.commands.length };
    } else if (node.type === "Redirected")
      outer = ` ${source.slice(node.command.end, node.end).trim()}${joinHereDocs(node.redirects)}${outer}`;
    else if (node.type === "Command" && (node.name || node.redirects.length > 0))
      parsed.commands.push(readCommand(node, source, outer));
    else if (node.type === "HereDoc" && !node.closing) parsed.isUnfinished = true;
    forEachChild(node, (child) => visit(child, source, outer));
  };
  visit(root, script, "");
  if (root.errors?.length) parsed.isUnfinished = root.errors.every((error) => needsMoreText(error, script));
  return parsed;
}

/** Splits `a && b` into commands, and each into words and redirections as written. Undefined for any other syntax. */
export function parseChain(line: string): { text: string; isRedirect: boolean }[][] | undefined {
  let root: ReturnType<typeof parse>;
  try {
    root = parse(line);
  } catch (error) {
    if (error instanceof RangeError) return undefined; // It nests too deeply to be a chain.
    throw error;
  }
  const top = root.commands[0]?.command;
  if (!top || root.errors?.length) return undefined;
  const chain = (top.type === "AndOr" ? top.commands : [top]).map((node) => {
    const test = node.type === "TestCommand" ? line.slice(node.pos, node.end).split(/[ \t]+/) : [];
    if (node.type !== "Command") return test.map((text) => ({ text, isRedirect: false }));
    const parts = [...node.prefix, ...(node.name ? [node.name] : []), ...node.suffix];
    return parts.map((part) => ({ text: line.slice(part.pos, part.end), isRedirect: "operator" in part }));
  });
  // Whatever was left out (`||`, `&`, a pipe, a comment, a second statement) makes the two texts differ.
  const rebuilt = chain.map((parts) => parts.map(({ text }) => text).join("")).join("&&");
  return rebuilt.replace(/[ \t\n]/g, "") === line.replace(/[ \t\n]/g, "") ? chain : undefined;
}
