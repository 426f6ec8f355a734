// Brings what tests/programs/record_json.h prints, and what the server streams, into one form that can be compared.
import { timeText } from "./server.js";

const LEVELS = [null, "critical", "error", "warning", "info", "verbose"];
const ROLES = [undefined, undefined, "counter", "gauge"];
const PHASES = [undefined, "begin", "end", "inside"];
const [BOOL, F32, F64, PTR, STR, BYTES] = [1, 10, 11, 12, 13, 14];

const unlessZero = (digits) => (/^0+$/.test(digits) ? undefined : digits);
const base64 = (digits) => Buffer.from(digits, "hex").toString("base64");

function shortestFloat(value) {
  const candidates = Array.from({ length: 9 }, (_, i) => Number(value.toPrecision(i + 1)));
  return candidates.find((candidate) => Math.fround(candidate) === value);
}

function fieldValue([type, text]) {
  if (text === null) return null;
  if (type === BOOL) return text === "1";
  if (type === F32) return shortestFloat(Number(text));
  if (type === F64) return Number(text);
  if (type === PTR) return `0x${BigInt(text).toString(16)}`;
  if (type === BYTES) return base64(text);
  // A string is printed with its NUL, which must be there.
  if (type === STR) return Buffer.from(text.match(/^(.*)00$/)[1], "hex").toString();
  return Number.isSafeInteger(Number(text)) ? Number(text) : text;
}

function asRecord({ provider, event, level, role, tid, time, phase, duration, span, parent, activity, ...rest }) {
  const fields = Object.entries(rest.fields).map(([name, value]) => [name, fieldValue(value)]);
  return {
    ...{ provider, event, level: LEVELS[level], role: ROLES[role], tid, time: timeText(time) },
    activity: unlessZero(activity),
    span: PHASES[phase] && {
      id: span,
      phase: PHASES[phase],
      ...(PHASES[phase] !== "inside" && { parent: unlessZero(parent) ?? null }),
      ...(PHASES[phase] === "end" && { duration_ns: duration }),
    },
    fields: rest.error ? null : Object.fromEntries(fields),
    raw: rest.raw && base64(rest.raw),
    error: rest.error,
  };
}

export const listened = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => asRecord(JSON.parse(line)));

/**
 * What a listener and a session must agree on, thread by thread. They read the clock apart, only a session's ends
 * repeat their fields, only a listener knows the name of an event with no schema, and a session samples counters.
 */
export function comparable(records) {
  return records
    .filter(({ type = "event", role }) => type === "event" && !role)
    .map(({ provider, event, level, tid, activity, span, fields, raw, error }) => ({
      ...(!error?.includes("schema") && { provider, event, level }),
      ...{ tid, activity, raw, error },
      span: span && { ...span, duration_ns: undefined },
      fields: span?.phase === "end" ? undefined : fields,
    }))
    .sort((a, b) => a.tid - b.tid);
}
