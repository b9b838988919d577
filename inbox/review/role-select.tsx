import type { ReactNode } from "react";
import type { Names, Seat } from "../../client/index.ts";
import { Person } from "../components/person.tsx";

interface RoleSelectProps {
  names?: Names;
  seats: Seat[];
  seat: Seat;
  onSelect: (role: string) => void;
}

export function RoleSelect({ names, seats, seat, onSelect }: RoleSelectProps): ReactNode {
  return (
    <div className="decision-role caption">
      You decide as
      {seats.length === 1 ? (
        <b>{seat.role}</b>
      ) : (
        <select
          aria-label="Role"
          value={seat.role}
          onChange={({ target }) => onSelect(target.value)}
        >
          {seats.map(({ role }) => (
            <option key={role}>{role}</option>
          ))}
        </select>
      )}
      {seat.delegator && (
        <>
          for
          <Person id={seat.delegator} names={names} />
        </>
      )}
    </div>
  );
}
