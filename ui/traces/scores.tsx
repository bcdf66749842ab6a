import type { JSX } from "preact";
import type { Score } from "../../protocol/replies/traces.ts";
import { Section } from "../parts/facts.tsx";
import { plain } from "../text/plain.ts";

const rounded = (value: number): number => Number(value.toFixed(2));

export function ScoreTags({ summary = {} }: { summary?: Record<string, number> }): JSX.Element {
  return (
    <>
      {Object.entries(summary).map(([scorer, mean]) => (
        <span key={scorer} class="tag">
          {plain(scorer)} <b>{rounded(mean)}</b>
        </span>
      ))}
    </>
  );
}

export function Scores({ scores }: { scores: Score[] }): JSX.Element | null {
  if (scores.length === 0) return null;
  return (
    <Section title="Scores">
      {scores.map(({ score_id: id, scorer_id: scorer, value, min, max, label, reason }) => (
        <div key={id}>
          <div class="row">
            <span class="clip">{plain(scorer)}</span>
            {label && <span class="tag">{plain(label)}</span>}
            <progress
              class="push meter"
              aria-label={plain(scorer)}
              value={value - min}
              max={max - min}
            />
            <b class="number">{rounded(value)}</b>
          </div>
          {reason && <p class="hint">{plain(reason)}</p>}
        </div>
      ))}
    </Section>
  );
}
