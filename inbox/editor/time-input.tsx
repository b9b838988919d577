import type { ReactNode } from "react";
import type { InputProps } from "./text-input.tsx";

/** Edits an RFC 3339 time in the browser's time zone. An empty `value` means no time. */
export function TimeInput({ name, value, setValue, ...ariaProps }: InputProps): ReactNode {
  const date = new Date(value);
  const localTime =
    value &&
    new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  return (
    <input
      {...ariaProps}
      type="datetime-local"
      aria-label={name}
      max="9999-12-31T23:59"
      value={localTime}
      onChange={({ target }) => setValue(target.value && new Date(target.value).toISOString())}
    />
  );
}
