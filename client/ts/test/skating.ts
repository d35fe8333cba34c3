import type { ModelOf } from "../src/index.js";
import type { World } from "./rink.gen.js";

/** The twin of the model in testdata/rink/main.go. */
export const skating: ModelOf<World, "Skater"> = {
  type: "Skater",
  field: "motion",
  initial: { at: [], speed: 0 },
  step({ at: [x = 0, y = 0, z = 0], speed: before }, { push }, dt, { fields }) {
    const eased = Math.fround((before + push) / 2);
    const speed = eased < 0.01 || fields.frozen ? 0 : eased;
    return { at: [x + speed * dt, y, z], speed };
  },
  position: ({ at: [x = 0, y = 0, z = 0] }) => [x, y, z],
  place: ({ speed }, at) => ({ at, speed }),
  equal: (a, b) => a.at.every((x, i) => Math.abs(x - (b.at[i] ?? 0)) < 1e-9),
  blend: ({ at: [from = 0] }, { at: [x = 0, y = 0, z = 0], speed }, t) => ({
    at: [from + (x - from) * t, y, z],
    speed,
  }),
};
