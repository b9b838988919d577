import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

export interface Job {
  /** The service and the commit, as in `service-017@4f2a9c1`. */
  target: string;
  status: "running" | "succeeded";
}

export interface Cluster extends Disposable {
  url: string;
  /** One entry for each deployment request, so a duplicate would be visible. */
  jobs: Job[];
}

/** A mock deployment API. It responds 202 with a job, which runs until its `status` is changed. */
export async function startCluster(): Promise<Cluster> {
  const jobs: Job[] = [];
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://127.0.0.1");
    const [, collection, id] = pathname.split("/");
    const job = collection === "jobs" && jobs[Number(id)];
    if (job) {
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(job));
    } else if (request.method === "POST" && collection === "services") {
      jobs.push({ target: `${id}@${searchParams.get("commit")}`, status: "running" });
      response.writeHead(202, { location: `/jobs/${jobs.length - 1}` }).end();
    } else {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    jobs,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
