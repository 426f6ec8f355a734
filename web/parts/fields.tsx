// Labelled controls, and a list of labelled facts.
import type { ComponentChildren, VNode } from "preact";

export type Choices = readonly (string | readonly [value: string, label: string])[];

interface FieldProps<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

export function Select({ label, value, onChange, choices }: FieldProps<string> & { choices: Choices }): VNode {
  const pairs = choices.map((choice) => (typeof choice === "string" ? ([choice, choice] as const) : choice));
  // A URL may name what is gone, and the control must not then show something else.
  if (value && !pairs.some(([known]) => known === value)) pairs.push([value, value]);
  return (
    <label class="field">
      <span>{label}</span>
      <select value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {pairs.map(([choice, text]) => (
          <option key={choice} value={choice}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function TextField({ label, value, onChange, hint }: FieldProps<string> & { hint?: string }): VNode {
  return (
    <label class="field">
      <span>{label}</span>
      <input value={value} placeholder={hint} onInput={(event) => onChange(event.currentTarget.value)} />
    </label>
  );
}

export function Search({ label, value, onChange }: FieldProps<string>): VNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}

export function Checkbox({ label, value, onChange }: FieldProps<boolean>): VNode {
  return (
    <label class="check">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

export type Fact = readonly [name: string, value: ComponentChildren];

/** A fact with no value is left out. */
export function Facts({ facts, across }: { facts: readonly Fact[]; across?: boolean }): VNode {
  const known = facts.filter(([, value]) => value !== undefined && value !== null && value !== false && value !== "");
  return (
    <dl class={across ? "facts across" : "facts"}>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A share of 1 as a bar, beside the text that says it. */
export function Bar({ share, children }: { share: number; children: ComponentChildren }): VNode {
  return (
    <span class="bar">
      <span class="track">
        <span style={{ width: `${Math.min(share, 1) * 100}%` }} />
      </span>
      <span>{children}</span>
    </span>
  );
}

/** `swatches` pairs a label with the name of a colour. */
export function Legend({ swatches }: { swatches: Iterable<readonly [label: string, colour: string]> }): VNode {
  return (
    <ul class="legend" aria-label="Legend">
      {[...swatches].map(([label, name]) => (
        <li key={label}>
          <span class={`swatch ${name}`} style={{ backgroundColor: `var(--${name})` }} />
          {label}
        </li>
      ))}
    </ul>
  );
}
