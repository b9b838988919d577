import { memo, type ReactNode } from "react";
import type { Json } from "../../client/index.ts";
import { presentValue } from "../../domain/presentation/present-value.ts";
import { Code } from "./code.tsx";
import { ViewContent } from "./view.tsx";

/** Any JSON value, in its default view. */
export const Fields = memo(function Fields({ value }: { value: Json }): ReactNode {
  return <ViewContent view={presentValue(value)} />;
});

export const RawJson = memo(function RawJson({ value }: { value: Json }): ReactNode {
  return <Code text={JSON.stringify(value, null, 2)} isExact />;
});
