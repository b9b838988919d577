import { expect, test } from "vitest";
import { setUpReviewers } from "../support/reviewers.ts";
import { expectRefusal } from "../support/scenario.ts";

const { createPerson, proposeChange } = setUpReviewers();

const owned = { rule: "first", roles: ["owner"], assignees: { owner: "facts.service.owners" } };

test.each([
  ["alias", "git:gil", { aliases: ["git:gil"] }, { aliases: [] }],
  ["address", "Gil@example.com", { email: "gil@example.com" }, { email: undefined }],
])("regaining an assigned %s revives no approval", async (kind, name, named, unnamed) => {
  const id = `gil-${kind}`;
  await createPerson(id, named);
  const review = await proposeChange(owned, { owners: name });
  expect(await review.runSteps([`${id} approve owner`])).toEqual(["approved"]);
  await createPerson(id, unnamed);
  await createPerson(id, named);
  await expectRefusal(review.claim(), "not-approved");

  expect(await review.runSteps([`${id} approve owner`])).toEqual(["approved"]);
  await createPerson(id, { ...named, name: "Gil" });
  expect((await review.read()).status).toBe("approved");
});
