import type { Headers, WorkflowInterceptors } from "@temporalio/workflow";

/**
 * Passes the headers of the latest start, signal or Update that had any to the activities and the
 * next run, so that a sender's trace continues through the review. The SDK calls it once per run.
 */
export function interceptors(): WorkflowInterceptors {
  let latestHeaders: Headers = {};
  const saveHeaders = <Input extends { headers: Headers }, Output>(
    input: Input,
    next: (input: Input) => Output,
  ): Output => {
    if (Object.keys(input.headers).length > 0) latestHeaders = input.headers;
    return next(input);
  };
  const addHeaders = <Input extends { headers: Headers }, Output>(
    input: Input,
    next: (input: Input) => Output,
  ): Output => next({ ...input, headers: latestHeaders });
  return {
    inbound: [{ execute: saveHeaders, handleSignal: saveHeaders, handleUpdate: saveHeaders }],
    outbound: [
      {
        scheduleActivity: addHeaders,
        scheduleLocalActivity: addHeaders,
        continueAsNew: addHeaders,
      },
    ],
  };
}
