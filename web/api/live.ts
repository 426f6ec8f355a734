// The session that feeds the live views. The server deletes it soon after no such view is open.
import { useState } from "preact/hooks";
import { path, request } from "./client";
import { type Resource, useRepeated } from "./polling";
import type { Session } from "./sessions";

const EVERY_MS = 1000;
const BODY = { name: "Dashboard", providers: [{ name: "*", level: "info" }], rundown: "none", idle_timeout: "2m" };

// The id outlives a reload, so that the page comes back to the same events. A browser may deny storage.
const KEY = `ringside-live ${location.pathname}`;
let liveId: string | null = null;
try {
  liveId = sessionStorage.getItem(KEY);
} catch {}

export const isLive = (session: Session): boolean => session.id === liveId;

let creation: Promise<Session> | undefined;

// It is never aborted, or a change of view would leave a session behind.
async function create(): Promise<Session> {
  try {
    const session = await request<Session>({ method: "POST", path: "v1/sessions", body: BODY });
    liveId = session.id;
    try {
      sessionStorage.setItem(KEY, liveId);
    } catch {}
    return session;
  } finally {
    creation = undefined;
  }
}

export interface Source {
  session: Session;
  all: Session[];
}

/** The session with that id, or else the live one, kept up to date. */
export function useSource(id: string | undefined): Resource<Source> {
  const [reply, setReply] = useState<{ id?: string; data: Source }>();
  const error = useRepeated(
    async (signal) => {
      const idBefore = liveId;
      const { sessions: all } = await request<{ sessions: Session[] }>({ path: "v1/sessions" }, signal);
      const isListed = all.some((session) => isLive(session) && session.state === "running");
      // One that was made while the list was on its way need not be in it.
      const known = id ?? (isListed || liveId !== idBefore ? liveId : null);
      if (!known) creation ??= create();
      // Asking for it by its id is what keeps it.
      const session = await (known ? request<Session>({ path: path`v1/sessions/${known}` }, signal) : creation);
      if (session) setReply({ id, data: { session, all } });
      return EVERY_MS;
    },
    [id],
  );
  return { data: reply && reply.id === id ? reply.data : undefined, error };
}
