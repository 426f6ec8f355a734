// Keeping what a view shows up to date. One request is under way at a time, so a slow server is asked less often.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Store, useStore } from "../base/store";
import { type ApiError, asApiError, type Call, request, urlOf } from "./client";

const RETRY_MS = 1000;

/** Changes when the user has changed something, so that lists need not wait for their turn. */
const changes = new Store({});
export const announceChange = (): void => changes.set({});

export function sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    signal.addEventListener("abort", wake);
  });
}

/** Returns the pause before it is called again, or undefined if it has finished. */
export type Step = (signal: AbortSignal) => Promise<number | undefined>;

/**
 * Repeats `step` while `keys` stay the same and the page can be seen, and gives its last error. It tries again by
 * itself unless the server said that the request is wrong.
 */
export function useRepeated(step: Step, keys: readonly unknown[]): ApiError | undefined {
  const [failure, setFailure] = useState<{ error: ApiError; keys: readonly unknown[] }>();
  const latest = useRef(step);
  latest.current = step;
  const controller = useMemo(() => new AbortController(), keys);
  // At once, and not after the next frame, before which a reply for the old keys could still be taken.
  useLayoutEffect(() => () => controller.abort(), [controller]);
  useEffect(() => {
    const { signal } = controller;
    async function attempt(): Promise<number | undefined> {
      try {
        const pause = await latest.current(signal);
        if (!signal.aborted) setFailure(undefined);
        return pause;
      } catch (thrown) {
        const error = asApiError(thrown);
        if (!signal.aborted) setFailure({ error, keys });
        return error.status === 0 || error.status >= 429 ? RETRY_MS : undefined;
      }
    }
    void (async () => {
      for (let pause = await attempt(); pause !== undefined && !signal.aborted; ) {
        await sleep(pause, signal);
        if (!signal.aborted) pause = document.hidden ? RETRY_MS : await attempt();
      }
    })();
  }, [controller]);
  return failure?.keys.every((key, index) => key === keys[index]) ? failure.error : undefined;
}

export interface Resource<T> {
  data?: T;
  error?: ApiError;
}

/** The reply to `call`, asked for again after each pause of `everyMs`. It is never the reply to an earlier call. */
export function useResource<T>(call: Call | undefined, everyMs?: number): Resource<T> {
  const url = call && urlOf(call) + JSON.stringify(call.body);
  const [reply, setReply] = useState<{ url?: string; data: T }>();
  const change = useStore(changes);
  const error = useRepeated(
    async (signal) => {
      if (!call) return undefined;
      setReply({ url, data: await request<T>(call, signal) });
      return everyMs;
    },
    [url, everyMs, everyMs && change],
  );
  return { data: reply?.url === url ? reply?.data : undefined, error };
}
