// Times are nanoseconds since 1970, which only a bigint holds exactly.

export const [MICROSECOND, MILLISECOND, SECOND] = [1e3, 1e6, 1e9];

/** Undefined for text that is no RFC 3339 time, as an edited URL may hold. */
export function parseTime(text: string | null | undefined): bigint | undefined {
  const [, whole, fraction = "", zone] = /^(.{19})(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)$/.exec(text ?? "") ?? [];
  const milliseconds = Date.parse(`${whole}${zone}`);
  return Number.isNaN(milliseconds) ? undefined : BigInt(milliseconds) * 1_000_000n + BigInt(fraction.padEnd(9, "0"));
}

/** For times that the server wrote. */
export const timeOf = (text: string): bigint => parseTime(text) ?? 0n;

const dateOf = (time: bigint): Date => new Date(Number(time / 1_000_000n));
const fractionOf = (time: bigint): string => (time % 1_000_000_000n).toString().padStart(9, "0");

export const timeText = (time: bigint): string => `${dateOf(time).toISOString().slice(0, 20)}${fractionOf(time)}Z`;

export const later = (time: bigint, nanoseconds: number): bigint => time + BigInt(Math.round(nanoseconds));

/** The local time of day, with so many digits after the second. */
export function clockText(time: bigint, digits = 0): string {
  const clock = dateOf(time).toTimeString().slice(0, 8);
  return digits > 0 ? `${clock}.${fractionOf(time).slice(0, digits)}` : clock;
}

/** The same, with the date unless that is today's. */
export function momentText(text: string): string {
  const time = timeOf(text);
  const today = dateOf(time).toDateString() === new Date().toDateString();
  return today ? clockText(time) : `${dateOf(time).toLocaleDateString("sv")} ${clockText(time)}`;
}

/** The least of 1, 2, 5, 10, 20… that is no less than `least`. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
