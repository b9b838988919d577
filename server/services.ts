import type { Client } from "@temporalio/client";
import type { Logger } from "pino";
import type { Environment } from "../domain/config/environment.ts";
import type { Ledger } from "../ledger/index.ts";
import type { Metrics } from "./metrics.ts";

/** The server's dependencies. */
export interface Services {
  ledger: Ledger;
  /** May be a pending promise: commits do not depend on Temporal. */
  temporal: Client | Promise<Client>;
  log: Logger;
  environment: Environment;
  metrics: Metrics;
  /** The seed of the record signing key. Without it, the key is a file in `COUNTERSIGN_KEY_DIRECTORY`. */
  recordKey?: string;
  /**
   * The bootstrap administrator's token. It is never stored, so a restart is enough to change it.
   */
  adminToken?: string;
  /** The inbox's base URL, without a trailing slash. */
  publicUrl?: string;
  temporalUiUrl?: string;
}
