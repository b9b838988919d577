export interface DriverOptions {
  /** How long a statement waits: on PostgreSQL for its response, and on SQLite for the file's lock. */
  timeoutMs: number;
  /** Called with the error of each failed statement. */
  onError(error: unknown): void;
}
