/** Resolves on the first termination signal. A second one has its default effect and ends the process. */
export function waitForInterrupt(): Promise<void> {
  return new Promise((resolve) => {
    const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
    const handleSignal = (): void => {
      // npm forwards SIGINT, so one Ctrl-C can be delivered twice.
      setTimeout(() => {
        for (const signal of signals) process.off(signal, handleSignal);
      }, 500).unref();
      resolve();
    };
    for (const signal of signals) process.on(signal, handleSignal);
  });
}
