// Loads the Node adapter: `node --require ringside-node.cjs`. Whatever goes wrong, the program still runs.
"use strict";

// The releases of V8 whose interface is known to match v8.h: Node 18 to 26.
const OLDEST_V8 = 10;
const NEWEST_V8 = 14;

// biome-ignore lint/style/useNodejsImportProtocol: a Node too old for the prefix must get as far as the notice.
const { isMainThread, threadId } = require("worker_threads");

function load() {
  const major = Number.parseInt(process.versions.v8, 10);
  const known = major >= OLDEST_V8 && major <= NEWEST_V8;
  process.dlopen({ exports: known ? { threadId } : {} }, `${__dirname}/libringside-node.so`);
  if (!known) {
    throw new Error(`Node ${process.versions.node} has V8 ${major}, and it knows V8 ${OLDEST_V8} to ${NEWEST_V8}`);
  }
}

try {
  load();
} catch (error) {
  if (isMainThread) {
    process.stderr.write(`ringside: running without the Node adapter: ${error.message}\n`);
  }
}
