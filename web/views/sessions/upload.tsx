// Opening a recording: dropped anywhere on the page, or chosen with a button.
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { asApiError, type Call, request } from "../../api/client";
import type { Session } from "../../api/sessions";
import { sizeText } from "../../base/format";
import { link } from "../../base/place";
import { Store, useStore } from "../../base/store";
import { CopyCurl } from "../../parts/action";
import { Loading } from "../../parts/states";

const upload = new Store<{ file: File; problem?: string } | undefined>(undefined);

const uploadCall = (file: File): Call => ({ method: "POST", path: "v1/recordings", body: file });

/** Its progress, or what is wrong with the file, shows beside the button. */
async function open(file: File): Promise<void> {
  upload.set({ file });
  location.assign(link("sessions"));
  try {
    const { id } = await request<Session>(uploadCall(file));
    upload.set(undefined);
    location.assign(link("events", { session: id }));
  } catch (error) {
    upload.set({ file, problem: asApiError(error).message });
  }
}

export function DropZone(): VNode | null {
  const [over, setOver] = useState(false);
  useEffect(() => {
    function onDrag(event: DragEvent): void {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover" || (event.type === "dragleave" && event.relatedTarget !== null));
      const [file] = event.type === "drop" ? event.dataTransfer.files : [];
      if (file) void open(file);
    }
    const controller = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) addEventListener(type, onDrag, controller);
    return () => controller.abort();
  }, []);
  return over ? <div class="drop-zone">Drop a recording to browse it</div> : null;
}

export function UploadButton(): VNode {
  const input = useRef<HTMLInputElement>(null);
  function onChange(field: HTMLInputElement): void {
    const file = field.files?.[0];
    field.value = "";
    if (file) void open(file);
  }
  return (
    <span class="twin">
      <button type="button" title="Or drop one anywhere on the page" onClick={() => input.current?.click()}>
        Open a recording…
      </button>
      <input ref={input} type="file" hidden onChange={(event) => onChange(event.currentTarget)} />
      <CopyCurl call={uploadCall(new File([], "FILE"))} of="Open a recording" />
    </span>
  );
}

export function UploadState(): VNode | null {
  const state = useStore(upload);
  if (!state) return null;
  return state.problem === undefined ? (
    <Loading>
      Uploading {state.file.name}, {sizeText(state.file.size)}…
    </Loading>
  ) : (
    <p class="failure" role="alert">
      {state.file.name}: {state.problem}
    </p>
  );
}
