// Rows of the two tables. All that comes from a process goes in as text, never as markup.
import type { Process, StreamRecord } from "./api";

const MAX_FIELD_CHARACTERS = 400;

function row(className: string, cells: (string | number)[]): HTMLTableRowElement {
  const element = document.createElement("tr");
  element.className = className;
  for (const cell of cells) element.insertCell().textContent = String(cell);
  return element;
}

export function processRow(process: Process): HTMLTableRowElement {
  const counts = [process.events, process.lost, process.code_ranges].map((count) => BigInt(count).toLocaleString());
  return row(process.state, [process.name, process.pid, process.state, process.runtime, ...counts]);
}

function notice(text: string): HTMLTableRowElement {
  return row("missing", ["", "", "", "", text]);
}

function describeFields(fields: Record<string, unknown>): string {
  const text = Object.entries(fields)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");
  return text.length > MAX_FIELD_CHARACTERS ? `${text.slice(0, MAX_FIELD_CHARACTERS)}…` : text;
}

export function recordRow(record: StreamRecord): HTMLTableRowElement {
  switch (record.type) {
    case "event":
      return row(record.level, [
        record.time.slice(11, 26),
        record.pid,
        record.level,
        `${record.provider ?? "?"}:${record.event ?? "?"}`,
        record.fields ? describeFields(record.fields) : (record.error ?? ""),
      ]);
    case "lost":
      return notice(`${record.count} events were lost in the process`);
    case "gap":
      return notice(`${record.count} records were skipped, because this page fell behind`);
    case "end":
      return notice(`The stream ended: ${record.reason}`);
  }
}
