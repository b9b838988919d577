import type { Client } from "@temporalio/client";
import type { Logger } from "pino";
import type { DestinationPool } from "../connectors/destination-pool.ts";
import type { Environment } from "../domain/config/environment.ts";
import type { KeyedSemaphore } from "../domain/keyed-semaphore.ts";
import type { Ledger } from "../ledger/index.ts";
import type { AttributeName } from "../workflows/messages.ts";

/** The activities' dependencies. */
export interface Services {
  ledger: Ledger;
  temporal: Client;
  destinations: DestinationPool;
  environment: Environment;
  log: Logger;
  /** The inbox's base URL, without a trailing slash. */
  publicUrl?: string;
  /** The search attributes that the namespace lacks at present. */
  unusableAttributes?: ReadonlySet<AttributeName>;
  /** The sends in flight in this worker, by destination. */
  sendPermits?: KeyedSemaphore;
  /** Awaited before each send. It pauses the ledger if that was restored from a backup. */
  checkForRestore?(): Promise<void>;
  /** Called after each sweep with the number of overdue reviews that it signaled. */
  onRepairs?(count: number): void;
}
