// Long work in short slices, so that the page keeps answering.
import { useEffect, useState } from "preact/hooks";

const SLICE_MS = 12;

/** A generator that yields wherever it may be interrupted. */
export type Work<T> = Generator<void, T>;

// Unlike a timer, a message is not delayed in a hidden tab.
function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = () => {
      channel.port1.close();
      resolve();
    };
    channel.port2.postMessage(null);
  });
}

/** Undefined if `signal` ended it. */
async function finish<T>(work: Work<T>, signal: AbortSignal): Promise<T | undefined> {
  for (let began = performance.now(); !signal.aborted; ) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() - began < SLICE_MS) continue;
    await nextTask();
    began = performance.now();
  }
  return undefined;
}

/** The result of the last work that finished. The work begins again when `keys` change. */
export function useWork<T>(begin: () => Work<T>, keys: readonly unknown[]): T | undefined {
  const [done, setDone] = useState<{ result: T | undefined }>();
  useEffect(() => {
    const controller = new AbortController();
    void finish(begin(), controller.signal).then((result) => controller.signal.aborted || setDone({ result }));
    return () => controller.abort();
  }, keys);
  return done?.result;
}
