import { type ParserPlugin, parse } from "@babel/parser";
import { createModule, type Module } from "../module.js";

type Program = ReturnType<typeof parse>["program"];
type Node = NonNullable<Program["body"][number]["extra"]> & { type: string };

const TEST_CALL = /^([xf]?)(test|it|specify|describe|suite|context)((?:\.\w+)*)$/;
const FOCUS = /^(?:f(?:it|describe)\b|(?:test|it|describe|suite|context)\b.*\.only\b)/;
const TEST_MODIFIERS =
  /^(?:\.(?:skip|todo|fixme|only|each|for|concurrent|serial|sequential|parallel|describe|skipIf|runIf|failing|fails))*$/;

function isNode(value: unknown): value is Node {
  return typeof value === "object" && value !== null && "type" in value;
}

function nodes(value: unknown): Node[] {
  return (Array.isArray(value) ? value : [value]).filter(isNode);
}

function field(value: unknown, key: string): unknown {
  return isNode(value) ? value[key] : undefined;
}

function literal(node: unknown): string | undefined {
  if (!isNode(node)) return undefined;
  if (node.type === "StringLiteral") return String(node.value);
  if (node.type === "TSLiteralType") return literal(node.literal);
  if (node.type !== "TemplateLiteral" || nodes(node.expressions).length > 0) return undefined;
  return (field(nodes(node.quasis)[0], "value") as { cooked: string }).cooked;
}

function readName(node: unknown): string {
  return literal(node) ?? String(field(node, "name") ?? "");
}

/** `a.b.c`, and the same for `a.b(x).c`. */
function readDottedName(node: unknown): string {
  if (!isNode(node)) return "";
  if (node.type === "CallExpression") return readDottedName(node.callee);
  if (node.type === "TaggedTemplateExpression") return readDottedName(node.tag);
  if (node.type === "ThisExpression") return "this";
  if (node.type !== "MemberExpression") return node.type === "Identifier" ? readName(node) : "";
  return `${readDottedName(node.object)}.${node.computed ? (literal(node.property) ?? "") : readName(node.property)}`;
}

/** The names that a declaration or a pattern binds. */
function listBoundNames(node: Node): string[] {
  if (node.type === "Identifier") return [readName(node)];
  const inner = node.declarations ?? node.id ?? node.properties ?? node.elements ?? node.left ?? node.argument;
  return nodes(inner ?? node.value).flatMap(listBoundNames);
}

/** The plain keys of an object or a pattern. */
function listKeys(node: unknown): string[] {
  const plain = nodes(field(node, "properties")).filter((each) => each.key && !each.computed);
  return plain.filter((each) => field(each.value, "type") !== "AssignmentPattern").map((each) => readName(each.key));
}

function parseProgram(path: string, text: string): Program | undefined {
  const dts = /\.d\.[cm]?ts$/.test(path);
  const types: ParserPlugin = /tsx?$/.test(path) ? ["typescript", { dts }] : "flow";
  const plugins: ParserPlugin[] = ["decorators", "decoratorAutoAccessors", types];
  if (!path.endsWith("ts")) plugins.push("jsx");
  try {
    return parse(text, {
      sourceType: "unambiguous",
      errorRecovery: true,
      attachComment: false,
      createImportExpressions: true,
      allowReturnOutsideFunction: true,
      allowAwaitOutsideFunction: true,
      plugins,
    }).program;
  } catch {
    return undefined; // A file that does not parse gives no findings.
  }
}

function readExports(statement: Node, module: Module): void {
  if (statement.type === "ExportDefaultDeclaration") module.exports.add("default");
  else if (statement.type === "ExportAllDeclaration") module.stars.push(readName(statement.source));
  else if (/^(?:TSExportAssignment|Declare)/.test(statement.type)) module.open = true;
  else if (statement.isExport) module.exports.add(readName(statement.id));
  else if (statement.type === "ExportNamedDeclaration") {
    for (const name of nodes(statement.declaration).flatMap(listBoundNames)) module.exports.add(name);
    for (const each of nodes(statement.specifiers)) module.exports.add(readName(each.exported));
  }
}

/** Reads one use of CommonJS's `exports`. The names stay known only with `exports.a` and `module.exports = {…}`. */
function readCommonJs(node: Node, above: readonly Node[], module: Module): void {
  const parent = above.at(-1);
  const value = parent?.type === "AssignmentExpression" && parent.left === node ? nodes(parent.right)[0] : undefined;
  const member = parent?.object === node ? readDottedName(parent).split(".").at(-1) : undefined;
  module.exports.add("default");
  if (member) module.exports.add(member);
  else if (value?.type === "ObjectExpression" && above.at(-2)?.type === "ExpressionStatement") {
    for (const key of listKeys(value)) module.exports.add(key);
    if (listKeys(value).length < nodes(value.properties).length) module.open = true;
  } else module.open = true;
}

