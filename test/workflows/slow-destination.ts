import { setTimeout as sleep } from "node:timers/promises";

/** Takes so long to open that the first `publish` activity times out. */
export default async function openDestination() {
  await sleep(6000);
  const reportApplied = async () => ({ result: "applied" });
  return { send: reportApplied, lookup: reportApplied };
}
