import type { ReactNode } from "react";
import { formatPerson, formatReasonFor, type Names, type Reason } from "../../client/index.ts";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { useIdentity } from "../shell/identity.ts";
import { localizeTimes } from "./time.tsx";

export interface Wording {
  /** "you", the principal's name, or else `id`. */
  formatPerson: (id: string) => string;
  /** Formats a reason with names, "you" and local times. In a string, only the times change. */
  formatSentence: (reason: Reason | string) => string;
}

/** `names` comes from the review or the timeline that mentions the principals. */
export function useWording(names: Names | undefined): Wording {
  const audience = { viewerId: useIdentity().principal.id, names };
  return {
    formatPerson: (id) => escapeHiddenCharacters(formatPerson(id, audience)),
    formatSentence: (reason) => {
      const text = localizeTimes(escapeHiddenCharacters(formatReasonFor(reason, audience)));
      // A clause has no full stop, and continues the caller's sentence.
      return text.endsWith(".") ? text.replace(/(?<=^|\. )you\b/g, "You") : text;
    },
  };
}

interface PersonProps {
  id: string;
  names: Names | undefined;
  startsSentence?: boolean;
}

export function Person({ id, names, startsSentence }: PersonProps): ReactNode {
  const text = useWording(names).formatPerson(id);
  return <bdi title={id}>{startsSentence && text === "you" ? "You" : text}</bdi>;
}
