import { expect, test } from "vitest";
import { getFinalApprovalLabel } from "../../inbox/components/labels.ts";

test.each([
  [{ operation: "publish" }, "Approve and publish"],
  [{ operation: "send_email" }, "Approve and send email"],
  [{ operation: "shell" }, "Approve and run"],
  [{ operation: "publish", notBefore: "2999-01-01T00:00:00Z" }, "Approve and schedule"],
])("the final approval of %j is labeled %j", (action, label) => {
  expect(getFinalApprovalLabel({ target: "", payload: null, ...action })).toBe(label);
});
