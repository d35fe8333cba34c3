// Bundles each page into the Go package that embeds it, or with OUT set, under that folder instead.
import { copyFile } from "node:fs/promises";
import { build } from "esbuild";

const packages = { demo: "internal/cmd/demo", inspector: "internal/host/inspector" };

for (const [page, goPackage] of Object.entries(packages)) {
  const outdir = `${process.env.OUT ?? ".."}/${goPackage}/page`;
  await build({
    entryPoints: [`${page}/main.ts`, `${page}/style.css`],
    outdir,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    logLevel: "warning",
  });
  await copyFile(`${page}/index.html`, `${outdir}/index.html`);
  await copyFile("shared/icon.svg", `${outdir}/icon.svg`);
}
