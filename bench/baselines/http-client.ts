import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import type { Payload } from "../implementation.ts";

/** Uses `node:http` with keep-alive, as Countersign does. */
export async function postPayload(
  destinationUrl: string,
  id: string,
  payload: Payload,
): Promise<unknown> {
  const outgoingRequest = request(`${destinationUrl}/${id}`, {
    method: "POST",
    headers: { "idempotency-key": id },
  });
  const [response] = await once(outgoingRequest.end(JSON.stringify(payload)), "response");
  return json(response);
}
