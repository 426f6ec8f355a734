// Fetching a code map, page by page, and finding names in it.
import { useState } from "preact/hooks";
import { path, request } from "../../api/client";
import type { Heap, SymbolPage } from "../../api/code";
import { type Resource, useRepeated } from "../../api/polling";
import type { Process } from "../../api/processes";
import { matcherFor } from "../../base/search";
import type { Work } from "../../base/work";
import { CodeMap, type Ranges, type Spot } from "./map";

const PAGE = 10_000;
const LEAST_PAUSE_MS = 2000;
/** A large map is fetched again more rarely, so that this takes a small share of the server's time. */
const PAUSE_PER_LOAD = 20;

/** The map at `at`, or a live one. The last whole map stays until the next has come. */
export function useCodeMap(process: Process, at: string | undefined): Resource<CodeMap> & { loaded?: number } {
  const [map, setMap] = useState<CodeMap>();
  const [loaded, setLoaded] = useState<number>();
  const error = useRepeated(
    async (signal) => {
      const began = performance.now();
      const { heaps } = await request<{ heaps: Heap[] }>({ path: path`v1/processes/${process.id}/heaps` }, signal);
      const next = new CodeMap(heaps, !at);
      for (let after: string | null = ""; after !== null; ) {
        const call = { path: path`v1/processes/${process.id}/symbols`, query: { at, after, limit: PAGE } };
        const page: SymbolPage = await request(call, signal);
        for (const symbol of page.symbols) next.add(symbol);
        next.doubts = { uncertain: next.doubts.uncertain || page.uncertain, before_horizon: page.before_horizon };
        after = page.next;
        setLoaded(after === null ? undefined : next.count);
      }
      setMap(next);
      const live = !at && process.state !== "exited";
      return live ? Math.max(LEAST_PAUSE_MS, PAUSE_PER_LOAD * (performance.now() - began)) : undefined;
    },
    [process.id, at],
  );
  return { data: map, error, loaded };
}

export interface Matches {
  count: number;
  first: Spot[];
  /** For each range, how many up to and including it match, so that a pixel of many ranges can tell if one does. */
  running: Map<Ranges, Uint32Array>;
}

const LISTED_MATCHES = 100;

export function* findNames(map: CodeMap | undefined, text: string): Work<Matches | undefined> {
  if (!map || !text) return undefined;
  const matcher = matcherFor(text);
  const matches: Matches = { count: 0, first: [], running: new Map() };
  for (const heap of map.heaps) {
    for (const ranges of [heap.outer, heap.stubs]) {
      const running = new Uint32Array(ranges.count);
      for (let index = 0, found = 0; index < ranges.count; index++) {
        if (matcher.test(ranges.names[index] as string)) {
          found++;
          if (matches.count++ < LISTED_MATCHES) matches.first.push({ heap, ranges, index });
        }
        running[index] = found;
        if (index % 4096 === 0) yield;
      }
      matches.running.set(ranges, running);
    }
  }
  return matches;
}
