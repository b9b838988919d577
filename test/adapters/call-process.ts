// Makes one guarded call in a child process, and prints its status. Its effect is a line in `OUTBOX`.
import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { guard } from "../../dist/client/index.js";

const { OUTBOX, OPERATION, SHOULD_HANG } = process.env;
const sendMail = guard(
  async ({ to }) => {
    appendFileSync(OUTBOX!, `${to}\n`);
    if (SHOULD_HANG) await setTimeout(600_000);
  },
  { operation: OPERATION!, target: OUTBOX },
);
console.log((await sendMail({ to: "ann" })).status);
