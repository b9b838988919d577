import type { ReactNode } from "react";

const circlePath = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z";

const iconPaths = {
  brand: "m4.5 7.25 2.5 2.5 4.5-5.5M4.5 12.25h7",
  check: "m3.25 8.5 3.25 3.25 6.25-7.5",
  cross: "m4 4 8 8M12 4l-8 8",
  clock: `${circlePath}M8 4.75V8l2.25 1.5`,
  circle: circlePath,
  stop: `${circlePath}M5.5 8h5`,
  question: "M5.5 5.75A2.5 2.5 0 1 1 8 8.25V9.5M8 12.25v.01",
  warning: "M8 2.25 1.75 13.25h12.5ZM8 6.5v3M8 11.4v.01",
  comment: "M2.25 3.25h11.5v8H7.5l-3 2.5v-2.5H2.25Z",
  pencil: "m2.75 13.25.75-3 7.5-7.5L13.25 5l-7.5 7.5Z",
  refresh: "M13.25 8a5.25 5.25 0 1 1-1.75-3.9M12 1.75V4.5H9.25",
  send: "M14 2 2 6.75l5 2.25 2.25 5ZM7 9l3-3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.5 10.5l3 3",
  "external-link": "M6.5 3.25H2.75v10h10V9.5M9.5 2.5h4v4M13.5 2.5l-6 6",
  keyboard: "M1.5 3.75h13v8.5h-13ZM4.5 6.5v.01M8 6.5v.01M11.5 6.5v.01M5.5 9.75h5",
  offline: `${circlePath}M3.6 3.6l8.8 8.8`,
};

export type IconName = keyof typeof iconPaths;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={iconPaths[name]} />
    </svg>
  );
}
