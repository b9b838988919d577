import { type ClientOptions, Countersign } from "../client/index.ts";

/** Creates a client for `COUNTERSIGN_URL` and `COUNTERSIGN_TOKEN`, whose retries end within seconds. */
export function createClient(options?: ClientOptions): Countersign {
  return new Countersign({ retries: 3, ...options });
}
