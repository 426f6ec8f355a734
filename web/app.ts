// A live page of processes and their latest events.
import { listProcesses, openEventStream, type StreamRecord, signIn } from "./api";
import { processRow, recordRow } from "./views";

const MAX_ROWS = 200;
const REFRESH_MS = 1000;
const DRAW_MS = 100;

function find<T extends HTMLElement>(selector: string): T {
  const element = document.querySelector<T>(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return element;
}

const status = find("#status");
const form = find<HTMLFormElement>("#sign-in");
const level = find<HTMLSelectElement>("#level");
const paused = find<HTMLInputElement>("#paused");
const eventRows = find("#events tbody");

let socket: WebSocket | null = null;

// Only the lines that will be shown are ever parsed, so the page keeps up with any rate.
let unshown: string[] = [];

function draw(): void {
  for (const line of unshown) eventRows.prepend(recordRow(JSON.parse(line) as StreamRecord));
  while (eventRows.childElementCount > MAX_ROWS) eventRows.lastElementChild?.remove();
  unshown = [];
}

function receive(message: MessageEvent<string>): void {
  if (unshown.length === 0) setTimeout(draw, DRAW_MS);
  unshown = unshown.concat(message.data.trimEnd().split("\n").slice(-MAX_ROWS)).slice(-MAX_ROWS);
}

// Closing the stream ends its session, so a paused or hidden page costs the processes nothing.
function closeStream(): void {
  socket?.removeEventListener("message", receive);
  socket?.close();
  socket = null;
}

function updateStream(): void {
  if (paused.checked || document.hidden) {
    closeStream();
    status.textContent = "Paused";
  } else if (!socket || socket.readyState === WebSocket.CLOSED) {
    socket = openEventStream(level.value);
    socket.addEventListener("message", receive);
    socket.addEventListener("open", () => {
      status.textContent = "Live";
    });
    status.textContent = "Connecting…";
  }
}

async function refresh(): Promise<void> {
  try {
    const processes = await listProcesses();
    form.hidden = processes !== null;
    find("#live").hidden = processes === null;
    if (processes === null) {
      status.textContent = "Not signed in";
      return;
    }
    find("#processes tbody").replaceChildren(...processes.map(processRow));
    find("#no-processes").hidden = processes.length > 0;
    updateStream();
  } catch {
    status.textContent = "The server does not answer; trying again";
  }
}

async function submitToken(token: string): Promise<void> {
  const accepted = await signIn(token).catch(() => false);
  find("#sign-in-error").textContent = accepted ? "" : "That token was not accepted.";
  await refresh();
}

async function keepRefreshing(): Promise<void> {
  if (form.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  void submitToken(find<HTMLInputElement>("#token").value.trim());
});
level.addEventListener("change", () => {
  closeStream();
  updateStream();
});
paused.addEventListener("change", updateStream);

// The link's token stands after the #, so it reaches no log, and it leaves the address bar at once.
const linkToken = new URLSearchParams(location.hash.slice(1)).get("token");
if (linkToken !== null) {
  history.replaceState(null, "", location.pathname);
  await submitToken(linkToken);
}
await keepRefreshing();
