import { parser } from "@lezer/python";
import { createModule, type Module } from "../module.js";

type Node = ReturnType<typeof parser.parse>["topNode"];

const MAKES_NAMES =
  /\b(?:globals|locals|vars)\(\)|\bexec\(|\bsys\.modules\[|\b(?:__path__|meta_path)\b|\bglobal_enum\b|\._convert_\(/;
const SKIP_MARK = /\b(?:mark|unittest)\.skip\b|^@skip\b|\bskip[iI]f\(\s*True\b/;
const SKIP_CALL = /^(?:pytest\.skip|self\.skipTest|raise\s+(?:unittest\.)?SkipTest)\b/;

function listChildren(node: Node): Node[] {
  const children: Node[] = [];
  for (let child = node.firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

interface Scope {
  top: boolean;
  optional: boolean;
  skipped: boolean;
  inFunction: boolean;
}

/** The grammar knows no bare `yield`, and no tuple after `with … as`. */
function adaptToGrammar(source: string): string {
  const splitTuple = (names: string): string => (names.match(/[^,]*[^,\s][^,]*/g) ?? []).join(", _ as ");
  return `${source}\n`
    .replace(/\byield(?=[ \t]*[\r\n#)])/g, "yield 0")
    .replace(/ as \((\w[\w, ]*)\):/g, (_, names: string) => ` as ${splitTuple(names)}:`);
}

/** Undefined if it does not parse. */
export function parsePython(source: string): Module | undefined {
  const text = adaptToGrammar(source);
  const tree = parser.parse(text);
  for (const cursor = tree.cursor(); cursor.next(); ) if (cursor.type.isError) return undefined;
  const module = createModule();
  const code = (node: Node | null): string => (node ? text.slice(node.from, node.to) : "");

  const readImport = (node: Node, { top, optional }: Scope): void => {
    const plain = code(node)
      .replace(/#.*|[()\\]/g, " ")
      .replace(/\s+/g, " ");
    const [, from, list = ""] = /^(?:from\b(.*?))?\bimport\b(.*)$/.exec(plain) ?? [];
    const items = list
      .split(",")
      .map((item) => item.trim().split(" as "))
      .filter(([name]) => name);
    const names = items.map(([name = ""]) => name.replaceAll(" ", ""));
    const source = from?.replaceAll(" ", "");
    if (source === undefined) for (const name of names) module.imports.push({ source: name, names: [], optional });
    else module.imports.push({ source, names: names.filter((name) => name !== "*"), optional });
    if (source && names.includes("*")) module.stars.push(source);
    if (top) for (const [name = "", alias] of items) module.exports.add(alias ?? name.replace(/\..*/, ""));
  };

  const bindAll = (node: Node): void => {
    if (node.name === "VariableName") module.exports.add(code(node));
    else if (node.name !== "MemberExpression" && node.name !== "Body") listChildren(node).forEach(bindAll);
  };

  const skipsAll = (block: Node | null): boolean =>
    (block ? listChildren(block) : []).some((each) => {
      const line = code(each);
      return SKIP_CALL.test(line) || (/^pytestmark\b/.test(line) && SKIP_MARK.test(line));
    });

  const readDefinition = (node: Node, scope: Scope): void => {
    const name = code(node.getChild("VariableName"));
    const body = node.getChild("Body");
    const marked = node.parent?.getChildren("Decorator").map(code) ?? [];
    const skipped = scope.skipped || marked.some((mark) => SKIP_MARK.test(mark)) || skipsAll(body);
    const isFunction = node.name === "FunctionDefinition";
    if (scope.top) module.exports.add(name);
    const isTest = isFunction && !scope.inFunction && name.startsWith("test");
    if (isTest && !marked.some((mark) => mark.includes("fixture")))
      module.tests.push({ name, skipped, body: code(body).replace(/\s+/g, "") });
    if (body) visit(body, { ...scope, top: false, skipped, inFunction: scope.inFunction || isFunction });
  };

  const visit = (node: Node, scope: Scope): void => {
    if (node.name === "ImportStatement") readImport(node, scope);
    else if (node.name === "FunctionDefinition" || node.name === "ClassDefinition") readDefinition(node, scope);
    else if (node.name === "ScopeStatement") bindAll(node);
    else if (node.name === "AssignStatement") {
      const end = node.getChildren("AssignOp").at(-1)?.from ?? node.to;
      for (const child of scope.top ? listChildren(node) : []) if (child.to <= end) bindAll(child);
    } else if (/^(?:Script|Body|Match\w+|\w+Statement|StatementGroup|TypeDefinition)$/.test(node.name)) {
      if (scope.top && /^(?:For|With|Type|If|While|MatchClause)/.test(node.name)) bindAll(node);
      const head = text.slice(node.from, node.getChild("Body")?.from ?? node.from);
      const guarded =
        node.getChild("except") !== null ||
        /\b(?:suppress|raises|assertRaises\w*|version\w*|platform|PY\d*|os\.name)\b/.test(head);
      for (const child of listChildren(node)) visit(child, { ...scope, optional: scope.optional || guarded });
    }
  };

  const optional = text.includes("importorskip(");
  visit(tree.topNode, { top: true, optional, skipped: skipsAll(tree.topNode), inFunction: false });
  module.open = module.exports.has("__getattr__") || MAKES_NAMES.test(text);
  return module;
}
