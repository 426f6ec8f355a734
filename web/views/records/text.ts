// An event in a few words.
import type { EventRecord } from "../../api/sessions";

const LONGEST_VALUE = 200;

export const eventName = (record: EventRecord): string => record.event ?? "(no schema)";

export const valueText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

export function fieldsText({ fields, error }: EventRecord, longest = LONGEST_VALUE): string {
  const shortened = (text: string): string => (text.length > longest ? `${text.slice(0, longest)}…` : text);
  const pairs = Object.entries(fields ?? {}).map(([name, value]) => `${name}=${shortened(valueText(value))}`);
  return error ?? pairs.join("  ");
}
