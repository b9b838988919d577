import { z } from "zod";
import { StoredId } from "../stored-values.ts";

/** The principal that proposed, and the service that relayed for it. */
export interface Proposer {
  proposer: string;
  via?: string;
}

/** The `proposer` variable of expressions. */
export const ProposerAttributes = z.object({
  id: StoredId,
  kind: z.string().optional(),
  roles: z.array(StoredId),
  manager: z.string().optional(),
  via: StoredId.optional(),
});
export type ProposerAttributes = z.infer<typeof ProposerAttributes>;
