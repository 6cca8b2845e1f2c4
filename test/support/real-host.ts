import { test } from "node:test";
import { IS_FAKE } from "./host.js";

/**
 * Declares a test that the fake host cannot run, such as one that kills its host. On the fake it is left out, not
 * skipped, because the same file also runs on both real hosts.
 */
export const realHostTest = (IS_FAKE ? () => {} : test) as typeof test;
