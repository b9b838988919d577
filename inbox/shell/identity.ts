import { createContext, use } from "react";
import type { Identity, Principal } from "../../client/index.ts";

export const IdentityContext = createContext<Identity | undefined>(undefined);

export function useIdentity(): Identity {
  return use(IdentityContext) as Identity;
}

export function isOperator({ administrator, operates }: Principal): boolean {
  return administrator || operates.length > 0;
}

export function mayReadHistory({ administrator, auditor }: Principal): boolean {
  return administrator || auditor === true;
}
