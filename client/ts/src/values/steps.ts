/** Positions and quantised floats stay within this many steps of zero. */
export const maxSteps = 2 ** 44;

/** Converts between a value and a whole number of steps, to the same bit as every other SDK. */
export class Scale {
  /** What steps are divided by, where that gives the rounder number. Otherwise 0. */
  private readonly perUnit: number;

  constructor(readonly precision: number) {
    const perUnit = Math.floor(1 / precision + 0.5);
    this.perUnit = perUnit > 1 && 1 / perUnit === precision ? perUnit : 0;
  }

  toSteps(value: number): number {
    return Math.floor(value / this.precision + 0.5);
  }

  fromSteps(steps: number): number {
    return this.perUnit > 0 ? steps / this.perUnit : steps * this.precision;
  }
}

export function wrap(steps: number, wrapSteps: number): number {
  return wrapSteps > 0 ? steps - Math.floor(steps / wrapSteps) * wrapSteps : steps;
}
