import { writeSync } from "node:fs";
import { promiseHooks } from "node:v8";

// Preloaded into a worker, this freezes it once, in the middle of workflow code.
const removeHook = promiseHooks.onAfter(({ constructor: promiseConstructor }) => {
  // The sandbox has its own Promise constructor.
  if (promiseConstructor === Promise || promiseConstructor.name !== "Promise") return;
  removeHook();
  writeSync(2, "Frozen\n");
  process.kill(process.pid, "SIGSTOP");
  // Stays in the sandbox until the other threads have resumed too.
  for (let iteration = 0; iteration < 20; iteration += 1)
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
});
