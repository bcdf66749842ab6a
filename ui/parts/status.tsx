import type { JSX } from "preact";
import type { Summary } from "../../protocol/replies/console.ts";
import { Icon, type IconName } from "./icon.tsx";

type Tone = "blue" | "green" | "red" | "amber" | "violet" | "grey";

/** Of runs, attempts, workers and spans alike. */
const STATUS_STYLES = {
  running: ["Running", "spinner", "blue"],
  started: ["Running", "spinner", "blue"],
  leased: ["Starting", "spinner", "blue"],
  queued: ["Queued", "ring", "grey"],
  pending: ["Queued", "ring", "grey"],
  no_worker: ["No worker", "warning", "amber"],
  orphaned: ["Worker lost", "warning", "amber"],
  retrying: ["Retrying", "retry", "amber"],
  sleeping: ["Sleeping", "moon", "grey"],
  waiting: ["Waiting", "hourglass", "grey"],
  asking: ["Needs you", "question", "violet"],
  paused: ["Paused", "paused", "amber"],
  cleaning_up: ["Cleaning up", "spinner", "amber"],
  succeeded: ["Succeeded", "done", "green"],
  failed: ["Failed", "failed", "red"],
  timed_out: ["Timed out", "clock", "red"],
  cancelled: ["Cancelled", "stopped", "grey"],
  skipped: ["Skipped", "skipped", "grey"],
  serving: ["Serving", "done", "green"],
  draining: ["Draining", "hourglass", "amber"],
  silent: ["Silent", "warning", "amber"],
  acted: ["Acted", "done", "green"],
  ignored: ["Ignored", "skipped", "grey"],
  ok: ["OK", "done", "green"],
  error: ["Error", "failed", "red"],
  rootless: ["Partial", "ring", "grey"],
  unset: ["No status", "ring", "grey"],
} satisfies Record<string, [word: string, icon: IconName, tone: Tone]>;

export type DisplayStatus = keyof typeof STATUS_STYLES;

export function statusOfRun({ status, present }: Summary): DisplayStatus {
  return present.activity === "ended" ? status : present.activity;
}

export const labelFor = (status: DisplayStatus): string => STATUS_STYLES[status][0];
export const iconFor = (status: DisplayStatus): IconName => STATUS_STYLES[status][1];
export const toneOf = (status: DisplayStatus): Tone => STATUS_STYLES[status][2];

/** Icon, word and colour together. A `brief` one keeps its word for screen readers and hover. */
export function Status({ of, brief }: { of: DisplayStatus; brief?: boolean }): JSX.Element {
  return (
    <span class={`status ${toneOf(of)}`} title={brief ? labelFor(of) : undefined}>
      <Icon name={iconFor(of)} />
      <span class={brief ? "unseen" : "word"}>{labelFor(of)}</span>
    </span>
  );
}
