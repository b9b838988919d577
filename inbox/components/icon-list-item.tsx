import type { ReactNode } from "react";
import type { Tone } from "./feedback.tsx";
import { Icon, type IconName } from "./icon.tsx";

interface IconListItemProps {
  tone: Tone;
  icon: IconName;
  children: ReactNode;
}

/** A list item for a reviewer or an event, with an icon for its type. */
export function IconListItem({ tone, icon, children }: IconListItemProps): ReactNode {
  return (
    <li className="icon-list-item">
      <span className={`icon-circle ${tone}`}>
        <Icon name={icon} />
      </span>
      <div>{children}</div>
    </li>
  );
}
