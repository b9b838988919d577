export { contextChangeWorkflow } from "./context-change.ts";
export { nexusReviewWorkflow } from "./nexus-review.ts";
export { notifyWorkflow } from "./notify.ts";
export { reviewWorkflow } from "./review.ts";
export { sweepWorkflow } from "./sweep.ts";
