import { join } from "node:path";
import { ensureInstalled } from "./programs.ts";

/** Returns the path of `program` in an environment with the packages that `.ci/run` installs. */
export async function findPythonProgram(program: string): Promise<string> {
  const packageSpecs = ["python>=3.12", "langgraph", "httpx", "mcp", "ruff", "mypy"];
  return join(await ensureInstalled("python", "python", ...packageSpecs), "bin", program);
}
