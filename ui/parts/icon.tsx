import type { JSX } from "preact";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

/** Strokes on a grid of 16. */
const PATHS = {
  inbox: "M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.75h3l1-1.75H14",
  runs: "M4.5 2.75v10.5L13 8z",
  workflows: "M2 2h4.5v4.5H2zM9.5 9.5H14V14H9.5zM4.25 6.5v3.25a2 2 0 0 0 2 2H9.5",
  traces: "M2 3.5h7M5 8h7M8 12.5h6",
  webhooks: "M9 1.75L3 9h4.5L7 14.25L13 7H8.5z",
  workers: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75h.1M4.5 11.25h.1",
  limits: "M2.6 12.5a6.25 6.25 0 1 1 10.8 0M8 9.5l2.75-3.25",
  spend: "M3.5 13.5V9M8 13.5v-11M12.5 13.5V6",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.5 9h7l.5-9",
  settings:
    "M2 5h6M12 5h2M2 11h2M8 11h6M10 3a2 2 0 1 0 0 4a2 2 0 0 0 0-4M6 9a2 2 0 1 0 0 4a2 2 0 0 0 0-4",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  right: "M6 4l4 4l-4 4",
  left: "M10 4L6 8l4 4",
  up: "M8 13V3M4 7l4-4l4 4",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3 8.5l3.25 3.25L13 4.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  download: "M8 2v8M4.5 7L8 10.5L11.5 7M2.5 13.5h11",
  upload: "M8 10.5v-8M4.5 5.5L8 2l3.5 3.5M2.5 13.5h11",
  file: "M3.5 1.75H9l3.5 3.5v9h-9zM9 1.75v3.5h3.5",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  terminal: "M3 4.5L6.5 8L3 11.5M8.5 12H13",
  spark: "M8 2l1.6 4.4L14 8l-4.4 1.6L8 14l-1.6-4.4L2 8l4.4-1.6z",
  warning: "M8 2.25l6.25 11H1.75zM8 6.5v3M8 11.4v.1",
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  retry: "M13.5 8a5.5 5.5 0 1 1-1.8-4.07L13.5 5.5M13.5 2v3.5H10",
  moon: "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7",
  hourglass: "M4 2h8M4 14h8M5 2v2.5L11 11.5V14M11 2v2.5L5 11.5V14",
  question: "M2 3h12v8.5H8L5 14v-2.5H2zM5.5 7.25h.1M8 7.25h.1M10.5 7.25h.1",
  ring: RING,
  done: `${RING}M5.25 8.25l2 2l3.5-4`,
  failed: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  stopped: `${RING}M3.75 3.75l8.5 8.5`,
  skipped: `${RING}M5.5 8h5`,
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" width={16} height={16} aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
