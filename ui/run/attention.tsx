// What stands between a run's header and its steps: whatever needs a person, and how it ended.

import type { JSX } from "preact";
import type { Overview } from "../api/types.ts";
import { ValueSection } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { withPageAdvice } from "../text/advice.ts";
import { MAX_SHOWN_CHARS } from "../text/code.tsx";
import { plain } from "../text/plain.ts";
import { WaitForms } from "./wait_forms.tsx";

const MAX_SHOWN = 3;

export function Attention({ overview }: { overview: Overview }): JSX.Element {
  const { run, agents = [] } = overview;
  const paused = run.status === "running" ? agents.filter(({ status }) => status === "paused") : [];
  return (
    <div class="attention">
      <WaitForms overview={overview} />
      {paused.slice(0, MAX_SHOWN).map(({ id, state, error }) => (
        <Fault key={id} tone="amber" text={`${id} is paused at ${state}: ${error}`} />
      ))}
      {run.error && run.status !== "cancelled" && <Fault tone="red" text={run.error} />}
      <ValueSection title="Result" value={run.output} />
    </div>
  );
}

function Fault({ tone, text }: { tone: "red" | "amber"; text: string }): JSX.Element {
  return (
    <div class={`notice fault ${tone}`}>
      <Icon name="warning" />
      <p class="verbatim" tabIndex={0}>{withPageAdvice(plain(text.slice(0, MAX_SHOWN_CHARS)))}</p>
    </div>
  );
}
