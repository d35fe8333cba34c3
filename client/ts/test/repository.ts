import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** Tests run from build/test. */
export const packageFolder = fileURLToPath(new URL("../..", import.meta.url));
export const repository = join(packageFolder, "../..");
