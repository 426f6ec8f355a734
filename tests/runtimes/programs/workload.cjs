// Keeps V8 busy for a number of seconds of CPU time, in two threads: text, sorting, regular expressions, and a steady
// supply of new functions that replace old ones.
const { Worker, isMainThread } = require("node:worker_threads");

const seconds = Number(process.argv[2]);
const text = require("node:fs").readFileSync(__filename, "utf8").repeat(20);

function countWords() {
  const counts = new Map();
  for (const [word] of text.matchAll(/[A-Za-z_]\w*/g)) {
    counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return [...counts].sort((left, right) => right[1] - left[1]).map(([word]) => word);
}

function editDistance(left, right) {
  let row = Array.from({ length: right.length + 1 }, (_, i) => i);
  for (let i = 0; i < left.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < right.length; j++) {
      next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + (left[i] === right[j] ? 0 : 1)));
    }
    row = next;
  }
  return row.at(-1);
}

function work() {
  let total = 0;
  for (let round = 0; process.cpuUsage().user < seconds * 1e6; round++) {
    const words = countWords().slice(0, 40);
    for (const left of words) {
      total += words.reduce((sum, right) => sum + editDistance(left, right), 0);
    }
    const fresh = new Function("n", `let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + ${round}) | 0; return s;`);
    for (let i = 0; i < 200; i++) {
      total ^= fresh(1000);
    }
  }
  return total;
}

if (isMainThread) {
  new Worker(__filename, { argv: [seconds] });
}
work();
