import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { generators } from "./generated-files.ts";

for (const [path, generate] of Object.entries(generators))
  await writeFile(join(import.meta.dirname, "../..", path), await generate());
