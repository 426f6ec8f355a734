// Spends its time in one function, for ever. It is too large to be inlined, which would hide its name.
const steps = "seed = (Math.imul(seed, 31) + (seed >>> 7)) | 0;".repeat(100);
const simmer = new Function(
  `return function simmer(seed) { for (let i = 0; i < 2000; i++) { ${steps} } return seed; }`,
)();

require("node:fs").writeSync(1, "ready\n");
for (let seed = 1; seed !== 0; ) seed = simmer(seed) | 1;
