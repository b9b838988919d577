import { useState } from "react";
import { useIdentity } from "../shell/identity.ts";

/** In memory only: a draft may quote content that must not persist on a shared computer. */
const unsentInputs = new Map<string, unknown>();

/** Includes the text of an open dialog, which is in that dialog's own state. */
export function hasUnsentInput(): boolean {
  const dialogInputs = document.querySelectorAll<HTMLTextAreaElement>("dialog[open] textarea");
  return [...unsentInputs.values(), ...Array.from(dialogInputs, ({ value }) => value)].some(
    Boolean,
  );
}

addEventListener("beforeunload", (event) => {
  if (hasUnsentInput()) event.preventDefault();
});

/** State for unsent input. It persists across rounds and client-side navigation. */
export function useUnsentInput<Value>(
  reviewId: string,
  inputName: string,
): [Value | undefined, (value?: Value) => void] {
  const key = `${useIdentity().principal.id}/${reviewId}/${inputName}`;
  const [value, setValue] = useState(unsentInputs.get(key) as Value | undefined);
  return [
    value,
    (nextValue) => {
      unsentInputs.set(key, nextValue);
      setValue(nextValue);
    },
  ];
}
