/** Our hooks among the user's, in the JSON form that all three agents share. */
import { isDeepStrictEqual } from "node:util";
import type { Node } from "jsonc-parser";
import { quoteWord } from "../../../util/shell/quote.js";
import { type Hook, isOurHandler, listHooks } from "./agent-hooks.js";
import type { AgentSettings } from "./agent-settings.js";
import { findMember, findNode, listItems, pruneEmpty, remove, toValue, withItem } from "./jsonc.js";
import { CLI, NODE } from "./server-entry.js";

/** Always quoted, so that a command equals the one that earlier releases wrote. */
const PROGRAM = [NODE, CLI].map((word) => quoteWord(word, /(?!)/)).join(" ");
const QUOTED_PROGRAM = /^'(?:[^']|'\\'')*' '(?:[^']|'\\'')*'(?= hook)/;

export interface ListedHook extends Hook {
  isOurs: boolean;
  /** Its group's index in the event's list, and its own in the group. */
  position: [number, number];
}

function findHooks(text: string): (ListedHook & { group: Node; node: Node })[] {
  return (findNode(text, ["hooks"])?.children ?? []).flatMap(({ children: [key, groups] = [] }) =>
    listItems(groups).flatMap((group, groupIndex) =>
      listItems(findMember(group, "hooks")).map((node, index) => {
        const handler: Hook["handler"] = Object(toValue(node));
        const matcher: string | undefined = findMember(group, "matcher")?.value;
        const position: [number, number] = [groupIndex, index];
        return { event: String(key?.value), matcher, handler, isOurs: isOurHandler(handler), position, group, node };
      }),
    ),
  );
}

/** The user's hooks and ours. */
export function readHooks(settings: AgentSettings): ListedHook[] {
  return findHooks(settings.text(settings.layout.hooksFile));
}

/** Our hooks that the settings lack, and those of another release or copy that they hold. */
export function compareHooks(settings: AgentSettings): { missing: Hook[]; stale: Hook[] } {
  const stale = readHooks(settings).filter(({ isOurs }) => isOurs);
  const missing = listHooks(settings.layout.cli, PROGRAM).filter(({ event, matcher, handler }) => {
    const index = stale.findIndex(
      (one) => one.event === event && one.matcher === matcher && isDeepStrictEqual(one.handler, handler),
    );
    if (index >= 0) stale.splice(index, 1);
    return index < 0;
  });
  return { missing, stale };
}

/** Whether the hook is one that `install` writes, apart from the paths of Node and of the copy. */
export function isUnedited(settings: AgentSettings, { event, matcher, handler }: Hook): boolean {
  const program = QUOTED_PROGRAM.exec(String(handler.command))?.[0] ?? PROGRAM;
  return listHooks(settings.layout.cli, program).some(
    (one) => one.event === event && one.matcher === matcher && isDeepStrictEqual(one.handler, handler),
  );
}

function withoutOurs(text: string, kept: readonly string[]): string {
  const first = findHooks(text).find(({ isOurs }) => isOurs);
  if (!first) return text;
  const { event, group, node } = first;
  const isAlone = node.parent?.children?.length === 1;
  return withoutOurs(pruneEmpty(remove(text, isAlone ? group : node), ["hooks", event], kept), kept);
}

export function removeHooks(settings: AgentSettings): void {
  settings.edit(settings.layout.hooksFile, (text) => withoutOurs(text, settings.receipt.empty));
}

export function addHooks(settings: AgentSettings): void {
  const { missing, stale } = compareHooks(settings);
  if (missing.length + stale.length === 0) return;
  const { cli, hooksFile } = settings.layout;
  removeHooks(settings);
  for (const { event, matcher, handler } of listHooks(cli, PROGRAM)) {
    settings.noteEmpty(hooksFile, ["hooks", event]);
    settings.edit(hooksFile, (text) => withItem(text, ["hooks", event], { matcher, hooks: [handler] }));
  }
}
