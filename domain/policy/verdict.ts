import { z } from "zod";

export const Verdict = z.enum(["approve", "reject", "ask", "answer", "retract"]);
export type Verdict = z.infer<typeof Verdict>;

export const Provenance = z.enum(["human", "ai-assisted", "automated"]);
export type Provenance = z.infer<typeof Provenance>;

interface VerdictTraits {
  /** It occupies one of the policy's seats, so the seat's restrictions apply to it. */
  fillsSeat: boolean;
  /** It can only prevent the action, so a stale round may still accept it. */
  isObjection: boolean;
}

export const verdictTraits: Record<Verdict, VerdictTraits> = {
  approve: { fillsSeat: true, isObjection: false },
  reject: { fillsSeat: true, isObjection: true },
  ask: { fillsSeat: false, isObjection: false },
  answer: { fillsSeat: true, isObjection: false },
  retract: { fillsSeat: false, isObjection: true },
};
