import type { ServerResponse } from "node:http";
import { sendJson, startHttpServer } from "../destinations/support.ts";

export interface Job {
  id: string;
  target: string;
  operationId: string;
  payload: Record<string, unknown>;
  status: string;
  pollCount: number;
}

type Responder = (response: ServerResponse, job: Job) => unknown;

/** For the current test: a deployment service that answers 202. It does not deduplicate. */
export async function startJobService() {
  const jobs: Job[] = [];
  /** Replace the default responses while they are set. */
  const overrides: { send?: Responder; poll?: Responder } = {};
  const server = await startHttpServer(({ method, url, headers, body }, response) => {
    const [, collection, name = ""] = url.split(/[/?]/).map(decodeURIComponent);
    if (method === "POST") {
      const id = `job-${jobs.length + 1}`;
      const operationId = String(headers["idempotency-key"]);
      const payload = JSON.parse(body);
      const job = { id, target: name, operationId, payload, status: "running", pollCount: 0 };
      jobs.push(job);
      if (overrides.send) return overrides.send(response, job);
      return sendJson(response.setHeader("location", `/jobs/${id}`), 202, { id });
    }
    const job = jobs.find(
      ({ id, operationId }) => name === (collection === "jobs" ? id : operationId),
    );
    if (!job || !["jobs", "operations"].includes(collection!)) return sendJson(response, 404, {});
    if (collection === "operations")
      return sendJson(response, 200, { id: name, status: job.status });
    job.pollCount += 1;
    if (overrides.poll) return overrides.poll(response, job);
    sendJson(response, 200, { id: job.id, status: job.status });
  });
  return {
    ...server,
    jobs,
    overrides,
    /** Returns the destination's definition, with `job` merged into its default job options. */
    define: (job: object = {}, origin = server.url) => ({
      type: "http" as const,
      url: `${origin}/deployments/{target}`,
      job: {
        success: { "/status": "succeeded" },
        failure: { "/status": ["failed", "cancelled"] },
        ...job,
      },
    }),
  };
}
