import { awaitReview } from "countersign/workflow";

/** A customer has sent goods back. Finance may approve the refund, change it or decline it. */
export async function handleReturn(order: string, amount: number): Promise<string> {
  const { execution, action, summary } = await awaitReview({
    id: `refund-${order}`,
    operation: "refund",
    target: order,
    payload: { amount },
    title: `Refund order ${order}`,
  });
  if (execution.status !== "succeeded") return `No refund. ${summary}`;
  return `Refunded ${JSON.stringify(action?.payload)} on order ${order}.`;
}