function readImport(node: Node, above: readonly Node[], module: Module): void {
  const required = node.type === "CallExpression" && field(node.callee, "name") === "require";
  const external = node.type === "TSExternalModuleReference" ? node.expression : undefined;
  const typed = node.type === "TSImportType" ? node.argument : undefined;
  const source = literal(required ? nodes(node.arguments)[0] : (node.source ?? external ?? typed));
  if (source === undefined) return;
  const names = nodes(node.specifiers).flatMap((each) => {
    if (each.type === "ImportDefaultSpecifier") return "default";
    return each.type.includes("Namespace") ? [] : readName(each.imported ?? each.local);
  });
  const parent = above.at(-1);
  const holder = parent?.type === "AwaitExpression" ? above.at(-2) : required ? parent : undefined;
  if (holder?.type === "VariableDeclarator") names.push(...listKeys(holder.id));
  // An import may fail inside a `try`, a `declare module`, or a test that expects an error.
  const guarded = (outer: Node): boolean =>
    (outer.type === "TryStatement" && outer.handler !== null) ||
    outer.type === "TSModuleDeclaration" ||
    (outer.type === "CallExpression" && /\.(?:catch|throws|rejects|toThrow\w*)\b/.test(readDottedName(outer)));
  module.imports.push({ source, names, optional: above.some(guarded) });
}

function skips(call: Node): boolean {
  const [, prefix, , modifiers = ""] = TEST_CALL.exec(readDottedName(call.callee)) ?? [];
  if (prefix === undefined) return false;
  if (prefix === "x" || /\.(?:skip|todo|fixme)\b/.test(modifiers)) return true;
  const isSkip = (option: Node): boolean =>
    /^(?:skip|todo)$/.test(readName(option.key)) && Boolean(field(option.value, "value"));
  const isSkipCall = (statement: Node): boolean =>
    /^\w+\.skip$/.test(readDottedName(statement.expression ?? statement.argument)) &&
    nodes(field(statement.expression ?? statement.argument, "arguments")).every((each) => literal(each) !== undefined);
  return nodes(call.arguments).some(
    (each) => nodes(each.properties).some(isSkip) || nodes(field(each.body, "body")).some(isSkipCall),
  );
}

function readTest(call: Node, above: readonly Node[], text: string, module: Module, focused: Set<number>): void {
  const [, , word, modifiers = ""] = TEST_CALL.exec(readDottedName(call.callee)) ?? [];
  if (!word || !/^(?:test|it|specify)$/.test(word) || !TEST_MODIFIERS.test(modifiers)) return;
  if (modifiers.includes("describe") || above.at(-1)?.callee === call) return;
  const [title, ...rest] = nodes(call.arguments);
  if (!title || (rest.length === 0 && !modifiers.includes("todo"))) return;
  const code = (node?: Node): string => (node ? text.slice(Number(node.start), Number(node.end)) : "");
  const calls = [call, ...above].filter((each) => each.type === "CallExpression");
  const skipped = calls.some(skips);
  if (calls.some((each) => FOCUS.test(readDottedName(each.callee)))) focused.add(module.tests.length);
  module.tests.push({ name: literal(title) ?? code(title), skipped, body: code(rest.at(-1)).replace(/\s+/g, "") });
}

/** Undefined if it does not parse. */
export function parseJs(path: string, text: string): Module | undefined {
  const program = parseProgram(path, text);
  if (!program) return undefined;
  const module = createModule();
  const above: Node[] = [];
  const focused = new Set<number>();
  const visit = (node: Node): void => {
    if (above.length === 1) readExports(node, module);
    readImport(node, above, module);
    if (node.type === "CallExpression") readTest(node, above, text, module, focused);
    const parent = above.at(-1);
    const bare =
      node.type === "Identifier" && node.name === "exports" && parent?.property !== node && parent?.key !== node;
    if (bare || (node.type === "MemberExpression" && readDottedName(node) === "module.exports"))
      readCommonJs(node, above, module);
    above.push(node);
    for (const value of Object.values(node)) if (typeof value === "object") nodes(value).forEach(visit);
    above.pop();
  };
  try {
    nodes(program).forEach(visit);
  } catch (cause) {
    if (cause instanceof RangeError) return undefined;
    throw cause;
  }
  for (const [at, each] of module.tests.entries()) each.skipped ||= focused.size > 0 && !focused.has(at);
  if (/@(?:typedef|callback)\b/.test(text) && !/tsx?$/.test(path)) module.open = true;
  // A declaration file also exports what it does not mark.
  if (/\.d\.[cm]?ts$/.test(path)) module.open = true;
  if (program.sourceType === "script" && module.exports.size === 0) {
    // A script can export through a wrapper. One that does not still loads as an empty object.
    module.open ||= /\b(?:module|define|this)\b/.test(text);
    if (!/tsx?$/.test(path)) module.exports.add("default");
  }
  return module;
}
