// The notices between a run's header and its steps: what needs a person, and how the run ended.

import type { JSX } from "preact";
import type { Overview } from "../../protocol/replies/console.ts";
import { ValueSection } from "../parts/facts.tsx";
import { Failures } from "./failures.tsx";
import { WaitForms } from "./wait_forms.tsx";

export function RunNotices({ overview }: { overview: Overview }): JSX.Element {
  return (
    <div class="attention">
      <WaitForms overview={overview} />
      <Failures overview={overview} />
      <ValueSection title="Result" value={overview.run.output} />
    </div>
  );
}
