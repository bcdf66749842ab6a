// What stands between a run's header and its steps: whatever needs a person, and how it ended.

import type { JSX } from "preact";
import type { Overview } from "../../protocol/replies/console.ts";
import { ValueSection } from "../parts/facts.tsx";
import { Faults } from "./faults.tsx";
import { WaitForms } from "./wait_forms.tsx";

export function Attention({ overview }: { overview: Overview }): JSX.Element {
  return (
    <div class="attention">
      <WaitForms overview={overview} />
      <Faults overview={overview} />
      <ValueSection title="Result" value={overview.run.output} />
    </div>
  );
}
