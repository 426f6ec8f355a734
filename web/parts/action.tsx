// Buttons that call the API. Each has a twin that copies the same call as a curl command.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type ApiError, asApiError, type Call, request, urlOf } from "../api/client";
import { curlCommand } from "../api/curl";
import { announceChange } from "../api/polling";
import { Store, useStore } from "../base/store";
import { Icon, IconButton } from "./icon";
import { Failure } from "./states";

const COPIED_SHOWN_MS = 6000;

const shownCommand = new Store<{ text: string; copied: boolean } | null>(null);

async function copy(text: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    shownCommand.set({ text, copied: true });
  } catch {
    // There is no clipboard on plain HTTP beyond loopback.
    shownCommand.set({ text, copied: false });
  }
}

export function CommandToast(): VNode {
  const command = useStore(shownCommand);
  useEffect(() => {
    const timer = command?.copied ? setTimeout(() => shownCommand.set(null), COPIED_SHOWN_MS) : undefined;
    return () => clearTimeout(timer);
  }, [command]);
  return (
    <div role="status">
      {command && (
        <div class="toast">
          <strong>{command.copied ? "Copied" : "Copy this command"}</strong>
          <code>{command.text}</code>
          <IconButton name="close" label="Dismiss" onClick={() => shownCommand.set(null)} />
        </div>
      )}
    </div>
  );
}

export function CopyCurl({ call, of, download }: { call: Call; of: string; download?: boolean }): VNode {
  const onClick = (): void => void copy(curlCommand(call, { download }));
  return <IconButton name="terminal" label={`Copy as curl: ${of}`} onClick={onClick} />;
}

export interface Sender {
  send: (call: Call) => Promise<void>;
  busy: boolean;
  error?: ApiError;
}

export function useSender<T>(onDone?: (reply: T) => void): Sender {
  const [state, setState] = useState<{ busy: boolean; error?: ApiError }>({ busy: false });
  async function send(call: Call): Promise<void> {
    if (state.busy) return;
    setState({ busy: true });
    try {
      const reply = await request<T>(call);
      setState({ busy: false });
      announceChange();
      onDone?.(reply);
    } catch (error) {
      setState({ busy: false, error: asApiError(error) });
    }
  }
  return { send, ...state };
}

interface ActionProps<T> {
  label: string;
  call: Call;
  primary?: boolean;
  /** The label for a second click, where the action cannot be undone. */
  confirm?: string;
  onDone?: (reply: T) => void;
}

export function Action<T>({ label, call, primary, confirm, onDone }: ActionProps<T>): VNode {
  const { send, busy, error } = useSender(onDone);
  const [armed, setArmed] = useState(false);
  function onClick(): void {
    setArmed(confirm !== undefined && !armed);
    if (confirm === undefined || armed) void send(call);
  }
  const look = armed ? "danger" : primary ? "primary" : "";
  return (
    <>
      <span class="twin">
        <button type="button" class={look} aria-busy={busy} onClick={onClick} onBlur={() => setArmed(false)}>
          {armed ? confirm : label}
        </button>
        <CopyCurl call={call} of={label} />
      </span>
      <Failure error={error} />
    </>
  );
}

/** The button of a form, which sends `call` through `sender` when it is submitted. */
export function Submit({ label, call, sender }: { label: string; call: Call; sender: Sender }): VNode {
  return (
    <span class="twin">
      <button type="submit" class="primary" aria-busy={sender.busy}>
        {label}
      </button>
      <CopyCurl call={call} of={label} />
    </span>
  );
}

export function Form(props: { name: string; class: string; onSubmit: () => void; children: ComponentChildren }): VNode {
  function onSubmit(event: Event): void {
    event.preventDefault();
    props.onSubmit();
  }
  return (
    <form class={props.class} aria-label={props.name} onSubmit={onSubmit}>
      {props.children}
    </form>
  );
}

/** Gives one route's reply as a file, in a format of the user's choice. */
export function Download({ call, formats }: { call: Call; formats: Record<string, string> }): VNode {
  const [format, setFormat] = useState(Object.keys(formats)[0]);
  const chosen = { ...call, query: { ...call.query, format } };
  return (
    <span class="twin">
      <a class="button" href={urlOf(chosen)} download>
        <Icon name="download" /> Download
      </a>
      <select aria-label="Format" value={format} onChange={(event) => setFormat(event.currentTarget.value)}>
        {Object.entries(formats).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
      <CopyCurl call={chosen} of="Download" download />
    </span>
  );
}
