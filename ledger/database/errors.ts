import { isSqliteBusy, isSqliteStorageFailure } from "./sqlite-errors.ts";

/** Whether `error` means that the database is read-only, or that its disk is full or faulty. */
export function isStorageFailure(error: unknown): boolean {
  const { code } = error as { code?: unknown };
  return isSqliteStorageFailure(error) || /^(25006|53100|58030)$/.test(String(code));
}

/** SQLSTATEs for a lost connection, exhausted resources, a timeout or a shutdown; and socket errors. */
const outageCodePattern =
  /^(08...|53...|55P03|57014|57P0.|25P0[34]|E(CONN.*|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|(HOST|NET)UNREACH))$/;

/** Whether `error` means that the database is unavailable, rather than that the query is invalid. */
export function isDatabaseOutage(error: unknown): boolean {
  const { code, message } = error as { code?: unknown; message?: unknown };
  // The pg driver gives no code to its own connection errors.
  return (
    isSqliteBusy(error) ||
    isStorageFailure(error) ||
    outageCodePattern.test(String(code)) ||
    /Connection terminated|not queryable|trying to connect|Query read timeout/.test(String(message))
  );
}
