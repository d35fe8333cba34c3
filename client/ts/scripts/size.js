// Fails if the whole SDK, bundled for a browser, needs another package or is over its budget.
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const budgetBytes = 39_000;

const { outputFiles, metafile } = await build({
  entryPoints: ["dist/index.js"],
  bundle: true,
  minify: true,
  format: "esm",
  platform: "browser",
  target: "es2022",
  metafile: true,
  write: false,
});
const gzippedBytes = gzipSync(outputFiles[0].contents).length;
const foreign = Object.entries(metafile.inputs).filter(([path, { bytes }]) => bytes > 0 && !path.startsWith("dist/"));

console.log(`${gzippedBytes} bytes gzipped, of ${budgetBytes}`);
for (const [path] of foreign) console.error(`the browser bundle takes in ${path}`);
process.exitCode = gzippedBytes > budgetBytes || foreign.length > 0 ? 1 : 0;
