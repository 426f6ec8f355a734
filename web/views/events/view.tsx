// A session's events, live or of the past.
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { path } from "../../api/client";
import { isLive } from "../../api/live";
import { useResource } from "../../api/polling";
import type { Process } from "../../api/processes";
import { type EventRecord, eventsCall } from "../../api/sessions";
import { countText } from "../../base/format";
import { link, setParameters, usePlace } from "../../base/place";
import { matcherFor } from "../../base/search";
import { clockText, parseTime } from "../../base/time";
import { Action, CopyCurl } from "../../parts/action";
import { Search } from "../../parts/fields";
import { IconButton } from "../../parts/icon";
import { Badge, Empty, Loading } from "../../parts/states";
import { Detail } from "../records/detail";
import { FollowButton, NO_RANGE, type Selection, SelectionBar, WithSelection } from "../records/selection";
import { eventName, fieldsText } from "../records/text";
import { type Feed, MOST_ROWS, type Row, useFeed } from "./feed";
import { Charts, Groups } from "./overview";
import { useTallies } from "./summary";
import { EventTable } from "./table";

const THREADS_EVERY_MS = 3000;

function useThreadNames({ session }: Selection): (record: EventRecord) => string {
  const { data } = useResource<{ threads: { process: string; tid: number; name: string | null }[] }>(
    { path: path`v1/sessions/${session.id}/threads` },
    session.state === "running" ? THREADS_EVERY_MS : undefined,
  );
  const names = useMemo(
    () => new Map(data?.threads.map(({ process, tid, name }) => [`${process} ${tid}`, name])),
    [data],
  );
  return ({ process, tid }) => names.get(`${process} ${tid}`) ?? String(tid);
}

/** Losses and gaps stay, since what is sought may have been among them. */
function searched(rows: Row[], text: string): Row[] {
  const matcher = matcherFor(text);
  const passes = (row: Row): boolean =>
    row.type !== "event" || matcher.test(`${eventName(row)} ${fieldsText(row, Infinity)}`);
  return text ? rows.filter(passes) : rows;
}

function RangeChip({ from, to }: { from?: string; to?: string }): VNode {
  const clock = (time: bigint | undefined): string => (time === undefined ? "…" : clockText(time, 3));
  return (
    <span class="chip">
      {from ? clock(parseTime(from)) : "Up"} to {to ? clock(parseTime(to)) : "now"}
      <IconButton name="close" label="Show all times" onClick={() => setParameters(NO_RANGE)} />
    </span>
  );
}

function TableEnd({ feed, selection, following }: { feed: Feed; selection: Selection; following: boolean }): VNode {
  const { search } = usePlace().parameters;
  if (!feed.loaded) return <Loading />;
  if (feed.rows.length >= MOST_ROWS)
    return <p class="footnote muted">These are the last {countText(MOST_ROWS)}. Choose a time or a filter to go on.</p>;
  if (feed.hasOlder && !following) return <Loading>Reading earlier events…</Loading>;
  if (feed.rows.length > 0) {
    const end = feed.hasOlder ? "Pause to go further back." : search ? "Nothing earlier matches." : "Nothing earlier.";
    return <p class="footnote muted">{end}</p>;
  }
  return (
    <Empty title={following ? "Waiting for events" : "No events"}>
      {selection.processes.length === 0 ? (
        <a href={link("processes")}>Connect a process</a>
      ) : (
        <p>None so far {selection.filter || feed.query.to ? "passes what you chose above" : "at this level"}.</p>
      )}
    </Empty>
  );
}

function Events({ selection }: { selection: Selection }): VNode {
  const { session, filter } = selection;
  const { from, to, paused, search = "", seq } = usePlace().parameters;
  const [wantsOlder, setWantsOlder] = useState(false);
  const following = session.state === "running" && !paused && !to;
  const [feed, error] = useFeed(session, { filter, from, to }, Boolean(paused), wantsOlder);
  const [tallies, talliesError] = useTallies(session, filter);
  const threadName = useThreadNames(selection);
  const rows = useMemo(() => searched(feed.rows, search), [feed.rows, search]);
  const pause = following ? { paused: 1 } : {};
  const isBehind = Boolean(paused) && feed.loaded && !feed.hasNewest;
  const known = feed.rows.find((row): row is EventRecord => row.type === "event" && row.seq === Number(seq));

  return (
    <>
      <SelectionBar selection={selection} error={error ?? talliesError} />
      <Charts selection={selection} tallies={tallies} />
      <div class="toolbar">
        {(session.state === "running" || isBehind) && (
          <FollowButton
            following={following}
            onClick={() => setParameters(following ? pause : { ...NO_RANGE, paused: undefined, seq: undefined })}
          />
        )}
        <Search
          label="Search these rows"
          value={search}
          onChange={(search) => setParameters({ search }, { replace: true })}
        />
        {(from || to) && <RangeChip from={from} to={to} />}
        <span role="status">
          {feed.isSample && <Badge tone="warning">Showing a sample; the charts count every event</Badge>}
        </span>
        <span class="pushed buttons">
          <CopyCurl
            call={eventsCall(session.id, { filter, from, to, follow: String(following) })}
            of="Read these events"
          />
          {session.state === "running" && (
            <Action<{ id: string }>
              label={isLive(session) ? "Keep these events" : "Snapshot"}
              call={{ method: "POST", path: path`v1/sessions/${session.id}/snapshot` }}
              onDone={({ id }) => setParameters({ session: id, paused: undefined })}
            />
          )}
        </span>
      </div>
      <div class="split">
        <EventTable
          rows={rows}
          chosen={Number(seq)}
          following={following}
          processName={(record) =>
            selection.processes.find(({ id }) => id === record.process)?.name ?? String(record.pid)
          }
          threadName={threadName}
          onChoose={(record) => setParameters({ ...pause, seq: record.seq }, { replace: seq !== undefined })}
          onLeaveTop={() => setParameters(pause, { replace: true })}
          onNearEnd={setWantsOlder}
        >
          {!error && <TableEnd feed={feed} selection={selection} following={following} />}
        </EventTable>
        {Number(seq) > 0 ? (
          <Detail selection={selection} seq={Number(seq)} known={known} />
        ) : (
          <Groups selection={selection} tallies={tallies} />
        )}
      </div>
    </>
  );
}

export function EventsView({ processes }: { processes: Process[] }): VNode {
  return <WithSelection processes={processes} Body={Events} />;
}
