// A field for a filter, with completion from the schemas, and the server's objection beside it.
import type { VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ApiError } from "../api/client";
import type { Provider } from "../api/processes";
import { complete } from "./completion";

interface Props {
  value: string;
  providers: Provider[];
  /** Called on Enter, on leaving the field, and when it is emptied. */
  onChange: (value: string) => void;
  /** The server's objection to `value`. */
  error?: ApiError;
}

function Objection({ id, error, text }: { id: string; error: ApiError; text: string }): VNode {
  const at = (error.column ?? 0) - 1;
  const characters = [...text, " "];
  return (
    <p id={id} class="failure" role="alert">
      {at >= 0 && (
        <code class="pointer">
          {characters.slice(0, at).join("")}
          <mark>{characters[at]}</mark>
          {characters.slice(at + 1).join("")}
        </code>
      )}
      {error.message}
    </p>
  );
}

export function FilterInput({ value, providers, onChange, error }: Props): VNode {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState(value);
  const [caret, setCaret] = useState<number>();
  const [active, setActive] = useState(-1);
  useLayoutEffect(() => setDraft(value), [value]);
  const { start, choices } =
    caret === undefined ? { start: 0, choices: [] } : complete(draft.slice(0, caret), providers);

  function edit(field: HTMLInputElement): void {
    setDraft(field.value);
    setCaret(field.selectionStart ?? undefined);
    setActive(-1);
    if (field.value === "") onChange("");
  }

  function accept(text: string): void {
    input.current?.setRangeText(`${text} `, start, caret ?? start, "end");
    if (input.current) edit(input.current);
  }

  function commit(): void {
    setCaret(undefined);
    onChange(draft.trim());
  }

  function onKeyDown(event: KeyboardEvent): void {
    const chosen = choices[active];
    if (event.key === "ArrowDown" && caret === undefined) setCaret(input.current?.selectionStart ?? 0);
    else if (event.key === "ArrowDown") setActive((active + 1) % choices.length);
    else if (event.key === "ArrowUp") setActive((Math.max(active, 0) + choices.length - 1) % choices.length);
    else if (event.key === "Escape") setCaret(undefined);
    else if (chosen && (event.key === "Enter" || event.key === "Tab")) accept(chosen.text);
    else if (event.key === "Enter") commit();
    else return;
    event.preventDefault();
  }

  return (
    <div class="filter">
      <input
        ref={input}
        role="combobox"
        aria-label="Filter"
        placeholder='Filter, such as duration > 10ms && event == "checkout"'
        spellcheck={false}
        autocomplete="off"
        aria-autocomplete="list"
        aria-expanded={choices.length > 0}
        aria-controls={choices.length > 0 ? id : undefined}
        aria-activedescendant={choices[active] && `${id}-${active}`}
        aria-invalid={error !== undefined}
        aria-describedby={error && `${id}-error`}
        value={draft}
        onInput={(event) => edit(event.currentTarget)}
        onClick={(event) => setCaret(event.currentTarget.selectionStart ?? undefined)}
        onBlur={commit}
        onKeyDown={onKeyDown}
      />
      {choices.length > 0 && (
        <div id={id} class="completions" role="listbox" aria-label="Completions">
          {choices.map(({ text, hint }, index) => (
            <div
              key={text}
              id={`${id}-${index}`}
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              onMouseDown={(event) => {
                // The field keeps the focus.
                event.preventDefault();
                accept(text);
              }}
            >
              <code>{text}</code>
              <span class="muted">{hint}</span>
            </div>
          ))}
        </div>
      )}
      {error && <Objection id={`${id}-error`} error={error} text={value} />}
    </div>
  );
}
