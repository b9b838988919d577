import { heartbeat } from "@temporalio/activity";

/** For a `task` that no other worker takes over while it runs, so a crash must be detected quickly. */
export async function runWithHeartbeat<T>(task: () => Promise<T>): Promise<T> {
  const timer = setInterval(heartbeat, 1000);
  try {
    return await task();
  } finally {
    clearInterval(timer);
  }
}
