import type { EventEmitter } from "node:events";
import type { Configuration } from "../domain/config/configuration.ts";
import type { SourceDefinition } from "../domain/config/sources.ts";
import type { WokenReview } from "../domain/execution/queue.ts";
import type { Json } from "../domain/values.ts";
import type { LedgerClock } from "./clock.ts";
import type { Database } from "./database/connection.ts";

/** Reads pulled contexts. The caller supplies it: the ledger itself connects only to its database. */
export interface ContextSources {
  read(source: SourceDefinition, key: string): Promise<Json>;
  close(): Promise<void>;
}

export interface Ledger extends Database, LedgerClock {
  /** Part of every packet, so that a decision made for one ledger is invalid in another. */
  id: string;
  sources?: ContextSources;
  /** A cache by digest. Stored configurations are immutable. */
  configurations: Map<string, Configuration>;
  /** Emits this process's commits only. The first listener of `woken` takes the reviews, and signals them. */
  committed: EventEmitter<{ review: [id: string]; fanOut: []; woken: [reviews: WokenReview[]] }>;
  close(): Promise<void>;
}
