// Line drawings on a grid of 24.
import type { VNode } from "preact";

const PATHS = {
  processes: "M4 5h16v6H4zM4 13h16v6H4zM8 8h.01M8 16h.01",
  events: "M9 6h11M9 12h11M9 18h11M4.5 6h.01M4.5 12h.01M4.5 18h.01",
  timeline: "M3 6h10M8 12h13M5 18h9",
  code: "M4 4h16v16H4zM4 9.5h16M4 14.5h16M10 4v5.5M15 9.5v5M8 14.5V20",
  profile: "M3 5h18v4.5H3zM3 9.5h12V14H3zM6 14h6v4.5H6z",
  pgo: "M5 20v-7M12 20V4M19 20V9",
  sessions: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 9.5a2.5 2.5 0 100 5 2.5 2.5 0 000-5z",
  api: "M9 4C6 4 8 11 4 12c4 1 2 8 5 8M15 4c3 0 1 7 5 8-4 1-2 8-5 8",
  terminal: "M5 7l5 5-5 5M13 17h6",
  light:
    "M12 8a4 4 0 100 8 4 4 0 000-8zM12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M17.5 17.5L19 19M5 19l1.5-1.5M17.5 6.5L19 5",
  dark: "M20 14A8.5 8.5 0 0110 4a8.5 8.5 0 1010 10z",
  close: "M6 6l12 12M18 6L6 18",
  pause: "M9 5v14M15 5v14",
  play: "M7 5l12 7-12 7z",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function IconButton({ name, label, onClick }: { name: IconName; label: string; onClick: () => void }): VNode {
  return (
    <button type="button" class="quiet square" title={label} aria-label={label} onClick={onClick}>
      <Icon name={name} />
    </button>
  );
}
