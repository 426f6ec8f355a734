// Counts over time, added up from the server's summaries of what is new.
import { useMemo, useState } from "preact/hooks";
import { type ApiError, path, request } from "../../api/client";
import { useRepeated } from "../../api/polling";
import type { Session, Summary } from "../../api/sessions";
import { MILLISECOND, parseTime, roundStep, SECOND, timeOf } from "../../base/time";

const EVERY_MS = 1000;
const WANTED_BUCKETS = 150;
const MOST_BUCKETS = 600;
const LIVE_INTERVAL = 500 * MILLISECOND;

export interface Bucket {
  count: number;
  lost: number;
  /** The longest span that ended in it. */
  slowest: number | null;
  /** Records in it were overwritten before they were counted. */
  hasGap: boolean;
}

export interface Group {
  provider: string | null;
  event: string | null;
  count: number;
  slowest: number | null;
}

export const emptyBucket = (): Bucket => ({ count: 0, lost: 0, slowest: null, hasGap: false });

const longer = (known: number | null, other: number | null | undefined): number | null =>
  typeof other === "number" ? Math.max(known ?? 0, other) : known;

function intervalFor({ state, first_time, last_time }: Session): number {
  const span = Number((parseTime(last_time) ?? 0n) - (parseTime(first_time) ?? 0n));
  return roundStep(Math.max(span / WANTED_BUCKETS, state === "running" ? LIVE_INTERVAL : MILLISECOND / 1000));
}

export class Tallies {
  /** By their number: their start since 1970, in intervals. */
  readonly buckets = new Map<number, Bucket>();
  readonly groups = new Map<string, Group>();
  first: number | undefined;
  last: number | undefined;
  cursor = 0;

  constructor(readonly interval: number) {}

  startOf(number: number): bigint {
    return BigInt(number) * BigInt(this.interval);
  }

  #bucket(number: number): Bucket {
    const bucket = this.buckets.get(number) ?? emptyBucket();
    this.buckets.set(number, bucket);
    return bucket;
  }

  /** Makes the charts reach that time, with nothing in between. */
  reach(time: bigint): number {
    const number = Number(time / BigInt(this.interval));
    this.last = Math.max(this.last ?? number, number);
    this.first = Math.max(Math.min(this.first ?? number, number), this.last - MOST_BUCKETS);
    return number;
  }

  add({ series, groups, gap, last_seq }: Summary): void {
    const counted = this.cursor > 0 ? this.last : undefined;
    const numbers = series.map(({ time }) => this.reach(timeOf(time)));
    for (const [index, { count, lost, max }] of series.entries()) {
      const bucket = this.#bucket(numbers[index] as number);
      Object.assign(bucket, {
        count: bucket.count + count,
        lost: bucket.lost + lost,
        slowest: longer(bucket.slowest, max),
      });
    }
    if (gap > 0 && counted !== undefined)
      for (let number = Math.max(counted, this.first ?? 0); number <= (numbers[0] ?? counted); number++)
        this.#bucket(number).hasGap = true;
    for (const number of this.buckets.keys()) if (number < (this.first ?? 0)) this.buckets.delete(number);
    for (const { provider, event, count, spans, max } of groups) {
      const known = this.groups.get(`${provider}\n${event}`);
      const group = {
        provider,
        event,
        count: (known?.count ?? 0) + (spans ?? count),
        slowest: longer(known?.slowest ?? null, max),
      };
      this.groups.set(`${provider}\n${event}`, group);
    }
    this.cursor = last_seq;
  }
}

export function useTallies(session: Session, filter: string | undefined): [Tallies, ApiError?] {
  const tallies = useMemo(() => new Tallies(intervalFor(session)), [session.id, filter]);
  const [, redraw] = useState({});
  const error = useRepeated(
    async (signal) => {
      const query = { filter, after: tallies.cursor, field: "duration", interval: `${tallies.interval}ns` };
      const summary = await request<Summary>({ path: path`v1/sessions/${session.id}/summary`, query }, signal);
      tallies.add(summary);
      if (session.last_time) tallies.reach(timeOf(session.last_time));
      redraw({});
      return session.state === "running" ? Math.max(EVERY_MS, tallies.interval / (10 * MILLISECOND)) : undefined;
    },
    [tallies],
  );
  return [tallies, error];
}

export const perSecond = (count: number, { interval }: Tallies): number => (count * SECOND) / interval;
