import type { JSX } from "preact";
import type { Overview } from "../../protocol/replies/console.ts";
import { Facts, Section, ValueSection } from "../parts/facts.tsx";
import { ExactTime, When } from "../parts/time.tsx";
import { RunTable } from "../runs/run_table.tsx";
import { Code } from "../text/code.tsx";
import { plain } from "../text/plain.ts";

export function Details(
  { overview: { run, timers, waits, children } }: { overview: Overview },
): JSX.Element {
  return (
    <div class="details stack loose">
      <Facts
        of={{
          Id: <span class="mono">{run.run_id}</span>,
          Workflow: plain(run.definition_id) +
            (run.form === "step" ? `, version ${run.definition_version}` : ""),
          Project: plain(run.project),
          Started: <ExactTime at={run.created_at} />,
          Ended: run.ended_at && <ExactTime at={run.ended_at} />,
        }}
      />
      {timers.length + waits.length > 0 && (
        <Section title="Open waits and timers">
          {waits.map((wait) => (
            <p key={wait.step_key}>
              <code>{plain(wait.step_key)}</code> waits for {wait.prompt === undefined
                ? plain(`"${wait.event}"${wait.key && ` with the key "${wait.key}"`}`)
                : "an answer"}
            </p>
          ))}
          {timers.map(({ kind, step_key: stepKey, due_at: dueAt }) => (
            <p key={`${stepKey} ${kind}`}>
              <code>{plain(stepKey ?? "run")}</code> {kind.replaceAll("_", " ")} <When at={dueAt} />
            </p>
          ))}
        </Section>
      )}
      {run.present.command && (
        <Section title="To move it on from a terminal">
          <Code text={run.present.command} />
        </Section>
      )}
      <ValueSection title="Input" value={run.input} />
      {Object.keys(run.state).length > 0 && <ValueSection title="State" value={run.state} />}
      <ValueSection title="Correlation" value={run.correlation} />
      {children.length > 0 && (
        <Section title="Runs that it started">
          <div class="card flush">
            <RunTable runs={children} />
          </div>
        </Section>
      )}
    </div>
  );
}
