import type { Coverage } from "./coverage.ts";
import { assertValidRecord } from "./invariants.ts";
import { runUntilQuiescent } from "./liveness.ts";
import { Random } from "./random.ts";
import { createSimulation, type Simulation } from "./simulation.ts";
import { createStepRunner } from "./steps.ts";
import { crashActivity } from "./workers.ts";

export const stepsPerSimulation = 500;

/** Runs the simulation for a `seed` such as `1/17`. The same seed produces the same steps. */
export async function runSimulation(seed: string, coverage: Coverage) {
  const simulation = await createSimulation(new Random(seed), (caseName) => {
    coverage[caseName] = (coverage[caseName] ?? 0) + 1;
  });
  try {
    const runStep = createStepRunner(simulation);
    for (simulation.step = 1; simulation.step <= stepsPerSimulation; simulation.step += 1)
      await runStep();
    await runUntilQuiescent(simulation);
    for (const review of simulation.model.reviews.values())
      await assertValidRecord(simulation, review);
  } catch (error) {
    throw createFailureError(seed, simulation, error as Error);
  } finally {
    for (const activity of [...simulation.activities])
      if (activity.call) await crashActivity(simulation, activity);
    await simulation.ledger.close();
  }
}

/** Appends the last trace lines, omitting those of reviews that `cause` does not name. */
function createFailureError(seed: string, { trace, step }: Simulation, cause: Error) {
  const [review] = /E\d+|\w+-[0-9a-f]{32}-\d+/.exec(cause.message) ?? [];
  const isRelevant = (line: string) => {
    const subject = /^\S+ \S+ (E\d+|\w+-[0-9a-f]{32}-\d+)/.exec(line)?.[1];
    return !review || !subject || subject === review;
  };
  const lines = trace.filter(isRelevant).slice(-25).join("\n");
  const error = new Error(`Simulation ${seed}, step ${step}: ${cause.message}\n\n${lines}`, {
    cause,
  });
  return Object.assign(error, { trace });
}
