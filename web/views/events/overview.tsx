// The charts above the table, and the list of events by name beside it.
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type ApiError, asApiError } from "../../api/client";
import { eventsCall, readEvents } from "../../api/sessions";
import { compactText, countText, durationText } from "../../base/format";
import { type Parameters, setParameters, usePlace } from "../../base/place";
import { clockText, later, parseTime, SECOND, timeText } from "../../base/time";
import { literal } from "../../parts/completion";
import { Failure } from "../../parts/states";
import { both, type Selection } from "../records/selection";
import { Chart } from "./chart";
import { emptyBucket, type Group, perSecond, type Tallies } from "./summary";

const MOST_GROUPS = 100;

interface Props {
  selection: Selection;
  tallies: Tallies;
}

/** Opens the span that passes `condition` within `range`, or says that it is gone. */
function useSpanOpener({ session, filter }: Selection): [(condition: string, range: Parameters) => void, ApiError?] {
  const [error, setError] = useState<ApiError>();
  async function open(condition: string, range: Parameters): Promise<void> {
    const [span] = await readEvents(eventsCall(session.id, { ...range, filter: both(filter, condition), last: 1 }));
    if (!span) throw new Error("That span has been overwritten.");
    setParameters({ seq: span.seq, from: range.from, to: span.time });
    setError(undefined);
  }
  return [(condition, range) => void open(condition, range).catch((error) => setError(asApiError(error))), error];
}

export function Charts({ selection, tallies }: Props): VNode {
  const { from, to } = usePlace().parameters;
  const [openSpan, error] = useSpanOpener(selection);
  const { first = 0, last = -1, interval } = tallies;
  const { buckets, rates, spans } = useMemo(() => {
    const buckets = Array.from(
      { length: last - first + 1 },
      (_, index) => tallies.buckets.get(first + index) ?? emptyBucket(),
    );
    const gaps = { colour: "warn-ground", isBand: true, values: buckets.map(({ hasGap }) => (hasGap ? 1 : null)) };
    const rates = [
      gaps,
      { colour: "bad-ground", isBand: true, values: buckets.map(({ lost }) => (lost > 0 ? 1 : null)) },
      { colour: "bad", values: buckets.map(({ count, lost }) => (lost > 0 ? perSecond(count + lost, tallies) : null)) },
      { colour: "bars", values: buckets.map(({ count }) => perSecond(count, tallies)) },
    ];
    return { buckets, rates, spans: [gaps, { colour: "span-bars", values: buckets.map(({ slowest }) => slowest) }] };
  }, [tallies, tallies.cursor, first, last]);

  const startOf = (index: number): bigint => later(tallies.startOf(first), index * interval);
  const rangeOf = (low: number, high: number): Parameters => ({
    from: timeText(startOf(low)),
    to: timeText(startOf(high + 1) - 1n),
  });
  const placeOf = (time: string | undefined, otherwise: number): number => {
    const parsed = parseTime(time);
    return parsed === undefined ? otherwise : Number(parsed - startOf(0)) / interval;
  };
  const digits = Math.max(0, Math.ceil(Math.log10(SECOND / interval)));
  const shared = {
    chosen: from || to ? ([placeOf(from, 0), placeOf(to, buckets.length)] as [number, number]) : undefined,
    timeText: (index: number): string => clockText(startOf(index), digits > 1 ? digits : 0),
    onBrush: (low: number, high: number): void => setParameters(rangeOf(low, high)),
  };

  function describeRate(index: number): string {
    const { count, lost, hasGap } = buckets[index] ?? emptyBucket();
    const facts = [clockText(startOf(index), digits), `${compactText(perSecond(count, tallies))} a second`];
    return [...facts, lost > 0 && `${countText(lost)} lost`, hasGap && "some overwritten"].filter(Boolean).join(" · ");
  }

  function describeSpan(index: number): string {
    const slowest = buckets[index]?.slowest;
    return `${clockText(startOf(index), digits)} · ${typeof slowest === "number" ? durationText(slowest) : "no span"}`;
  }

  function pickSpan(index: number): void {
    const slowest = buckets[index]?.slowest;
    if (typeof slowest === "number") openSpan(`duration >= ${slowest}`, rangeOf(index, index));
  }

  return (
    <>
      <div class="charts">
        <Chart
          {...shared}
          title="Events a second"
          hint={
            buckets.some(({ lost }) => lost > 0) ? "Red was lost. Drag to narrow the table" : "Drag to narrow the table"
          }
          series={rates}
          valueText={compactText}
          describe={describeRate}
          onPick={(index) => shared.onBrush(index, index)}
        />
        {buckets.some(({ slowest }) => slowest !== null) && (
          <Chart
            {...shared}
            title="Slowest span"
            hint="Click a spike to open it"
            series={spans}
            valueText={(value) => (value > 0 ? durationText(value) : "0")}
            describe={describeSpan}
            onPick={pickSpan}
          />
        )}
      </div>
      <Failure error={error} />
    </>
  );
}

export function Groups({ selection, tallies }: Props): VNode {
  const [openSpan, error] = useSpanOpener(selection);
  const groups = [...tallies.groups.values()].sort((a, b) => (b.slowest ?? 0) - (a.slowest ?? 0) || b.count - a.count);
  const isOf = ({ provider, event }: Group): string => `provider == ${literal(provider)} && event == ${literal(event)}`;
  const row = (group: Group): VNode => (
    <tr key={`${group.provider}\n${group.event}`}>
      <th scope="row" class="name">
        <button
          type="button"
          class="plain"
          title="Show only these"
          onClick={() => setParameters({ filter: isOf(group) })}
        >
          {group.event ?? "(no schema)"}
        </button>
        <small>{group.provider}</small>
      </th>
      <td class="number">{compactText(group.count)}</td>
      <td class="number">
        {group.slowest !== null && (
          <button
            type="button"
            class="plain link"
            aria-label={`Open the slowest ${group.event}: ${durationText(group.slowest)}`}
            onClick={() => openSpan(`${isOf(group)} && duration >= ${group.slowest}`, {})}
          >
            {durationText(group.slowest)}
          </button>
        )}
      </td>
    </tr>
  );
  return (
    <aside class="panel side flush" aria-label="Events by name">
      <Failure error={error} />
      <table class="functions">
        <thead>
          <tr>
            <th>Event</th>
            <th class="number">Count</th>
            <th class="number">Slowest</th>
          </tr>
        </thead>
        <tbody>{groups.slice(0, MOST_GROUPS).map(row)}</tbody>
      </table>
      {groups.length > MOST_GROUPS && <p class="muted footnote">And {countText(groups.length - MOST_GROUPS)} more.</p>}
    </aside>
  );
}
