// The results of the group `write` as an SVG: a bar for each median, and a whisker for its range.
import { figure, median } from "./tools.js";

const [WIDTH, LABELS, BARS, LINE] = [720, 215, 425, 26];

const PANELS = {
  "event of two u64": "An event of two 64-bit fields",
  "event of a 32-byte string": "An event with a 32-byte string",
};

/** It paints its own ground, so it can be read on a page whose theme is not the system's. */
const STYLE = `
  svg { font: 14px system-ui, sans-serif; --ground: #fff; --ink: #1c2330; --faint: #586274; --ours: #1767d2; --peer: #a9b2c1; }
  @media (prefers-color-scheme: dark) {
    svg { --ground: #11151c; --ink: #e6eaf1; --faint: #9aa5b6; --ours: #5ea2ff; --peer: #566174; }
  }
  .ground { fill: var(--ground, #fff); }
  text { fill: var(--ink, #1c2330); }
  .note { fill: var(--faint, #586274); font-size: 12px; }
  .ours { fill: var(--ours, #1767d2); }
  .peer { fill: var(--peer, #a9b2c1); }
  .floor { fill: none; stroke: var(--faint, #586274); stroke-dasharray: 3 2; }
  path { stroke: var(--ink, #1c2330); }
`;

const escaped = (text) => text.replace(/[<&]/g, (character) => `&#${character.charCodeAt(0)};`);

/** [name, samples], cheapest first. */
function seriesOf(rows, measure) {
  const series = Object.assign({}, ...rows.filter((row) => row.measure === measure).map((row) => row.data));
  return Object.entries(series).sort(([, a], [, b]) => median(a) - median(b));
}

function drawBar([name, samples], top, scale) {
  const [middle, least, most] = [median(samples), Math.min(...samples), Math.max(...samples)].map(
    (ns) => Math.round(10 * ns * scale) / 10,
  );
  const kind = name === "floor" ? "floor" : name.startsWith("Ringside") ? "ours" : "peer";
  const weight = kind === "ours" ? ' font-weight="600"' : "";
  return `<g transform="translate(${LABELS} ${top})"${weight}>
  <text x="-10" y="14" text-anchor="end">${name === "floor" ? "The floor" : name}</text>
  <rect class="${kind}" width="${middle}" height="18"/>
  <path d="M${least} 9H${most}M${least} 6v6M${most} 6v6"/>
  <text x="${(most + 8).toFixed(1)}" y="14">${figure(median(samples))} ns</text>
</g>`;
}

export function drawChart({ machine, rows }) {
  const panels = Object.entries(PANELS).map(([measure, title]) => ({ title, series: seriesOf(rows, measure) }));
  const scale = BARS / Math.max(...panels.flatMap(({ series }) => series.flatMap(([, samples]) => samples)));
  const parts = [];
  let top = 16;
  for (const { title, series } of panels) {
    parts.push(`<text x="16" y="${top + 14}" font-size="15" font-weight="600">${title}</text>`);
    parts.push(...series.map((entry, index) => drawBar(entry, top + LINE * (index + 1), scale)));
    top += LINE * (series.length + 1) + 12;
  }
  const notes = [
    `The writing thread's CPU time, with nothing lost; less is better. Median and range of ${panels[0].series[0][1].length} rounds.`,
    `The floor reads the processor's counter and stores 32 bytes. ${escaped(machine)}.`,
  ];
  parts.push(...notes.map((note, index) => `<text class="note" x="16" y="${top + 8 + 17 * index}">${note}</text>`));
  const height = top + 42;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">
<title>What one event costs its writer, in Ringside and in other tracers</title>
<style>${STYLE}</style>
<rect class="ground" width="${WIDTH}" height="${height}" rx="8"/>
${parts.join("\n")}
</svg>
`;
}
