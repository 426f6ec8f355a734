// A JSON Schema of the API's document, as a tree of fields.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  oneOf?: Schema[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
}

export type Schemas = Record<string, Schema>;

const nameOf = (schema: Schema): string | undefined => schema.$ref?.split("/").at(-1);
const follow = (schema: Schema, all: Schemas): Schema => ({ ...all[nameOf(schema) ?? ""], ...schema, $ref: undefined });
const choicesOf = (schema: Schema): Schema[] | undefined => schema.oneOf ?? schema.anyOf;

export function typeText(schema: Schema, all: Schemas): string {
  const { enum: values, items, type = "any" } = follow(schema, all);
  if (values) return values.map(String).join(" | ");
  if (items) return `list of ${typeText(items, all)}`;
  const choices = choicesOf(schema)?.map((choice) => typeText(choice, all));
  return nameOf(schema) ?? (choices ?? [type].flat()).join(" | ");
}

/** What unfolds below a schema: an object's fields, those of a list's items, or the shapes that it may have. */
function partsOf(schema: Schema, all: Schemas): [name: string, schema: Schema][] {
  const whole = follow(schema, all);
  if (whole.items) return partsOf(whole.items, all);
  const shapes = choicesOf(whole)?.filter((choice) => partsOf(choice, all).length > 0) ?? [];
  if (shapes.length > 1) return shapes.map((shape, index) => [index === 0 ? "either" : "or", shape]);
  return shapes[0] ? partsOf(shapes[0], all) : Object.entries(whole.properties ?? {});
}

/** Descriptions mark code with backticks, and use no other markup. */
export function Prose({ text = "" }: { text?: string }): VNode {
  return <>{text.split("`").map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}</>;
}

/** Its content is made only once it is opened, since schemas may contain themselves. */
export function Fold({ summary, children }: { summary: ComponentChildren; children: () => ComponentChildren }): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && children()}
    </details>
  );
}

export function Field({ name, schema, all }: { name: string; schema: Schema; all: Schemas }): VNode {
  const line = (
    <>
      <strong class="mono">{name}</strong> <span class="type">{typeText(schema, all)}</span>{" "}
      <Prose text={schema.description} />
    </>
  );
  const hasParts = partsOf(schema, all).length > 0;
  return <li>{hasParts ? <Fold summary={line}>{() => <Fields schema={schema} all={all} />}</Fold> : line}</li>;
}

export function Fields({ schema, all }: { schema: Schema; all: Schemas }): VNode {
  return (
    <ul class="schema">
      {partsOf(schema, all).map(([name, part], index) => (
        <Field key={index} name={name} schema={part} all={all} />
      ))}
    </ul>
  );
}
