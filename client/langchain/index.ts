export { NothingHappened } from "../gate/call.ts";
export { asBatch, recordDecisions } from "./decisions.ts";
export { isReviewRequest, type ReviewRequest, threadLabel } from "./interrupts.ts";
export { countersignMiddleware, type MiddlewareOptions, type ToolGate } from "./middleware.ts";
export { guardInNode } from "./node.ts";
export { type ReadyThread, readyThreads } from "./ready-threads.ts";
