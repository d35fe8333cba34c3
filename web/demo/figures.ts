import type { DatagramSessionConstructor, SocketConstructor } from "@ambit-net/client";
import { Camera, levelColours } from "../shared/canvas.js";
import { byId, setText } from "../shared/dom.js";
import { byteRate } from "../shared/format.js";
import type { Game } from "./world.js";

const secondsKept = 30;
const transportNames = { websocket: "WebSocket", webtransport: "WebTransport" };

/** Measures what this tab receives, once a second. */
export class Figures {
  #bytes = 0;
  #moves = 0;
  #sinceMs = performance.now();
  readonly #rates: number[] = [];
  readonly #chart = new Camera(byId("history"));

  /** A WebSocket that counts each message with its header. */
  countingSocket(): SocketConstructor {
    const tally = ({ data }: MessageEvent<ArrayBuffer>) => {
      this.#bytes += data.byteLength + (data.byteLength < 126 ? 2 : data.byteLength < 65536 ? 4 : 10);
    };
    return class extends WebSocket {
      constructor(url: string) {
        super(url);
        this.addEventListener("message", tally);
      }
    };
  }

  /** A WebTransport that counts each datagram, in a browser that has WebTransport. */
  countingSession(): DatagramSessionConstructor | undefined {
    if (!("WebTransport" in window)) return undefined;
    const tally = (datagram: Uint8Array, onward: TransformStreamDefaultController<Uint8Array>) => {
      this.#bytes += datagram.length;
      onward.enqueue(datagram);
    };
    return class extends WebTransport {
      constructor(url: string, options: WebTransportOptions) {
        super(url, options);
        const counted = this.datagrams.readable.pipeThrough(new TransformStream({ transform: tally }));
        Object.defineProperty(this.datagrams, "readable", { value: counted });
      }
    };
  }

  watch(game: Game): void {
    game.listen({
      move: () => this.#moves++,
      transport: (transport) => setText(byId("transport"), transportNames[transport]),
    });
    setInterval(() => {
      this.#show();
      const sentMs = performance.now();
      if (!game.connected) return;
      game.send({ op: "ping" }, (outcome) => {
        setText(byId("delay"), outcome instanceof Error ? "–" : `${Math.ceil(performance.now() - sentMs)} ms`);
      });
    }, 1000);
  }

  #show(): void {
    const nowMs = performance.now();
    const rate = (1000 * this.#bytes) / (nowMs - this.#sinceMs);
    setText(byId("download"), byteRate(rate));
    setText(byId("thrift"), this.#moves > 0 ? (this.#bytes / this.#moves).toFixed(1) : "–");
    this.#bytes = this.#moves = 0;
    this.#sinceMs = nowMs;
    this.#rates.push(rate);
    if (this.#rates.length > secondsKept) this.#rates.shift();

    this.#chart.begin();
    const { pen, width, height } = this.#chart;
    const highest = Math.max(1, ...this.#rates);
    const step = width / secondsKept;
    pen.clearRect(0, 0, width, height);
    for (let slot = 0; slot < secondsKept; slot++) {
      const past = this.#rates[this.#rates.length - secondsKept + slot];
      const bar = Math.max(2, ((past ?? 0) / highest) * height);
      pen.fillStyle = past === undefined ? "#ffffff1a" : `${levelColours.midground}b0`;
      pen.fillRect(slot * step, height - bar, step - 2, bar);
    }
  }
}
