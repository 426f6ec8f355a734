// Sessions, recordings and triggers.
import type { VNode } from "preact";
import { path } from "../../api/client";
import { useResource } from "../../api/polling";
import type { Process } from "../../api/processes";
import { type Session, sessionLabel } from "../../api/sessions";
import { countText, sizeText } from "../../base/format";
import { link, setParameters, usePlace } from "../../base/place";
import { momentText } from "../../base/time";
import { Action, CopyCurl, Download } from "../../parts/action";
import { Facts } from "../../parts/fields";
import { SessionDoubts } from "../../parts/session-doubts";
import { Badge, Empty, Loaded } from "../../parts/states";
import { SessionBuilder } from "./builder";
import { TriggerBuilder } from "./trigger-builder";
import { Triggers } from "./triggers";
import { UploadButton, UploadState } from "./upload";

const EVERY_MS = 1000;
const MOST_SESSIONS = 100;
const FORMATS = {
  ringside: "Ringside",
  perfetto: "Perfetto",
  chrome: "Chrome JSON",
  ndjson: "NDJSON",
  csv: "CSV",
  text: "Text",
};
const END_TEXTS: Record<string, string> = { duration: "time up", shutdown: "server stopped" };

function leftOutText({ left_out: { filter, sample, rate_limit } }: Session): string {
  return Object.entries({ "a filter": filter, sampling: sample, "a rate limit": rate_limit })
    .filter(([, count]) => Number(count) > 0)
    .map(([cause, count]) => `${countText(count)} by ${cause}`)
    .join(", ");
}

function SessionCard({ session, processes }: { session: Session; processes: Process[] }): VNode {
  const { id, state, reason } = session;
  const base = path`v1/sessions/${id}`;
  const takes = session.providers.map(
    ({ name, level, filter }) => `${name} at ${level}${filter ? ` if ${filter}` : ""}`,
  );
  return (
    <li class="card">
      <div class="toolbar">
        <h3 class="name">{sessionLabel(session)}</h3>
        <Badge tone={reason === "error" ? reason : state}>{END_TEXTS[reason ?? ""] ?? reason ?? state}</Badge>
        {session.store === "file" && <Badge tone="get">recording</Badge>}
        <span class="pushed actions">
          <a href={link("events", { session: id })}>Events</a>
          <a href={link("timeline", { session: id })}>Timeline</a>
          {session.profile && <a href={link("profile", { session: id })}>Profile</a>}
        </span>
      </div>
      <Facts
        across
        facts={[
          ["Events", countText(session.events)],
          ["Lost", Number(session.lost) > 0 && <span class="alarming">{countText(session.lost)}</span>],
          ["Left out", leftOutText(session)],
          ["Size", sizeText(session.bytes) + (state === "running" ? ` of ${sizeText(session.max_bytes)}` : "")],
          ["Started", momentText(session.created_at)],
          ["Stopped", session.stopped_at && momentText(session.stopped_at)],
          ["Process", processes.find(({ id }) => id === session.process)?.name ?? session.process ?? "all"],
          ["Takes", takes.join("; ")],
        ]}
      />
      <SessionDoubts session={session} />
      <div class="buttons">
        {state === "running" && <Action label="Stop" call={{ method: "POST", path: `${base}/stop` }} />}
        {state === "running" && <Action label="Snapshot" call={{ method: "POST", path: `${base}/snapshot` }} />}
        <Download call={{ path: `${base}/trace` }} formats={FORMATS} />
        <Action label="Delete" confirm="Delete for good" call={{ method: "DELETE", path: base }} />
      </div>
    </li>
  );
}

function SessionList({ sessions, processes }: { sessions: Session[]; processes: Process[] }): VNode {
  if (sessions.length === 0) {
    return (
      <Empty title="No sessions">
        <p>
          A session keeps the events that you choose: the latest in memory, as a flight recorder does, or all in a file.
        </p>
      </Empty>
    );
  }
  return (
    <>
      <ul aria-label="Sessions">
        {sessions
          .slice(-MOST_SESSIONS)
          .reverse()
          .map((session) => (
            <SessionCard key={session.id} session={session} processes={processes} />
          ))}
      </ul>
      {sessions.length > MOST_SESSIONS && (
        <p class="footnote muted">
          The newest {MOST_SESSIONS} of {countText(sessions.length)}.
        </p>
      )}
    </>
  );
}

function FormSwitch({ form }: { form: "session" | "trigger" }): VNode {
  const open = usePlace().parameters.new === form;
  const look = open || form === "trigger" ? undefined : "primary";
  return (
    <button
      type="button"
      class={look}
      aria-expanded={open}
      onClick={() => setParameters({ new: open ? undefined : form })}
    >
      {open ? "Cancel" : `New ${form}`}
    </button>
  );
}

export function SessionsView({ processes }: { processes: Process[] }): VNode {
  const { new: form } = usePlace().parameters;
  const list = { path: "v1/sessions" };
  const sessions = useResource<{ sessions: Session[] }>(list, EVERY_MS);
  const closeForm = (): void => setParameters({ new: undefined });
  return (
    <>
      <div class="toolbar">
        <h2 class="section">Sessions</h2>
        <CopyCurl call={list} of="List the sessions" />
        <span class="pushed buttons">
          <UploadButton />
          <FormSwitch form="session" />
        </span>
      </div>
      <UploadState />
      {form === "session" && <SessionBuilder processes={processes} onDone={closeForm} />}
      <div class="panel">
        <Loaded of={sessions}>{({ sessions }) => <SessionList sessions={sessions} processes={processes} />}</Loaded>
      </div>
      <div class="toolbar apart">
        <h2 class="section">Triggers</h2>
        <CopyCurl call={{ path: "v1/triggers" }} of="List the triggers" />
        <span class="pushed">
          <FormSwitch form="trigger" />
        </span>
      </div>
      {form === "trigger" && (
        <TriggerBuilder processes={processes} sessions={sessions.data?.sessions ?? []} onDone={closeForm} />
      )}
      <div class="panel">
        <Triggers />
      </div>
    </>
  );
}
