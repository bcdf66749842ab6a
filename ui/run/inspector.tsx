import type { ComponentChildren, JSX } from "preact";
import type { Overview } from "../../protocol/replies/console.ts";
import { Facts } from "../parts/facts.tsx";
import { InspectorPanel } from "../parts/split.tsx";
import { Loaded } from "../parts/states.tsx";
import { type DisplayStatus, statusOfRun } from "../parts/status.tsx";
import { Elapsed, ExactTime, When } from "../parts/time.tsx";
import { href } from "../shell/router.ts";
import { money } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { AttemptInspector, type OwningRun } from "./attempt_inspector.tsx";
import { LATEST, readAttempts } from "./attempt_window.ts";
import { Activity } from "./activity.tsx";
import { useRunResource } from "./run_resource.ts";
import type { Subject } from "./step_tree.ts";
import { Transcript } from "./transcript.tsx";

interface InspectorProps {
  overview: Overview;
  stepKey: string;
  /** Unset for a step that is outside the part of the timeline that is loaded. */
  subject?: Subject;
}

export function Inspector({ overview, stepKey, subject }: InspectorProps): JSX.Element {
  const { run, failed_steps: failedSteps } = overview;
  const panel = (status: DisplayStatus, content: ComponentChildren) => (
    <InspectorPanel title={stepKey.split("#")[0]!} status={status}>{content}</InspectorPanel>
  );
  switch (subject?.kind) {
    case undefined:
      return <UnloadedStep run={run} stepKey={stepKey} />;
    case "attempt":
      return <AttemptInspector run={run} attempt={subject.attempt} />;
    case "sleep": {
      const { wakesAt, isOver } = subject;
      const facts = {
        [isOver ? "Woke" : "Wakes"]: <When at={wakesAt} />,
        At: <ExactTime at={wakesAt} />,
      };
      return panel(isOver ? "succeeded" : "sleeping", <Facts of={facts} />);
    }
    case "wait": {
      const { event, key, prompt, created_at: since, expires_at: deadline } = subject.wait;
      return panel(
        prompt === undefined ? "waiting" : "asking",
        <Facts
          of={{
            Event: prompt === undefined && <code>{plain(event)}</code>,
            Key: key && <code>{plain(key)}</code>,
            Ask: prompt !== undefined && (
              <a href={href(["inbox", run.run_id, event])}>Open in the inbox</a>
            ),
            Since: <ExactTime at={since} />,
            Deadline: deadline ? <ExactTime at={deadline} /> : "None",
          }}
        />,
      );
    }
    case "child": {
      const child = subject.run;
      const cause = failedSteps[1]?.run_id === child.run_id && failedSteps.at(-1);
      if (cause) {
        return (
          <UnloadedStep run={cause} stepKey={cause.step_key}>
            <p>
              In the child run{" "}
              <a href={href(["runs", cause.run_id], { step: cause.step_key })}>
                {plain(cause.definition_id)}
              </a>
            </p>
          </UnloadedStep>
        );
      }
      return panel(
        statusOfRun(child),
        <>
          <p>
            <Activity run={child} />
          </p>
          <Facts
            of={{
              Run: <a href={href(["runs", child.run_id])}>{plain(child.definition_id)}</a>,
              Duration: <Elapsed from={child.created_at} to={child.ended_at} />,
              Cost: money(child.cost_usd),
            }}
          />
        </>,
      );
    }
    case "group": {
      const { status, note, fromMs, toMs, costUsd = 0 } = subject.branch;
      return panel(
        status,
        <>
          <Facts
            of={{
              Holds: note,
              Duration: <Elapsed from={fromMs} to={toMs} />,
              Cost: costUsd > 0 && money(costUsd),
            }}
          />
          {overview.agents && <Transcript runId={run.run_id} agentId={stepKey} />}
        </>,
      );
    }
  }
}

function UnloadedStep(
  { run, stepKey, children }: { run: OwningRun; stepKey: string; children?: ComponentChildren },
): JSX.Element {
  const found = useRunResource(run.run_id, async () => {
    const [step, number] = stepKey.split("#");
    const { attempts } = await readAttempts(run.run_id, { step, before: LATEST });
    return attempts.find((one) => `${one.attempt}` === number) ?? attempts.at(-1) ?? null;
  }, [stepKey]);
  return (
    <Loaded from={found}>
      {(attempt) =>
        attempt
          ? <AttemptInspector run={run} attempt={attempt}>{children}</AttemptInspector>
          : (
            <InspectorPanel title={stepKey}>
              {children}
              <p class="muted">This step has left no attempt.</p>
            </InspectorPanel>
          )}
    </Loaded>
  );
}
