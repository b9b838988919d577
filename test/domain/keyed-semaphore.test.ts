import { setImmediate as flushTasks } from "node:timers/promises";
import { expect, test } from "vitest";
import { KeyedSemaphore } from "../../domain/keyed-semaphore.ts";

test("permits are limited for each key, granted in order, and granted regardless after an abort", async () => {
  const semaphore = new KeyedSemaphore();
  const controller = new AbortController();
  const permits = new Map<string, Disposable>();
  for (const name of ["a1", "a2", "a3", "a4", "a5", "b1"])
    semaphore.acquire(name[0], 2, controller.signal).then((permit) => permits.set(name, permit));
  const listHolders = () => flushTasks().then(() => [...permits.keys()]);
  expect(await listHolders()).toEqual(["a1", "a2", "b1"]);

  permits.get("a2")[Symbol.dispose]();
  expect(await listHolders()).toEqual(["a1", "a2", "b1", "a3"]);

  controller.abort();
  expect(await listHolders()).toEqual(["a1", "a2", "b1", "a3", "a4", "a5"]);
});
