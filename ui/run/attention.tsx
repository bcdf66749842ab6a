// What stands between a run's header and its steps: whatever needs a person, and how it ended.

import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { recall } from "../api/storage.ts";
import type { Overview } from "../api/types.ts";
import { AskCard } from "../inbox/ask_card.tsx";
import { ValueSection } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { href } from "../shell/router.ts";
import { MAX_SHOWN_CHARS } from "../text/code.tsx";
import { plain } from "../text/plain.ts";
import { SignalForm } from "./signal_form.tsx";

const MAX_SHOWN = 3;

export function Attention({ overview }: { overview: Overview }): JSX.Element {
  const { run, waits, agents = [] } = overview;
  const openIds = waits.filter((wait) => wait.prompt !== undefined).map((wait) => wait.event);
  // An ask that closes under a half-typed answer stays, to say so and to keep the text.
  const shownIds = useRef<string[]>([]);
  const keptIds = shownIds.current.filter((id) => recall(`draft.${id}`));
  shownIds.current = [...new Set([...keptIds, ...openIds.slice(0, MAX_SHOWN)])];
  const paused = run.status === "running" ? agents.filter(({ status }) => status === "paused") : [];
  return (
    <div class="attention">
      {shownIds.current.map((id) => (
        <div key={id} class="card">
          <AskCard runId={run.run_id} askId={id} />
        </div>
      ))}
      {openIds.length > MAX_SHOWN && (
        <a href={href(["inbox"])}>
          More of its asks are in the inbox
        </a>
      )}
      {waits.filter((wait) => wait.prompt === undefined).slice(0, MAX_SHOWN).map((wait) => (
        <SignalForm key={wait.step_key} runId={run.run_id} wait={wait} />
      ))}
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
      <p class="verbatim" tabIndex={0}>{plain(text.slice(0, MAX_SHOWN_CHARS))}</p>
    </div>
  );
}
