// Seeded numbers for property tests.

/** Returns a function that gives a whole number below its argument. */
export function randomSource(seed) {
  let state = seed;
  return (count) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * count);
  };
}
