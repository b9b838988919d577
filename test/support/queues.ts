import { runWorkflowCommand } from "../../activities/progress.ts";
import { publishAction } from "../../activities/publish.ts";
import type { setUpLedger } from "./ledger.ts";

type Fixture = ReturnType<typeof setUpLedger>;
export type QueuedReview = Awaited<ReturnType<Fixture["proposeReview"]>>;

/** Helpers for reviews that are approved when proposed. Each test gets a destination of its own. */
export function createQueueHelpers(fixture: Fixture) {
  const { resources, buildConfiguration, clients, getServices } = fixture;
  let name = "";
  let testCount = 0;
  let version = 0;
  const wokenIds: string[] = [];
  const recordWoken = (reviews) => wokenIds.push(...reviews.map(({ id }) => id));

  /** Applies the operations `publish` and `other`, which share the current test's destination. */
  async function reconfigure(destination: object = {}, operation: object = {}) {
    const { policies, destinations, operations } = buildConfiguration({
      policy: { rule: "none" },
      destination,
      operation,
    });
    const publish = { ...operations.publish, destination: name };
    await clients.admin.admin.applyConfiguration({
      policies,
      destinations: { [name]: destinations.site },
      operations: { publish, other: { ...publish, exclusive: false } },
    });
  }

  return {
    reconfigure,
    async configureDestination(destination?: object, operation?: object) {
      name = `queue${++testCount}`;
      wokenIds.length = 0;
      resources.ledger.committed.off("woken", recordWoken).prependListener("woken", recordWoken);
      await reconfigure(destination, operation);
      return name;
    },
    /** Each action has a distinct payload. Targets are local to the test. */
    async approveAction(target: string, proposal: object = {}) {
      const action = { target: `${name}-${target}`, payload: { version: ++version }, ...proposal };
      const review = await fixture.proposeReview(action);
      return {
        ...review,
        version,
        claim: () => review.claim({ target: action.target, payload: action.payload }),
        onNextSend: (...behaviors) => resources.site.onNextSend(action.target, ...behaviors),
        getWait: async () => (await review.read()).execution.waitingFor,
        getNextStep: async () =>
          (await runWorkflowCommand(getServices(), review.id, { type: "advance" })).progress.next,
        /** Runs the publish activity even if it is not due, as after a stale hint. */
        publish: () => publishAction(getServices(), review.id),
        /** Starts a send that the destination holds. The returned function completes it. */
        async startHeldSend() {
          const received = Promise.withResolvers<() => void>();
          resources.site.onNextSend(action.target, ({ apply, response }) =>
            received.resolve(() => {
              apply();
              response.end("{}");
            }),
          );
          const publication = publishAction(getServices(), review.id);
          const respond = await Promise.race([
            received.promise,
            publication.then(() => Promise.reject(new Error(`${review.id} was not sent.`))),
          ]);
          return () => {
            respond();
            return publication;
          };
        },
      };
    },
    listVersions: (target: string) =>
      resources.site.listEffects(`${name}-${target}`).map(({ payload }) => payload.version),
    /** The reviews that the ledger has woken since the last call. */
    takeWokenIds: () => wokenIds.splice(0),
    readStatus: async () =>
      (await clients.olga.listDestinations()).destinations.find((other) => other.name === name),
  };
}

export const respondWith =
  (status: number, retryAfter?: string) =>
  ({ response }) =>
    response.writeHead(status, retryAfter ? { "retry-after": retryAfter } : {}).end("{}");
