/** Every choice of a simulation, and the engine's `Random`, from one number. */
export function seededDice(seed) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0;
  // The low bits of a linear congruential generator repeat soon, so its state is scrambled.
  function fraction() {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x45d9f3b);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  }
  const below = (count) => Math.floor(fraction() * count);
  const pick = (items) => items[below(items.length)];
  return {
    below,
    pick,
    chance: (odds) => fraction() < odds,
    /** From 1 to `most` of what `make` makes. */
    some: (most, make) => Array.from({ length: 1 + below(most) }, (_, index) => make(index)),
    /** From `[weight, item]` pairs. */
    weighted: (pairs) => pick(pairs.flatMap(([weight, item]) => Array(weight).fill(item))),
    hex: (digits) => Array.from({ length: digits }, () => below(16).toString(16)).join(""),
  };
}
