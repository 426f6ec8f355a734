// What may come next in a filter.
import { LEVELS, type Provider } from "../api/processes";

export interface Completion {
  text: string;
  hint: string;
}

const BUILT_IN: Record<string, string> = {
  event: "the event's name",
  provider: "its provider",
  level: "its level",
  duration: "of a span, such as 10ms",
  activity: "32 hexadecimal digits",
  tid: "its thread",
  pid: "its process",
};
const MOST = 8;

export const literal = (value: unknown): string => JSON.stringify(value);

/** How a filter names a field; undefined if it cannot. */
export function fieldName(name: string): string | undefined {
  if (!/^[A-Za-z_]\w*$/.test(name)) return undefined;
  return Object.hasOwn(BUILT_IN, name) || ["process", "true", "false", "null"].includes(name) ? `fields.${name}` : name;
}

function namesIn(providers: Provider[]): Completion[] {
  const fields = providers.flatMap(({ events }) =>
    events.flatMap((event) =>
      event.fields.map(({ name, type }) => ({ text: fieldName(name) ?? "", hint: `${type} in ${event.name}` })),
    ),
  );
  return [...Object.entries(BUILT_IN).map(([text, hint]) => ({ text, hint })), ...fields];
}

function valuesOf(name: string, providers: Provider[]): Completion[] {
  if (name === "level") return LEVELS.map((level) => ({ text: literal(level), hint: "" }));
  if (name === "provider") return providers.map((provider) => ({ text: literal(provider.name), hint: "" }));
  if (name !== "event") return [];
  return providers.flatMap(({ name: hint, events }) => events.map((event) => ({ text: literal(event.name), hint })));
}

/** `before` is the text up to the caret. A choice replaces it from `start` on. */
export function complete(before: string, providers: Provider[]): { start: number; choices: Completion[] } {
  const value = /(?<![\w.])([\w.]+)\s*(?:[=!<>]=|[<>~])\s*("[^"]*|\w*)$/.exec(before);
  const typed = value ? value[2] : /(?:^|&&|\|\||[(!])\s*([\w.]*)$/.exec(before)?.[1];
  if (typed === undefined) return { start: before.length, choices: [] };
  const wanted = typed.replace('"', "").toLowerCase();
  const known = value ? valuesOf(value[1] as string, providers) : namesIn(providers);
  const fitting = known.filter(({ text }) => text && text !== typed && text.toLowerCase().includes(wanted));
  const choices = [...new Map(fitting.map((choice) => [choice.text, choice])).values()].slice(0, MOST);
  return { start: before.length - typed.length, choices };
}
