"""Gates a Python function, and a LangGraph tool, through Countersign's POST /v1/calls."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote
from uuid import NAMESPACE_URL, uuid4, uuid5

import httpx
from langchain_core.tools import tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt

type JsonObject = dict[str, Any]

MAX_POLL_SECONDS = 30
CALL_RETRY_SECONDS = 60
REPORT_RETRY_SECONDS = 300

client = httpx.Client(
    base_url=os.environ.get("COUNTERSIGN_URL", "http://127.0.0.1:7420"),
    headers={"authorization": f"Bearer {os.environ['COUNTERSIGN_TOKEN']}"},
    timeout=MAX_POLL_SECONDS + 10,
)


class CountersignError(Exception):
    """Countersign refused a request, or could not be reached."""


class NothingHappenedError(Exception):
    """Raised by a gated function that is certain that it had no effect."""


@dataclass(frozen=True)
class Result:
    status: str
    message: str  # written for a model or a log
    review: JsonObject  # id, digest and link
    value: Any = None  # with succeeded and already-ran


@dataclass(frozen=True)
class Gate:
    """Runs `function(payload, operation_id)` only on an approved payload, once per approval."""

    operation: str
    get_target: Callable[[JsonObject], str]
    function: Callable[[JsonObject, str], object]

    def call(
        self, payload: JsonObject, *, timeout: float, review_id: str = "", again: bool = False
    ) -> Result:
        """Waits up to `timeout` seconds for reviewers. A CountersignError means nothing ran."""
        body = {
            "operation": self.operation,
            "target": self.get_target(payload),
            "payload": payload,
            # Constant across polls and retries, so that a claim whose reply was lost is returned.
            "attemptId": str(uuid4()),
            **({"id": review_id} if review_id else {"again": again}),
        }
        deadline = time.monotonic() + timeout
        while True:
            wait_seconds = max(0, min(deadline - time.monotonic(), MAX_POLL_SECONDS))
            wait = f"{round(wait_seconds * 1000)}ms"
            reply = post_json("/v1/calls", {**body, "wait": wait}, CALL_RETRY_SECONDS)
            if reply["status"] == "claimed":
                return self._run_claimed_action(reply)
            if reply["status"] != "pending" or time.monotonic() >= deadline:
                return Result(
                    reply["status"], reply["message"], reply["review"], reply.get("value")
                )

    def _run_claimed_action(self, claim: JsonObject) -> Result:
        action, operation_id = claim["action"], claim["operationId"]
        review_path = f"/v1/reviews/{quote(claim['review']['id'], safe='')}"
        value = None
        with renew_lease(review_path, operation_id, claim["leaseEndsAt"]):
            try:
                self._check_action(action)
                value = self.function(action["payload"], operation_id)
                status, message = "succeeded", "It was approved, and it ran."
                evidence = {"result": value}
            except NothingHappenedError as error:
                status, message = "failed", f"It had no effect: {error}"
                evidence = {"error": str(error)}
            except Exception as error:  # noqa: BLE001 - the function may have acted before any error
                status, message = "unknown", f"The outcome is unknown: {error!r}. Do not retry it."
                evidence = {"error": repr(error)}
            try:
                report_outcome(review_path, operation_id, status, evidence)
            except CountersignError as error:
                message += f" The record lacks this outcome: {error}"
        # `notice` says who edited the call, and how.
        message = f"{claim.get('notice', '')} {message}".strip()
        return Result(status, message, claim["review"], value)

    def _check_action(self, action: JsonObject) -> None:
        """The target chose the policy and the facts, so an edited payload must act on no other."""
        try:
            expected = (self.operation, self.get_target(action["payload"]))
        except Exception as error:
            raise NothingHappenedError(f"The approved payload has no target: {error!r}.") from error
        approved = (action["operation"], action["target"])
        if approved != expected:
            raise NothingHappenedError(f"{approved} was approved, but this would run {expected}.")


def post_json(path: str, body: JsonObject, retry_seconds: float) -> JsonObject:
    """Retries transient errors, which is safe because each request has an idempotency key."""
    deadline = time.monotonic() + retry_seconds
    while True:
        try:
            response = client.post(path, json=body)
            if response.is_success:
                reply: JsonObject = response.json()
                return reply
            cause = f"HTTP {response.status_code}: {response.text}"
            is_transient = response.status_code == 429 or response.is_server_error
        except httpx.RequestError as error:
            cause, is_transient = repr(error), True
        if not is_transient or time.monotonic() >= deadline:
            raise CountersignError(f"POST {path} failed with {cause}")
        time.sleep(1)


@contextmanager
def renew_lease(review_path: str, operation_id: str, lease_ends_at: str) -> Iterator[None]:
    """Sends heartbeats until the block ends. If the process dies, the outcome becomes unknown."""
    lease_seconds = datetime.fromisoformat(lease_ends_at).timestamp() - time.time()
    # The bounds allow for a clock that disagrees with the server's.
    interval_seconds = min(max(lease_seconds / 3, 0.25), 10)
    stopped = threading.Event()

    def send_heartbeats() -> None:
        while not stopped.wait(interval_seconds):
            with suppress(CountersignError):
                post_json(f"{review_path}/heartbeat", {"operationId": operation_id}, 0)

    threading.Thread(target=send_heartbeats, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def report_outcome(review_path: str, operation_id: str, status: str, evidence: JsonObject) -> None:
    path = f"{review_path}/outcome"
    outcome = {"id": str(uuid4()), "operationId": operation_id, "status": status}
    try:
        post_json(path, {**outcome, "evidence": evidence}, REPORT_RETRY_SECONDS)
    except (CountersignError, TypeError, ValueError):
        # The result may be too large, or not JSON. The status matters more.
        omitted = {"omitted": "The record cannot hold it."}
        post_json(path, {**outcome, "evidence": omitted}, CALL_RETRY_SECONDS)


def call_in_tool(gate: Gate, payload: JsonObject, runtime: ToolRuntime) -> str:
    """Interrupts the graph while the review is pending. No resume value approves anything."""
    # A resumed node runs again from its start, and must join the same review.
    config = runtime.config["configurable"]
    tool_call = [str(config["thread_id"]), config["checkpoint_ns"], runtime.tool_call_id]
    review_id = f"{gate.operation}-{uuid5(NAMESPACE_URL, json.dumps(tool_call))}"
    while (result := gate.call(payload, timeout=0, review_id=review_id)).status == "pending":
        interrupt(result.review)
    return result.message if result.value is None else f"{result.message} Result: {result.value}"


def issue_refund(payload: JsonObject, operation_id: str) -> str:
    """Stands in for a payment provider, which would take `operation_id` as its idempotency key."""
    print(f"Refunded {payload['cents']} cents of order {payload['order']}.", flush=True)
    return f"re_{operation_id}"


refund_gate = Gate("refund", lambda payload: payload["order"], issue_refund)


@tool
def refund(order: str, cents: int, runtime: ToolRuntime) -> str:
    """Refund part of an order. People may review the call first."""
    return call_in_tool(refund_gate, {"order": order, "cents": cents}, runtime)


if __name__ == "__main__":
    arguments = {"order": sys.argv[1], "cents": int(sys.argv[2])}
    outcome = refund_gate.call(arguments, timeout=0)
    if outcome.status == "pending":
        print(outcome.message, flush=True)
        outcome = refund_gate.call(arguments, timeout=3600)
    print(outcome.message)
    sys.exit(outcome.status != "succeeded")
