import assert from "node:assert/strict";
import type { CountersignError, Review } from "countersign";

export function printStep(text: string): void {
  console.log(`\n${text}`);
}

export function printField(label: string, text: string): void {
  const lines = text.match(/\S.{0,65}(?=\s|$)|\S+/g) ?? [];
  console.log(`   ${label.padEnd(10)} ${lines.join(`\n${" ".repeat(14)}`)}`);
}

export function printReview({ round, status, explanation }: Review): void {
  printField(status, `Round ${round}. ${explanation.summary}`);
}

/** Prints the error that `request` rejects with, and throws if it resolves. */
export async function printRefusal(request: Promise<unknown>): Promise<void> {
  const { code, message } = await request.then(
    () => assert.fail("The request was accepted; expected a refusal."),
    (error: CountersignError) => error,
  );
  printField("refused", `${code}: ${message}`);
}
