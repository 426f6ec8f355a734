// One event in full: its fields, its stack, and for a span what happened during it.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Resource, useRepeated } from "../../api/polling";
import { processLabel } from "../../api/processes";
import { type EventRecord, eventsCall, readEvents } from "../../api/sessions";
import { durationText } from "../../base/format";
import { link, type Parameters, setParameters, usePlace } from "../../base/place";
import { clockText, later, MILLISECOND, timeOf, timeText } from "../../base/time";
import { CopyCurl } from "../../parts/action";
import { fieldName, literal } from "../../parts/completion";
import { type Fact, Facts } from "../../parts/fields";
import { IconButton } from "../../parts/icon";
import { Badge, Caution, Loaded } from "../../parts/states";
import { type Selection, useProviders } from "./selection";
import { eventName, fieldsText, valueText } from "./text";

const MOST_INSIDE = 50;

function useEvents(session: string, query: Parameters | undefined): Resource<EventRecord[]> {
  const key = JSON.stringify(query);
  const [reply, setReply] = useState<{ key: string; data: EventRecord[] }>();
  const error = useRepeated(
    async (signal) => void setReply({ key, data: query ? await readEvents(eventsCall(session, query), signal) : [] }),
    [session, key],
  );
  return { data: reply && reply.key === key ? reply.data : undefined, error };
}

/** From the start of its span, if it ends one. */
function extentOf(record: EventRecord): [from: bigint, to: bigint] {
  const time = timeOf(record.time);
  return [later(time, -(record.span?.duration_ns ?? 0)), time];
}

function surroundings(record: EventRecord): Parameters {
  const [from, to] = extentOf(record);
  const margin = Number(to - from) / 4 || MILLISECOND;
  return { from: timeText(later(from, -margin)), to: timeText(later(to, margin)) };
}

function Inside({ session, record }: { session: string; record: EventRecord }): VNode {
  const [from, to] = extentOf(record);
  const thread = `process == ${literal(record.process)} && tid == ${record.tid}`;
  const filter = record.activity ? `activity == ${literal(record.activity)}` : thread;
  const events = useEvents(session, { filter, from: timeText(from), to: timeText(to), limit: 2 * MOST_INSIDE });
  const item = (event: EventRecord): VNode => (
    <li key={event.seq}>
      <button type="button" onClick={() => setParameters({ seq: event.seq })}>
        <span class="muted">+{durationText(Number(extentOf(event)[0] - from))}</span>{" "}
        <strong class={`level-${event.level}`}>{eventName(event)}</strong>{" "}
        {event.span?.duration_ns !== undefined && <Badge tone="get">{durationText(event.span.duration_ns)}</Badge>}{" "}
        {fieldsText(event)}
      </button>
    </li>
  );
  const list = (all: EventRecord[]): VNode => {
    const inside = all.filter(({ seq, span }) => seq !== record.seq && span?.phase !== "begin");
    return (
      <>
        <ol class="results">{inside.sort((a, b) => Number(extentOf(a)[0] - extentOf(b)[0])).map(item)}</ol>
        {inside.length === 0 && <p class="muted">The session holds nothing else from it.</p>}
        {all.length === 2 * MOST_INSIDE && <p class="muted">These are the first; the timeline has all.</p>}
      </>
    );
  };
  return (
    <section class="stack tight">
      <h3>During this span</h3>
      <Loaded of={events}>{list}</Loaded>
    </section>
  );
}

function Stack({ record: { stack = [], stack_truncated } }: { record: EventRecord }): VNode {
  return (
    <section class="stack tight">
      <h3>Stack</h3>
      <ol class="frames">
        {stack.map(({ name, address, file, line, module }, index) => (
          <li key={index}>
            <code>{name ?? address}</code>
            <small>{file ? `${file}:${line ?? "?"}` : module}</small>
          </li>
        ))}
      </ol>
      {stack_truncated && <Caution>The stack is cut short.</Caution>}
    </section>
  );
}

/** JSON gives bytes as base64, NaN and infinities as words, and U+FFFD for a stray byte. No filter finds those. */
function isLiteral(type: string, value: unknown): boolean {
  return typeof value !== "string" || !(["bytes", "f32", "f64"].includes(type) || value.includes("\ufffd"));
}

function Narrow({ name, value }: { name: string | undefined; value: unknown }): VNode {
  if (name === undefined) return <code>{valueText(value)}</code>;
  const onClick = (): void => setParameters({ filter: `${name} == ${literal(value)}` });
  return (
    <button type="button" class="plain mono wraps" title="Show only events with this value" onClick={onClick}>
      {valueText(value)}
    </button>
  );
}

function Event({ selection, record }: { selection: Selection; record: EventRecord }): VNode {
  const { view, parameters } = usePlace();
  const { span, fields } = record;
  const process = selection.processes.find(({ id }) => id === record.process);
  const declared = useProviders(selection.session)
    .flatMap(({ name, events }) => (name === record.provider ? events : []))
    .flatMap(({ name, fields }) => (name === record.event ? fields : []));
  const fieldFacts = Object.entries(fields ?? {}).map(([name, value]): Fact => {
    const type = declared.find((field) => field.name === name)?.type;
    return [
      name,
      <Narrow key={name} name={type && isLiteral(type, value) ? fieldName(name) : undefined} value={value} />,
    ];
  });
  const otherView = view === "timeline" ? "events" : "timeline";
  return (
    <>
      <Facts
        facts={[
          ["Duration", span?.duration_ns !== undefined && <strong>{durationText(span.duration_ns)}</strong>],
          [
            span?.phase === "end" ? "Ended" : "Time",
            <time key="time" title={record.time}>
              {clockText(timeOf(record.time), 9)}
            </time>,
          ],
          ["Level", <Badge key="level" tone={record.level} />],
          ["Provider", record.provider],
          ["Process", process ? processLabel(process) : record.pid],
          ["Thread", <Narrow key="tid" name="tid" value={record.tid} />],
          ["Activity", record.activity && <Narrow name="activity" value={record.activity} />],
        ]}
      />
      <a href={link(otherView, { ...parameters, ...surroundings(record), search: undefined })}>
        {view === "timeline" ? "List the events around it" : "Show it on the timeline"}
      </a>
      {record.error && <Caution>{record.error}</Caution>}
      {(fieldFacts.length > 0 || record.raw) && (
        <section class="stack tight">
          <h3>Fields</h3>
          <Facts facts={[...fieldFacts, ["Raw, in base64", record.raw]]} />
        </section>
      )}
      {span?.phase === "end" && <Inside session={selection.session.id} record={record} />}
      {record.stack && <Stack record={record} />}
    </>
  );
}

/** `known` spares a request, and still shows an event that the session has since overwritten. */
export function Detail({ selection, seq, known }: { selection: Selection; seq: number; known?: EventRecord }): VNode {
  const query = { after: seq - 1, before: seq + 1 };
  const fetched = useEvents(selection.session.id, known ? undefined : query);
  const record = known ?? fetched.data?.[0];
  return (
    <aside class="panel side sheet" aria-label="Event">
      <div class="heading">
        <h2>{record ? eventName(record) : `Event ${seq}`}</h2>
        <span class="buttons">
          <CopyCurl call={eventsCall(selection.session.id, query)} of="Read this event" />
          <IconButton name="close" label="Close" onClick={() => setParameters({ seq: undefined })} />
        </span>
      </div>
      {record ? (
        <Event selection={selection} record={record} />
      ) : (
        <Loaded of={fetched}>{() => <Caution>The session does not hold this event, or no longer.</Caution>}</Loaded>
      )}
    </aside>
  );
}
