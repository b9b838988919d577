import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { type Coverage, listCasesByHitCount, listUncoveredCases } from "./coverage.ts";
import { runSimulation, stepsPerSimulation } from "./runner.ts";

const { values } = parseArgs({
  options: {
    steps: { type: "string", default: "1000000" },
    seed: { type: "string", default: "1" },
    world: { type: "string" },
  },
});
const simulationCount = Math.ceil(Number(values.steps) / stepsPerSimulation);
const coverage: Coverage = {};
let [startedCount, passedCount] = [0, 0];

const formatProgress = () =>
  `${passedCount * stepsPerSimulation} steps passed in ${Math.round(performance.now() / 1000)} s.`;

function exitWithError(message: string): never {
  console.error(message);
  process.exit(1);
}

async function runChildProcess() {
  const child = fork(new URL("child-process.ts", import.meta.url));
  child.once(
    "exit",
    (code) => code === 0 || exitWithError(`A simulation child process exited with code ${code}.`),
  );
  while (startedCount < simulationCount) {
    const seed = `${values.seed}/${++startedCount}`;
    child.send(seed);
    const [result] = await once(child, "message");
    if (result.failure)
      exitWithError(`${result.failure}\n\nFor the whole trace, run with --world ${seed}`);
    for (const [caseName, hitCount] of Object.entries<number>(result.coverage))
      coverage[caseName] = (coverage[caseName] ?? 0) + hitCount;
    if (++passedCount % 100 === 0 && passedCount < simulationCount) console.log(formatProgress());
  }
  child.disconnect();
}

if (values.world) {
  await runSimulation(values.world, coverage).catch(({ trace, cause }) =>
    exitWithError(`${trace.join("\n")}\n\n${cause.stack}`),
  );
  console.log(`Simulation ${values.world} passed.`);
} else {
  if (!(simulationCount >= 1))
    exitWithError(`--steps is ${values.steps}; expected a positive number.`);
  await Promise.all(
    Array.from({ length: Math.min(simulationCount, availableParallelism()) }, runChildProcess),
  );
  console.log(formatProgress());
  if (listUncoveredCases(coverage).length > 0)
    exitWithError(`Uncovered cases: ${listUncoveredCases(coverage).join(", ")}.`);
  const cases = listCasesByHitCount(coverage);
  const rarestCases = cases
    .slice(0, 5)
    .map(({ caseName, hitCount }) => `${caseName} (${hitCount} times)`);
  console.log(
    `All ${cases.length} required cases were covered. Rarest: ${rarestCases.join(", ")}.`,
  );
}
