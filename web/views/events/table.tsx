// The table of events. Only the rows in view exist.
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { EventRecord } from "../../api/sessions";
import { countOf, durationText } from "../../base/format";
import { clockText, timeOf } from "../../base/time";
import { eventName, fieldsText } from "../records/text";
import type { Row } from "./feed";

/** As in styles/events.css. */
const ROW_HEIGHT = 26;
const SPARE_ROWS = 4;
const NEAR_END_ROWS = 60;
const COLUMNS = ["Time", "Process", "Thread", "Level", "Event", "Duration", "Fields"];

interface Props {
  rows: Row[];
  chosen?: number;
  /** While it follows, it stays at the top. */
  following: boolean;
  processName: (record: EventRecord) => string;
  threadName: (record: EventRecord) => string;
  onChoose: (record: EventRecord) => void;
  onLeaveTop: () => void;
  onNearEnd: (isNear: boolean) => void;
  /** What stands below the last row. */
  children: ComponentChildren;
}

function noticeOf(row: Exclude<Row, EventRecord>): string {
  if (row.type === "skipped") return "Records here came too fast to show. Pause to see them all.";
  if (row.type === "gap") return `${countOf(row.count, "record")} here had been overwritten.`;
  return `${countOf(row.count, "event")} lost here${row.tid === null ? "" : ` on thread ${row.tid}`}: the process could not write so much.`;
}

function Cells({ row, props }: { row: Row; props: Props }): VNode {
  if (row.type !== "event") return <td colSpan={COLUMNS.length}>{noticeOf(row)}</td>;
  const { span } = row;
  return (
    <>
      <td class="mono muted">{clockText(timeOf(row.time), 6)}</td>
      <td>{props.processName(row)}</td>
      <td class="muted">{props.threadName(row)}</td>
      <td class={`level-${row.level}`}>{row.level}</td>
      <td title={row.provider ?? undefined}>{eventName(row)}</td>
      <td class={span?.phase === "end" ? "number" : "number muted"}>
        {span?.duration_ns === undefined ? span?.phase === "begin" && "begins" : durationText(span.duration_ns)}
      </td>
      <td class="mono">{fieldsText(row)}</td>
    </>
  );
}

export function EventTable(props: Props): VNode {
  const { rows, chosen, following } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, height: 0 });
  const measure = (): void =>
    setView({ top: scroller.current?.scrollTop ?? 0, height: scroller.current?.clientHeight ?? 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (following) scroller.current?.scrollTo({ top: 0 });
  }, [following]);

  const first = Math.min(Math.max(Math.floor(view.top / ROW_HEIGHT) - SPARE_ROWS, 0), rows.length);
  const end = Math.min(first + Math.ceil(view.height / ROW_HEIGHT) + 2 * SPARE_ROWS, rows.length);
  const isNearEnd = end + NEAR_END_ROWS > rows.length;
  useLayoutEffect(() => props.onNearEnd(isNearEnd), [isNearEnd]);

  function onScroll(): void {
    if (view.top === 0 && (scroller.current?.scrollTop ?? 0) > 0) props.onLeaveTop();
    measure();
  }

  const isChosen = (row: Row): boolean => row.type === "event" && row.seq === chosen;
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const now = rows.findIndex(isChosen);
    const index =
      event.key === "ArrowDown" || now < 0
        ? rows.findIndex((row, index) => row.type === "event" && index > (now < 0 ? view.top / ROW_HEIGHT - 1 : now))
        : rows.findLastIndex((row, index) => row.type === "event" && index < now);
    if (index < 0) return;
    props.onChoose(rows[index] as EventRecord);
    const [least, most] = [(index + 2) * ROW_HEIGHT - view.height, index * ROW_HEIGHT];
    scroller.current?.scrollTo({ top: Math.min(Math.max(view.top, least), most) });
  }

  const padding = { paddingTop: `${first * ROW_HEIGHT}px`, paddingBottom: `${(rows.length - end) * ROW_HEIGHT}px` };
  const shown = rows.slice(first, end);
  return (
    <div class="panel fill events" ref={scroller} onScroll={onScroll}>
      <table
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: a table whose rows are chosen by key is a grid
        role="grid"
        tabIndex={0}
        aria-label="Events"
        aria-rowcount={rows.length + 1}
        aria-activedescendant={shown.some(isChosen) ? "chosen-event" : undefined}
        onKeyDown={onKeyDown}
      >
        <thead>
          <tr>
            {COLUMNS.map((name) => (
              <th key={name} class={name === "Duration" ? "number" : undefined}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody style={padding}>
          {shown.map((row, index) => (
            <tr
              key={index}
              id={isChosen(row) ? "chosen-event" : undefined}
              class={isChosen(row) ? "chosen" : row.type}
              aria-rowindex={first + index + 2}
              aria-selected={isChosen(row)}
              onClick={() => row.type === "event" && props.onChoose(row)}
            >
              <Cells row={row} props={props} />
            </tr>
          ))}
        </tbody>
      </table>
      {props.children}
    </div>
  );
}
