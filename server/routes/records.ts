import type { FastifyReply } from "fastify";
import { z } from "zod";
import { StreamFilter } from "../../domain/api/queries.ts";
import { RecordKey, RecordPage, ReviewRecord } from "../../domain/verification/record-format.ts";
import { serializeRecord, serializeRecordPage } from "../../ledger/index.ts";
import type { Api } from "../api.ts";
import { createSignerProvider } from "../record-signer.ts";

/** Fastify sends a Buffer unchanged. `json` must be a serialized `Reply`. */
function prepareJsonBody<Reply>(response: FastifyReply, json: Buffer): Reply {
  response.type("application/json; charset=utf-8");
  return json as Reply;
}

export async function addRecordRoutes(api: Api): Promise<void> {
  const { ledger } = api.services;
  const getSigner = await createSignerProvider(api.services);

  api.addRoute({
    method: "GET",
    path: "/v1/reviews/{id}/record",
    summary: "Read a review's whole record, signed",
    reply: ReviewRecord,
    handle: async ({ viewer, params, response }) =>
      prepareJsonBody(
        response,
        (await serializeRecord(ledger, await getSigner(), viewer, params.id)).json,
      ),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/records",
    summary: "Read a page of the records visible to the caller",
    query: StreamFilter,
    reply: RecordPage,
    handle: async ({ viewer, query, response }) =>
      prepareJsonBody(
        response,
        await serializeRecordPage(ledger, await getSigner(), viewer, query),
      ),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/record-key",
    summary: "Read the public key that records are signed with",
    reply: z.object({ key: RecordKey }),
    handle: async () => ({ key: (await getSigner()).publicKey }),
  });
}
