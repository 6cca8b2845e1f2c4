/** Edits to JSON with comments by the path of a value, on top of `jsonc.ts`. */
import { getNodeValue, type Node } from "jsonc-parser";
import { append, detectLineEnd, findMember, lineAt, parseJsonc, remove, replace, sliceSource } from "./jsonc.js";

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

/** Removes the container at `path` if it holds nothing, not even a comment. Then does the same for its parents. */
export function pruneEmpty(text: string, path: readonly string[]): string {
  const node = path.length > 0 ? findNode(text, path) : undefined;
  return node && /^[[{]\s*[\]}]$/.test(sliceSource(text, node))
    ? pruneEmpty(remove(text, node), path.slice(0, -1))
    : text;
}
