// What the API says of sessions and their records.
import { type Call, path, requestText } from "./client";
import type { Integer } from "./processes";
import type { ProfileFrame } from "./profiles";

export interface ProviderEntry {
  name: string;
  level?: string;
  filter?: string | null;
}

export interface Session {
  id: string;
  name: string | null;
  state: "running" | "stopped";
  reason: string | null;
  store: "memory" | "file";
  events: Integer;
  lost: Integer;
  left_out: { filter: Integer; sample: Integer; rate_limit: Integer };
  bytes: number;
  max_bytes: number;
  created_at: string;
  stopped_at: string | null;
  first_time: string | null;
  last_time: string | null;
  first_seq: number;
  last_seq: number;
  duration: string | null;
  transient: boolean;
  process: string | null;
  processes: { id: string; pid: number; name: string }[];
  providers: ProviderEntry[];
  profile?: { frequency: number; mode: string } | null;
  warnings: string[];
  joined_late: string[];
  unresponsive: string[];
  cut_off: string[];
  cut_short: boolean;
  damage: { offset: number; bytes: number; reason: string }[];
  error?: string | null;
}

export const sessionLabel = ({ name, id }: Session): string => name ?? id;

export interface EventRecord {
  type: "event";
  seq: number;
  time: string;
  process: string;
  pid: number;
  tid: number;
  provider: string | null;
  event: string | null;
  level: string;
  fields: Record<string, unknown> | null;
  error?: string;
  raw?: string;
  activity?: string;
  span?: { id: string; phase: "begin" | "end" | "inside"; parent?: string | null; duration_ns?: number };
  stack?: (ProfileFrame & { address?: string | null })[];
  stack_truncated?: boolean;
}

export type LogRecord =
  EventRecord | { type: "lost"; seq: number; tid: number | null; count: Integer } | { type: "gap"; count: number };

export const eventsCall = (session: string, query: Call["query"]): Call => ({
  path: path`v1/sessions/${session}/events`,
  query: { follow: "false", ...query },
});

/** Oldest first. Records of types that a later server adds are passed over. */
export async function readRecords(call: Call, signal?: AbortSignal): Promise<LogRecord[]> {
  const lines = (await requestText(call, signal)).trimEnd().split("\n");
  const records = lines.map((line) => JSON.parse(line) as { type: string; reason?: string });
  const last = records.at(-1);
  if (last?.type !== "end" || last.reason === "error") throw new Error("The server could not read all the records.");
  return records.filter(({ type }) => ["event", "lost", "gap"].includes(type)) as LogRecord[];
}

export const readEvents = async (call: Call, signal?: AbortSignal): Promise<EventRecord[]> =>
  (await readRecords(call, signal)).filter((record) => record.type === "event");

export interface Summary {
  last_seq: number;
  gap: number;
  warnings: string[];
  groups: { provider: string | null; event: string | null; count: number; spans?: number; max?: number | null }[];
  series: { time: string; count: number; lost: number; max?: number | null }[];
}

export interface Timeline {
  from: string;
  gap: number;
  types: { provider: string; event: string; role: string; level: string }[];
  threads: {
    process: string;
    pid: number;
    tid: number;
    name: string | null;
    spans: [
      start: number,
      duration: number,
      depth: number,
      type: number,
      count: number,
      seq: number,
      outcome: number,
    ][];
    events: [start: number, duration: number, type: number, count: number, seq: number][];
    losses: [start: number, count: number][];
  }[];
  counters: { process: string; type: number; points: [start: number, least: number, most: number][] }[];
}
