import { expect, test } from "vitest";
import { readSettings } from "../../cli/settings.ts";

const readPublicUrl = (COUNTERSIGN_PUBLIC_URL: string) =>
  readSettings({ DATABASE_URL: "sqlite::memory:", COUNTERSIGN_PUBLIC_URL }).COUNTERSIGN_PUBLIC_URL;

test.for(["/approvals", "/approvals/", "?team=1", "/#inbox"])(
  "a public URL that ends with %s is refused, with the cause",
  (suffix) => {
    expect(() => readPublicUrl(`https://approvals.example${suffix}`)).toThrow(
      /COUNTERSIGN_PUBLIC_URL must have no path.*root of its origin/,
    );
  },
);

test("a public URL may have a port and a trailing slash", () => {
  expect(readPublicUrl("http://[::1]:7420/")).toBe("http://[::1]:7420");
});
