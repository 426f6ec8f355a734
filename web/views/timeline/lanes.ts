// A timeline's threads and counters, one below another, under their processes.
import type { Timeline } from "../../api/sessions";

export const SPAN_HEIGHT = 18;
export const EVENT_HEIGHT = 12;
export const LANE_PADDING = 4;
const HEADING_HEIGHT = 26;
const COUNTER_HEIGHT = 40;
const LEAST_THREAD_HEIGHT = 26;
const UNFINISHED = 2;

export type Thread = Timeline["threads"][number];
export type Counter = Timeline["counters"][number];

export interface Lane {
  label: string;
  top: number;
  height: number;
  /** A lane with neither is a process's heading. */
  thread?: Thread;
  counter?: Counter;
}

export function layOutLanes(timeline: Timeline, processName: (id: string) => string): Lane[] {
  const lanes: Lane[] = [];
  let top = 0;
  function add(lane: Omit<Lane, "top">): void {
    lanes.push({ ...lane, top });
    top += lane.height;
  }
  const nameOf = ({ type }: Counter): string => timeline.types[type]?.event ?? "";
  const processes = new Set([...timeline.threads, ...timeline.counters].map(({ process }) => process));
  for (const id of [...processes].sort((a, b) => a.localeCompare(b, "en", { numeric: true }))) {
    add({ label: processName(id), height: HEADING_HEIGHT });
    for (const thread of timeline.threads.filter(({ process }) => process === id).sort((a, b) => a.tid - b.tid)) {
      const rows = thread.spans.reduce((most, [, , depth]) => Math.max(most, depth + 1), 0);
      const height = Math.max(rows * SPAN_HEIGHT + EVENT_HEIGHT + 2 * LANE_PADDING, LEAST_THREAD_HEIGHT);
      add({ label: thread.name ?? (thread.tid ? `thread ${thread.tid}` : "no thread"), height, thread });
    }
    const counters = timeline.counters.filter(({ process }) => process === id);
    for (const counter of counters.sort((a, b) => nameOf(a).localeCompare(nameOf(b))))
      add({ label: nameOf(counter), height: COUNTER_HEIGHT, counter });
  }
  return lanes;
}

/** A span or an event, or several that share a pixel. */
export interface Mark {
  start: number;
  duration: number;
  type: number;
  count: number;
  seq: number;
  /** Within its lane. */
  top: number;
  isSpan: boolean;
  /** Why its length is not known. */
  remark?: string;
}

export function marksOf({ thread }: Lane): Mark[] {
  const spans = thread?.spans.map(([start, duration, depth, type, count, seq, outcome]) => {
    const remark = outcome === UNFINISHED ? "It has not ended, or its end was lost." : undefined;
    return {
      start,
      duration,
      type,
      count,
      seq,
      remark,
      top: LANE_PADDING + EVENT_HEIGHT + depth * SPAN_HEIGHT,
      isSpan: true,
    };
  });
  const events = thread?.events.map(([start, duration, type, count, seq]) => {
    return { start, duration, type, count, seq, top: LANE_PADDING, isSpan: false };
  });
  return [...(spans ?? []), ...(events ?? [])];
}
