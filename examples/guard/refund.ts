import { guard } from "countersign";

type Refund = { order: string; cents: number };

// A fake payment provider that stores each refund under its idempotency key.
const refundsByIdempotencyKey = new Map<string, Refund>();

const issueRefund = guard(
  async (input: Refund, { operationId }) => {
    refundsByIdempotencyKey.set(operationId, input);
    return input;
  },
  {
    operation: "run",
    target: ({ order }) => `refund/${order}`,
    describe: ({ order }) => ({ title: `Refund order ${order}` }),
    lookup: async (_input, { operationId }) => refundsByIdempotencyKey.get(operationId),
  },
);

const result = await issueRefund(
  { order: "A17", cents: 4200 },
  { id: "refund-A17", onWaiting: ({ explanation }) => console.log(explanation.summary) },
);
console.log(result.message);
if (result.status === "succeeded") console.log(`Refunded ${result.value.cents} cents.`);
