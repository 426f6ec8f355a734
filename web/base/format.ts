// Numbers as people read them.
import { MICROSECOND, MILLISECOND, SECOND } from "./time";

const grouped = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Exact, also for the decimal strings that stand for integers past 2^53. */
export const countText = (count: number | string): string =>
  grouped.format(typeof count === "string" ? BigInt(count) : count);

export const compactText = (value: number): string => compact.format(value);

export const countOf = (count: number | string, noun: string): string =>
  `${countText(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;

export const shareText = (share: number): string => `${(100 * share).toFixed(1)}%`;

type Units = readonly (readonly [size: number, name: string])[];

function inUnits(value: number, units: Units): string {
  const [size, name] = units.findLast(([size]) => Math.abs(value) >= size) ?? units[0] ?? [1, ""];
  return `${rounded.format(value / size)} ${name}`;
}

const DURATIONS: Units = [
  [1, "ns"],
  [MICROSECOND, "µs"],
  [MILLISECOND, "ms"],
  [SECOND, "s"],
  [60 * SECOND, "min"],
  [3600 * SECOND, "h"],
];
const SIZES: Units = ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [1024 ** power, name]);

export const durationText = (nanoseconds: number): string => inUnits(nanoseconds, DURATIONS);
export const sizeText = (bytes: number | string): string => inUnits(Number(bytes), SIZES);
export const addressText = (address: bigint): string => `0x${address.toString(16)}`;

export const clamp = (value: number, least: number, most: number): number => Math.max(least, Math.min(value, most));
