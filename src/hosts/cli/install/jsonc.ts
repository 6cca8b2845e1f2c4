/**
 * Edits to JSON with comments that touch no character outside the item concerned. The library's own `modify` lays
 * neighbouring lines out anew and takes the comments beside a removed item with it, so it serves as the parser only.
 */
import { createScanner, getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

/** The root of `text`, if it holds more than comments. Throws with the line of the first fault. */
export function parseJsonc(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (!errors[0]) return root;
  const fault = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
  throw new Error(`line ${lineAt(text, errors[0].offset)}: ${fault.toLowerCase()}`);
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split(/\r\n?|\n/).length;
}

/** The value under `key`. Of a repeated key the last counts, as it does for `JSON.parse`. */
export function findMember(object: Node | undefined, key: string): Node | undefined {
  if (object?.type !== "object") return undefined;
  return object.children?.filter((property) => property.children?.[0]?.value === key).at(-1)?.children?.[1];
}

export function sliceSource(text: string, node: Node): string {
  return text.slice(node.offset, findEnd(node));
}

export function detectLineEnd(text: string): string {
  return /\r\n?|\n/.exec(text)?.[0] ?? "\n";
}

function findEnd(node: Node): number {
  return node.offset + node.length;
}

function splice(text: string, from: number, to: number, insert = ""): string {
  return text.slice(0, from) + insert + text.slice(to);
}

/** The indent of the line, if only that lies before `offset`. */
function findIndentBefore(text: string, offset: number): string | undefined {
  const start = Math.max(text.lastIndexOf("\n", offset - 1), text.lastIndexOf("\r", offset - 1)) + 1;
  return /^[ \t]*$/.exec(text.slice(start, offset))?.[0];
}

function findCommaAfter(text: string, node: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(findEnd(node));
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

// Each edit below makes all nodes stale: parse its result before the next.

export function replace(text: string, node: Node, source: string): string {
  return splice(text, node.offset, findEnd(node), source);
}

/** Adds an item to an array, or `"key": value` to an object, laid out like the others. */
export function append(text: string, container: Node, source: string): string {
  const last = container.children?.at(-1);
  const close = findEnd(container) - 1;
  const closeIndent = findIndentBefore(text, close);
  const comma = last && findCommaAfter(text, last);
  const item = comma === undefined ? source : `${source},`;
  let edited: string;
  if (closeIndent !== undefined) {
    const step = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
    const indent = (last && findIndentBefore(text, last.offset)) ?? closeIndent + step;
    const at = close - closeIndent.length;
    edited = splice(text, at, at, indent + item + detectLineEnd(text));
  } else {
    const at = text.slice(0, close).trimEnd().length;
    edited = splice(text, at, at, last ? ` ${item}` : item);
  }
  return last && comma === undefined ? splice(edited, findEnd(last), findEnd(last), ",") : edited;
}

/** Takes out an array's item, or the property that has this value. Comments around it stay. */
export function remove(text: string, value: Node): string {
  const node = value.parent?.type === "property" ? value.parent : value;
  const siblings = node.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(node) - 1];
  const comma = findCommaAfter(text, node);
  const rest = comma === undefined ? text : splice(text, comma, comma + 1);
  const indent = findIndentBefore(rest, node.offset);
  const [after = "", lineEnd] = /^[ \t]*(\r\n?|\n)?/.exec(rest.slice(findEnd(node))) ?? [];
  let [from, to] = [node.offset, findEnd(node)];
  if (indent !== undefined && lineEnd) [from, to] = [from - indent.length, to + after.length];
  else if (indent === undefined && previous) from = rest.slice(0, from).trimEnd().length;
  else if (!lineEnd && comma !== undefined) to += after.length;
  const edited = splice(rest, from, to);
  const spare = comma === undefined && previous ? findCommaAfter(text, previous) : undefined;
  return spare === undefined ? edited : splice(edited, spare, spare + 1);
}

export function findNode(text: string, path: readonly string[]): Node | undefined {
  return path.reduce(findMember, parseJsonc(text));
}

/** The node's value, with ordinary prototypes so that it can be compared. */
export function toValue(node: Node | undefined): unknown {
  return node && structuredClone(getNodeValue(node));
}

/** Makes the container at `path`, and those on the way. Throws if something else is in their place. */
function withContainer(text: string, path: readonly string[], type: "object" | "array"): string {
  const node = findNode(text, path);
  if (node?.type === type) return text;
  if (node) throw new Error(`line ${lineAt(text, node.offset)}: "${path.join(".")}" must be an ${type}`);
  const outer = withContainer(text, path.slice(0, -1), "object");
  const inside = detectLineEnd(text) + (/^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ").repeat(path.length);
  const source = `${JSON.stringify(path.at(-1))}: ${type === "object" ? `{${inside}}` : `[${inside}]`}`;
  return append(outer, findNode(outer, path.slice(0, -1)) as Node, source);
}

export function withMember(text: string, path: readonly string[], key: string, value: unknown): string {
  const ready = withContainer(text, path, "object");
  const object = findNode(ready, path) as Node;
  const [old, source] = [findMember(object, key), JSON.stringify(value)];
  if (!old) return append(ready, object, `${JSON.stringify(key)}: ${source}`);
  return JSON.stringify(toValue(old)) === source ? ready : replace(ready, old, source);
}

export function withItem(text: string, path: readonly string[], value: unknown): string {
  const ready = withContainer(text, path, "array");
  return append(ready, findNode(ready, path) as Node, JSON.stringify(value));
}

export function listItems(node: Node | undefined): Node[] {
  return node?.type === "array" ? (node.children ?? []) : [];
}

export function isEmpty(text: string, path: readonly string[]): boolean {
  const node = findNode(text, path);
  return node !== undefined && /^[[{]\s*[\]}]$/.test(sliceSource(text, node));
}

/**
 * Removes the container at `path` if it holds nothing, not even a comment. Then does the same for its parents.
 * It stops at a path in `kept`, whose keys are joined by dots.
 */
export function pruneEmpty(text: string, path: readonly string[], kept: readonly string[] = []): string {
  if (path.length === 0 || kept.includes(path.join(".")) || !isEmpty(text, path)) return text;
  return pruneEmpty(remove(text, findNode(text, path) as Node), path.slice(0, -1), kept);
}
