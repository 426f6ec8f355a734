// The parts of the HTTP API that the page uses. Paths are relative, so it works under a proxy's prefix.

export interface Process {
  id: string;
  pid: number;
  name: string;
  state: "suspended" | "running" | "exited";
  runtime: string;
  events: number | string;
  lost: number | string;
  code_ranges: number;
}

export type StreamRecord =
  | {
      type: "event";
      time: string;
      pid: number;
      provider: string | null;
      event: string | null;
      level: string;
      fields: Record<string, unknown> | null;
      error?: string;
    }
  | { type: "lost" | "gap"; count: number | string }
  | { type: "end"; reason: string };

/** Trades the token for a cookie. False if it is wrong. */
export async function signIn(token: string): Promise<boolean> {
  return (await fetch("v1/login", { method: "POST", body: JSON.stringify({ token }) })).ok;
}

/** Null if the server wants a token. */
export async function listProcesses(): Promise<Process[] | null> {
  const response = await fetch("v1/processes");
  if (response.status === 401) return null;
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return ((await response.json()) as { processes: Process[] }).processes;
}

/** Each message holds whole lines, each a StreamRecord. */
export function openEventStream(level: string): WebSocket {
  const url = new URL("v1/events", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  url.search = new URLSearchParams({ level, rundown: "none" }).toString();
  return new WebSocket(url, "ringside.v1");
}
