// What the API says of processes and their events' types.
import { type Resource, useResource } from "./polling";

/** A number up to 2^53 - 1, and a decimal string beyond. */
export type Integer = number | string;

export const LEVELS = ["critical", "error", "warning", "info", "verbose"] as const;

export interface Process {
  id: string;
  pid: number;
  name: string;
  state: "suspended" | "running" | "exited";
  runtime: string;
  connected_at: string;
  exited_at: string | null;
  buffer_bytes: number;
  buffer_peak_bytes: number;
  events: Integer;
  lost: Integer;
  code_ranges: number;
  error: string | null;
  warnings: string[];
}

export interface EventType {
  name: string;
  level: string;
  role: "event" | "span" | "counter" | "gauge";
  fields: { name: string; type: string }[];
}

export interface Provider {
  name: string;
  events: EventType[];
}

export const PROCESSES_EVERY_MS = 1000;

export const useProcesses = (): Resource<{ processes: Process[] }> =>
  useResource({ path: "v1/processes" }, PROCESSES_EVERY_MS);

export const processLabel = ({ name, pid }: { name: string; pid: number }): string => `${name} (${pid})`;
