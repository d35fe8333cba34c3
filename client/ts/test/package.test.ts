import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { harbour, useCluster } from "./cluster.js";
import { packageFolder } from "./repository.js";

const { server } = useCluster("ambit", harbour);

function run(cwd: string, program: string, ...args: string[]): string {
  try {
    return execFileSync(program, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();
  } catch (error) {
    return assert.fail(`${error}\n${(error as { stdout?: string }).stdout}`);
  }
}

test("the packed SDK installs, runs as plain JavaScript, and makes a misspelt field a compile error", (t) => {
  const folder = mkdtempSync(join(tmpdir(), "ambit-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const tarball = run(packageFolder, "npm", "pack", "--silent", "--pack-destination", folder);
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
  run(folder, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", `./${tarball}`);

  const script = `
    import { dial } from "@ambit-net/client";
    const client = await dial(${JSON.stringify(server.url)}, { user: "ann", role: "spectator" });
    await client.view({ map: "coast", at: [505, 505, 5] });
    await client.waitSynced();
    console.log(client.named("coast", "rum").fields.mark);
    client.close();`;
  assert.equal(run(folder, process.execPath, "--input-type=module", "-e", script), "Dark rum");

  copyFileSync(join(packageFolder, "test/harbour.gen.ts"), join(folder, "ambit.gen.ts"));
  copyFileSync(join(packageFolder, "test/testdata/consumer/game.ts"), join(folder, "game.ts"));
  const compilerOptions = { strict: true, noEmit: true, module: "nodenext", lib: ["es2022", "dom"], types: [] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  run(folder, join(packageFolder, "node_modules/.bin/tsc"));
});

test("the lock file names no registry", () => {
  assert.doesNotMatch(readFileSync(join(packageFolder, "package-lock.json"), "utf8"), /"resolved"/);
});
