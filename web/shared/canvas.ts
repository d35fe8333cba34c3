export type Pen = CanvasRenderingContext2D;

export const levels = ["foreground", "midground", "background"] as const;
export const levelColours = { foreground: "#ffc15e", midground: "#5fd4e8", background: "#b4b0e8" };

export function font(pixels: number, weight = 600): string {
  return `${weight} ${pixels}px Inter, system-ui, sans-serif`;
}

export function penOf(canvas: HTMLCanvasElement): Pen {
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("this browser cannot draw on a canvas");
  return pen;
}

/** Adds a circle to the path, so that thousands can share one fill. */
export function circle(pen: Pen, x: number, y: number, radius: number): void {
  pen.moveTo(x + radius, y);
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

export function disc(pen: Pen, x: number, y: number, radius: number, fill: string | CanvasGradient): void {
  pen.beginPath();
  circle(pen, x, y, radius);
  pen.fillStyle = fill;
  pen.fill();
}

export function ring(pen: Pen, x: number, y: number, radius: number, stroke: string, width: number): void {
  pen.beginPath();
  circle(pen, x, y, radius);
  outline(pen, stroke, width);
}

/** Strokes the path. */
export function outline(pen: Pen, stroke: string, width: number): void {
  pen.strokeStyle = stroke;
  pen.lineWidth = width;
  pen.stroke();
}

/** Centred text that can be read on any ground. */
export function caption(pen: Pen, text: string, x: number, y: number, fill: string, pixels = 11): void {
  pen.font = font(pixels);
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.lineJoin = "round";
  pen.lineWidth = 3;
  pen.strokeStyle = "#07101acc";
  pen.strokeText(text, x, y);
  pen.fillStyle = fill;
  pen.fillText(text, x, y);
}

/** Looks down on a map: x is to the right and y is up. */
export class Camera {
  readonly pen: Pen;
  /** The point in the middle, in metres. */
  x = 0;
  y = 0;
  /** CSS pixels to a metre. */
  scale = 1;
  width = 0;
  height = 0;

  constructor(readonly canvas: HTMLCanvasElement) {
    this.pen = penOf(canvas);
  }

  /** Fits the canvas to its place on the page. Call it before drawing. */
  begin(): void {
    const { canvas } = this;
    const density = Math.min(2, devicePixelRatio);
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const width = Math.round(this.width * density);
    const height = Math.round(this.height * density);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.pen.setTransform(density, 0, 0, density, 0, 0);
  }

  left(x: number): number {
    return this.width / 2 + (x - this.x) * this.scale;
  }

  top(y: number): number {
    return this.height / 2 - (y - this.y) * this.scale;
  }

  /** The rectangle on the canvas of one on the map, which is given by its least corner. */
  rect(x: number, y: number, width: number, height: number): [number, number, number, number] {
    return [this.left(x), this.top(y + height), width * this.scale, height * this.scale];
  }

  /** The point of the map under a pointer. */
  under({ offsetX, offsetY }: { offsetX: number; offsetY: number }): { x: number; y: number } {
    return {
      x: this.x + (offsetX - this.width / 2) / this.scale,
      y: this.y - (offsetY - this.height / 2) / this.scale,
    };
  }
}
