const SQLITE_BUSY = 5;
const SQLITE_READONLY = 8;
const SQLITE_IOERR = 10;
const SQLITE_FULL = 13;
const SQLITE_CANTOPEN = 14;

function hasResultCode(error: unknown, ...resultCodes: number[]): boolean {
  const { code, errcode = 0 } = error as { code?: unknown; errcode?: number };
  // `errcode` is an extended result code, such as SQLITE_BUSY_SNAPSHOT. Its low byte is the primary code.
  return code === "ERR_SQLITE_ERROR" && resultCodes.includes(errcode & 0xff);
}

/** Whether `error` is `node:sqlite` reporting that another connection holds a lock on the file. */
export function isSqliteBusy(error: unknown): boolean {
  return hasResultCode(error, SQLITE_BUSY);
}

export function isSqliteStorageFailure(error: unknown): boolean {
  return hasResultCode(error, SQLITE_READONLY, SQLITE_IOERR, SQLITE_FULL, SQLITE_CANTOPEN);
}
