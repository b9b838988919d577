import type { HttpSource } from "../../domain/config/sources.ts";
import { resolvePointer } from "../../domain/pointers.ts";
import type { Secrets } from "../secrets.ts";
import type { Source } from "../source.ts";
import { fillUrl } from "../templates.ts";
import { parseJsonBody } from "./response.ts";
import { ServiceClient } from "./service-client.ts";

export function openHttpSource(definition: HttpSource, secrets: Secrets): Source {
  const template = secrets.resolveText(definition.url, encodeURIComponent);
  const headers = { "cache-control": "no-cache" };
  const client = new ServiceClient(definition, secrets);
  return {
    async read(context, signal) {
      const url = fillUrl(template, context);
      const response = await client.sendRequest(
        { method: "GET", url, headers, values: context, canRepeatAfter401: true },
        signal,
      );
      // The body of a 202 or 206 response is not the complete requested resource.
      if (response.status >= 300 || response.status === 202 || response.status === 206) {
        throw new Error(`the response has status ${response.status}`);
      }
      const facts = resolvePointer(parseJsonBody(response), definition.pointer ?? "");
      if (facts === undefined)
        throw new Error(`the response has no value at ${definition.pointer}`);
      return facts;
    },
    close: async () => client.close(),
  };
}
