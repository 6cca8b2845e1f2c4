/** The loop's operations, in one module that is loaded on first use. */
export { recordCommand, snapshotTree } from "./evidence/runs.js";
export type { Finding } from "./finding.js";
export { type Caller, evaluate, type FinalState, finalize, repair, startLoop, step } from "./operations.js";
export { activeTrace, type Trace } from "./traces/trace.js";
export type { Guidance } from "./verdict/guidance.js";
export { checkEdit, recordEdit } from "./verdict/policy.js";
export { type CommandRun, verifyTrace } from "./verify.js";
