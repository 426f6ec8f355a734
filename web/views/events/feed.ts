// The rows of the table. It asks for the latest few records past its cursor, so no rate can flood the page.
import { useMemo, useState } from "preact/hooks";
import type { ApiError } from "../../api/client";
import { useRepeated } from "../../api/polling";
import { eventsCall, type LogRecord, readRecords, type Session } from "../../api/sessions";
import { parseTime } from "../../base/time";

const BATCH = 200;
const EVERY_MS = 250;
const MOST_LIVE_ROWS = 2000;
export const MOST_ROWS = 20_000;

/** `skipped` stands for records that came too fast to show. */
export type Row = LogRecord | { type: "skipped" };

export interface Query {
  filter?: string;
  from?: string;
  to?: string;
}

const seqOf = (row: Row | undefined): number | undefined => (row && "seq" in row ? row.seq : undefined);
const isNumbered = (row: Row): boolean => seqOf(row) !== undefined;

export class Feed {
  /** Newest first. */
  rows: Row[] = [];
  loaded = false;
  hasOlder = true;
  /** No later record can come. */
  hasNewest = false;
  /** The last batch left records out. */
  isSample = false;
  /** The last seq that has been looked at. */
  #cursor = 0;

  constructor(
    readonly session: string,
    readonly query: Query,
  ) {}

  /** Newest first. Unless it is full, a batch is all that lies within the bounds. */
  async #read(bounds: { after?: number; before?: number }, signal: AbortSignal): Promise<[Row[], isFull: boolean]> {
    const call = eventsCall(this.session, { ...this.query, ...bounds, last: BATCH });
    const rows = (await readRecords(call, signal)).reverse();
    // Losses pass every filter, so there may be any number of them among the events.
    const isFull = rows.length > MOST_LIVE_ROWS || rows.filter(({ type }) => type === "event").length >= BATCH;
    return [isFull ? rows.slice(0, Math.min(rows.findLastIndex(isNumbered) + 1, MOST_LIVE_ROWS)) : rows, isFull];
  }

  /** Every record up to `settledSeq` was in the session before this call, so none of them need be looked at again. */
  async takeNewer(settledSeq: number, signal: AbortSignal): Promise<void> {
    const [fresh, isFull] = await this.#read({ after: this.#cursor }, signal);
    const skipped = isFull && this.loaded && seqOf(fresh.at(-1)) !== this.#cursor + 1;
    if (fresh.length > 0) this.rows = [...fresh, ...(skipped ? [{ type: "skipped" } as const] : []), ...this.rows];
    if (!this.loaded) this.hasOlder = isFull;
    this.isSample = skipped;
    if (this.rows.length > MOST_LIVE_ROWS) [this.rows, this.hasOlder] = [this.rows.slice(0, MOST_LIVE_ROWS), true];
    this.#cursor = Math.max(this.#cursor, settledSeq, seqOf(fresh.find(isNumbered)) ?? 0);
    this.loaded = true;
  }

  /** Drops what lies beyond the first skipped records, so that going back gives every record. */
  dropSample(): void {
    this.isSample = false;
    const index = this.rows.findIndex((row) => row.type === "skipped");
    if (index >= 0) [this.rows, this.hasOlder] = [this.rows.slice(0, index), true];
  }

  async takeOlder(signal: AbortSignal): Promise<void> {
    const [rows, isFull] = await this.#read({ before: seqOf(this.rows.findLast(isNumbered)) }, signal);
    [this.rows, this.hasOlder] = [[...this.rows, ...rows], isFull];
  }
}

/** Unless it is `paused`, it takes new records for as long as any can come. Then it reads back when `wantsOlder`. */
export function useFeed(session: Session, query: Query, paused: boolean, wantsOlder: boolean): [Feed, ApiError?] {
  const feed = useMemo(() => new Feed(session.id, query), [session.id, query.filter, query.from, query.to]);
  const [, redraw] = useState({});
  const [latest, to] = [parseTime(session.last_time), parseTime(query.to)];
  const mayGrow = session.state === "running" && (to === undefined || latest === undefined || latest <= to);
  const following = mayGrow && !paused;
  const error = useRepeated(
    async (signal) => {
      const [rows, wasSample] = [feed.loaded && feed.rows, feed.isSample];
      if (!feed.loaded || (!paused && !feed.hasNewest)) {
        await feed.takeNewer(session.last_seq, signal);
        feed.hasNewest = !mayGrow;
      } else if (wantsOlder && feed.hasOlder && feed.rows.length < MOST_ROWS) {
        feed.dropSample();
        await feed.takeOlder(signal);
      }
      if (!following) feed.dropSample();
      if (feed.rows !== rows || feed.isSample !== wasSample) redraw({});
      return following || feed.rows !== rows ? EVERY_MS : undefined;
    },
    [feed, following, paused, wantsOlder],
  );
  return [feed, error];
}
