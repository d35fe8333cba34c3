// Bundles each page into the Go package that embeds it, or with OUT set, under that folder instead.
import { copyFile } from "node:fs/promises";
import { build } from "esbuild";

const root = process.env.OUT ?? "..";
const bundling = { bundle: true, minify: true, format: "esm", target: "es2022", logLevel: "warning" } as const;
const packages = { demo: "internal/cmd/demo", inspector: "internal/host/inspector" };

for (const [page, goPackage] of Object.entries(packages)) {
  const outdir = `${root}/${goPackage}/page`;
  await build({ ...bundling, entryPoints: [`${page}/main.ts`, `${page}/style.css`], outdir });
  await copyFile(`${page}/index.html`, `${outdir}/index.html`);
  await copyFile("shared/icon.svg", `${outdir}/icon.svg`);
}

await build({ ...bundling, entryPoints: ["../examples/shooter/web/main.ts"], outdir: `${root}/examples/shooter/page` });
