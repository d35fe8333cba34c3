// Just enough of a browser for the page of docs/next-steps.md: node browser.mjs WEB_FOLDER URL
// It holds down the right arrow, and prints each text the first time that the page draws it.
import { createRequire } from "node:module";

const [folder, url] = process.argv.slice(2);
const drawn = new Set();
const pen = {
  clearRect() {},
  fillText(text) {
    if (!drawn.has(text)) console.log(text);
    drawn.add(text);
  },
};
Object.assign(globalThis, {
  WebSocket: createRequire(`${folder}/`)("ws"),
  location: new URL(url),
  document: { querySelector: () => ({ getContext: () => pen }) },
  requestAnimationFrame: (draw) => setTimeout(() => draw(performance.now()), 16),
  onkeydown: null,
  onkeyup: null,
});

const load = async (path) => (await fetch(new URL(path, url))).text();
const [, script] = /<script type="module" src="(.+?)">/.exec(await load("."));
await import(`data:text/javascript,${encodeURIComponent(await load(script))}`);
onkeydown({ key: "ArrowRight" });
