/**
 * With `node --import`, writes lines to the file named in MODULE_LOG: the URL of each module that is imported, and
 * "schema" for each zod schema that is built.
 */
import { appendFileSync } from "node:fs";
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const log = (line) => appendFileSync(process.env.MODULE_LOG, `${line}\n`);

if (isMainThread) {
  register(import.meta.url);
  // zod is bundled, so it is watched from outside: it defines `_def` once on each new schema.
  const { defineProperty } = Object;
  Object.defineProperty = (target, key, descriptor) => {
    if (key === "_def") log("schema");
    return defineProperty(target, key, descriptor);
  };
}

export function load(url, context, next) {
  log(url);
  return next(url, context);
}
