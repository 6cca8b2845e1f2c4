export { recordCommand, treeNow } from "./evidence.js";
export type { Finding } from "./finding.js";
export type { Guidance } from "./guidance.js";
export { type Caller, evaluate, type FinalState, finalize, repair, startLoop, step } from "./operations.js";
export { objectionToEdit, recordEdit } from "./policy.js";
export { activeTrace, type Trace } from "./trace.js";
export { type CommandRun, verifyTrace } from "./verify.js";
