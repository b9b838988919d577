import { expect, test } from "vitest";
import type { RecordedRequest, Service } from "./service.ts";
import { summarizeFeed } from "./snapshot.ts";
import { describeEachRelease } from "./suite.ts";

const conflict = { status: 409, code: "conflict" };

/** A valid change to a request's body, by the last segment of its path. */
const bodyChanges: Record<string, object> = {
  reviews: { title: "Another title" },
  revisions: { title: "Another title" },
  comments: { text: "Another text" },
  claim: { target: "another-target" },
  outcome: { evidence: "Other evidence" },
  settlement: { evidence: "Other evidence" },
  decisions: { reason: "Another reason" },
  override: { reason: "Another reason" },
  withdrawal: { reason: "Another reason" },
  retry: { reason: "Another reason" },
  reconciliation: { reason: "Another reason" },
  erasure: { reason: "Another reason" },
};

async function sendRequest(service: Service, { principal, path, body }: RecordedRequest) {
  // A refusal is a result too, and `service.requests` records it.
  await service
    .getClient(principal)
    .transport.request("POST", path, { body })
    .catch(() => {});
  return service.requests.pop()!.result;
}

describeEachRelease(({ fixture, openLedgerCopy }) => {
  test("gives each repeated request its old result, and appends no event", async () => {
    const { service } = await openLedgerCopy();
    // Without this, a claim that ran again would compute the same `leaseEndsAt`.
    service.advanceClock(1000);
    for (const request of fixture.requests) {
      const label = `${request.path} ${request.body.id}`;
      // An erasure deletes the idempotency records of the review's earlier requests.
      const expected = request.body.id === "erased" ? conflict : request.result;
      expect.soft(await sendRequest(service, request), label).toEqual(expected);
    }
    expect(await summarizeFeed(service.admin)).toEqual(fixture.state.feed);
  });

  test("refuses each old request ID with another body, and appends no event", async () => {
    const { service } = await openLedgerCopy();
    for (const request of fixture.requests) {
      const body = { ...request.body, ...bodyChanges[request.path.split("/").at(-1)!] };
      const result = await sendRequest(service, { ...request, body });
      expect.soft(result, `${request.path} ${body.id}`).toEqual(conflict);
    }
    expect(await summarizeFeed(service.admin)).toEqual(fixture.state.feed);
  });

  test("appends no event for a signed decision that is signalled again", async () => {
    const { service } = await openLedgerCopy();
    expect(fixture.signals).not.toEqual([]);
    for (const { reviewId, jws } of fixture.signals) await service.advanceReview(reviewId, [jws]);
    expect(await summarizeFeed(service.admin)).toEqual(fixture.state.feed);
  });
});
