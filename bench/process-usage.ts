import { readFileSync } from "node:fs";

export interface ProcessUsage {
  cpuMs: number;
  peakMegabytes: number;
}

/** Requires Linux. The peak is read from /proc, because `maxRSS` starts at the parent process's. */
export function getProcessUsage(): ProcessUsage {
  const { user, system } = process.cpuUsage();
  const peakKibibytes = /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))?.[1];
  return { cpuMs: (user + system) / 1000, peakMegabytes: Math.round(Number(peakKibibytes) / 1024) };
}
