import { useState } from "react";
import type { Packet, Seat } from "../../client/index.ts";
import { getFinalApprovalLabel } from "../components/labels.ts";

/** What the user last accepted as the meaning of the decision buttons. */
interface Selection {
  round: number;
  role?: string;
  approveLabel: string;
  /** Another role, in which the user had already approved. */
  approvedRole?: string;
}

interface DecisionSelection {
  /** Undefined if the user cannot decide in the selected role. */
  seat?: Seat;
  /** The seat whose approval "Take back" retracts. */
  retractableSeat?: Seat;
  approveLabel: string;
  /** Whether approving now has an effect that the accepted label did not name. */
  hasEffectChanged: boolean;
  /** Accepts the current state for `role`, which defaults to a role whose approval is awaited. */
  selectRole: (role?: string) => void;
  clearRole: () => void;
}

const nonFinalApproveLabel = "Approve";

function getApproveLabel(packet: Packet, seat?: Seat): string {
  return seat?.isLast ? getFinalApprovalLabel(packet.action) : nonFinalApproveLabel;
}

function hasApproval(seat: Seat | undefined): boolean {
  return Boolean(seat?.verdicts.includes("retract"));
}

function createSelection(packet: Packet, seats: Seat[], role?: string): Selection {
  const seat =
    seats.find((seat) => seat.role === role) ?? seats.find((seat) => seat.isTurn) ?? seats[0];
  return {
    round: packet.round,
    role: seat?.role,
    approveLabel: getApproveLabel(packet, seat),
    approvedRole: seats.find(hasApproval)?.role,
  };
}

/**
 * Pins the role and the effect of Approve. Only user input changes them (selecting a role, or
 * displaying another round), so an update of `seats` never changes what a click does.
 */
export function useDecisionSelection(packet: Packet, seats: Seat[]): DecisionSelection {
  const [selection, setSelection] = useState(() => createSelection(packet, seats));
  const seat = seats.find(({ role }) => role === selection.role);
  const approveLabel = getApproveLabel(packet, seat);
  if (selection.round !== packet.round)
    setSelection(createSelection(packet, seats, seat?.isTurn ? seat.role : undefined));
  // Once the non-final label is displayed, a return to the final one must be accepted again.
  else if (approveLabel === nonFinalApproveLabel && selection.approveLabel !== approveLabel)
    setSelection({ ...selection, approveLabel });
  return {
    seat,
    retractableSeat:
      !seat || hasApproval(seat) ? seat : seats.find(({ role }) => role === selection.approvedRole),
    approveLabel,
    hasEffectChanged: approveLabel !== selection.approveLabel,
    selectRole: (role) => setSelection(createSelection(packet, seats, role)),
    clearRole: () => setSelection((current) => ({ ...current, role: undefined })),
  };
}
