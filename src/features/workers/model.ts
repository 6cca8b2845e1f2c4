import { findNearestNames } from "../../registry/names.js";
import type { Model } from "../../sessions/child-sessions.js";
import { toOneLine } from "../../util/text.js";

const formatModel = ({ providerID, id }: Model): string => `${providerID}/${id}`;

/** Finds "provider/model" among the host's models. Throws with the nearest names. */
export function pickModel(wanted: string, models: readonly Model[]): Model {
  const found = models.find((model) => formatModel(model) === wanted);
  if (found) return found;
  const part = wanted.toLowerCase();
  const names = models.map(formatModel);
  // A name without its provider is far from the whole name, letter by letter.
  const containing = names.filter((name) => name.toLowerCase().includes(part));
  const nearest = [...new Set([...findNearestNames(wanted, containing), ...findNearestNames(wanted, names)])].slice(
    0,
    5,
  );
  const hint = nearest.length > 0 ? `The nearest are ${nearest.map((name) => `"${name}"`).join(", ")}. ` : "";
  throw new Error(`there is no model ${JSON.stringify(toOneLine(wanted, 100))}. ${hint}Leave it out to use your own.`);
}
