import { Call, CallReply } from "../../domain/api/call.ts";
import type { Principal } from "../../domain/principal.ts";
import {
  advanceCall,
  buildCallReply,
  type CallProgress,
  loadReviewView,
  readVisibleState,
} from "../../ledger/index.ts";
import type { Api } from "../api.ts";
import { authenticateRequest } from "../authentication.ts";
import type { CallWaiters } from "../call-waiters.ts";
import type { LongPoller } from "../long-poller.ts";
import type { SignalDispatcher } from "../signal-dispatcher.ts";

export function addCallRoutes(
  api: Api,
  signalDispatcher: SignalDispatcher,
  longPoller: LongPoller,
  callWaiters: CallWaiters,
): void {
  const { ledger, publicUrl } = api.services;
  const commitCall = async (viewer: Principal, call: Call): Promise<CallProgress> => {
    const progress = await advanceCall(ledger, viewer, call);
    for (const { request, committed } of progress.signals)
      signalDispatcher.enqueueSignal(progress.id, request, committed);
    return progress;
  };

  api.addRoute({
    method: "POST",
    path: "/v1/calls",
    summary: "As a proposer, find or open the review of a call, wait for it, and claim it",
    isTransactional: true,
    body: Call,
    reply: CallReply,
    async handle({ viewer, body: call, response }) {
      const { request } = response;
      const waitForChange = call.wait && longPoller.watchReview(response, call.wait);
      let progress = await commitCall(viewer, call);
      const baseUrl = publicUrl ?? `${request.protocol}://${request.host}`;
      const link = `${baseUrl}/reviews/${encodeURIComponent(progress.id)}`;
      for (;;) {
        const reply = await buildCallReply(ledger, viewer, call, progress, link);
        const { id, review: known } = progress;
        if (reply.status !== "pending" || !known || !waitForChange) return reply;
        if (call.inspect && known.version !== call.after) return reply;
        using _waiter = callWaiters.addWaiter(id);
        // Only reads until the review changes. A caller that has disconnected claims nothing.
        for (let isChanged = false; !isChanged;) {
          if (!(await waitForChange(known))) return reply;
          viewer = await authenticateRequest(api.services, request);
          const stored = await readVisibleState(ledger, viewer, id);
          const { version, execution } = await loadReviewView(ledger, viewer, stored, {
            brief: true,
          });
          isChanged = version !== known.version || Boolean(execution.claimable);
        }
        progress = await commitCall(viewer, call);
      }
    },
  });
}
