import type { Json } from "../domain/values.ts";

export interface Source {
  /** `id` is the part of the context's key after its first colon. */
  read(context: { key: string; id: string }, signal: AbortSignal): Promise<Json>;
  close(): Promise<void>;
}
