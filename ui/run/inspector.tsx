import type { ComponentChildren, JSX } from "preact";
import { useRunChange } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import type { Overview } from "../api/types.ts";
import { Facts } from "../parts/facts.tsx";
import { Inspection } from "../parts/split.tsx";
import { Loaded } from "../parts/states.tsx";
import { type Standing, standingOf } from "../parts/status.tsx";
import { Elapsed, ExactTime, When } from "../parts/time.tsx";
import { href } from "../shell/router.ts";
import { money } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { AttemptInspector } from "./attempt_inspector.tsx";
import { LATEST, readAttempts } from "./attempt_window.ts";
import { Present } from "./present.tsx";
import type { Subject } from "./step_tree.ts";
import { Transcript } from "./transcript.tsx";

interface InspectorProps {
  overview: Overview;
  stepKey: string;
  /** Unset for a step that is outside the part of the timeline that is loaded. */
  subject?: Subject;
}

export function Inspector({ overview, stepKey, subject }: InspectorProps): JSX.Element {
  const { run } = overview;
  const panel = (standing: Standing, content: ComponentChildren) => (
    <Inspection title={stepKey.split("#")[0]!} standing={standing}>{content}</Inspection>
  );
  switch (subject?.kind) {
    case undefined:
      return <DistantStep overview={overview} stepKey={stepKey} />;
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
      return panel(
        standingOf(child),
        <>
          <p>
            <Present run={child} />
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
      const { standing, note, fromMs, toMs, costUsd = 0 } = subject.branch;
      return panel(
        standing,
        <>
          <Facts
            of={{
              Holds: note,
              Duration: <Elapsed from={fromMs} to={toMs} />,
              Cost: costUsd > 0 && money(costUsd),
            }}
          />
          {run.form === "state" && <Transcript run={run} agentId={stepKey} />}
        </>,
      );
    }
  }
}

function DistantStep({ overview: { run }, stepKey }: InspectorProps): JSX.Element {
  const found = useResource(async () => {
    const [prefix, number] = stepKey.split("#");
    const { attempts } = await readAttempts(run.run_id, { prefix, before: LATEST });
    const ofStep = attempts.filter((one) => one.step_key === prefix);
    return ofStep.find((one) => `${one.attempt}` === number) ?? ofStep.at(-1) ?? null;
  }, [stepKey]);
  useRunChange(run.run_id, found.refresh);
  return (
    <Loaded from={found}>
      {(attempt) =>
        attempt ? <AttemptInspector run={run} attempt={attempt} /> : (
          <Inspection title={stepKey}>
            <p class="muted">This step has left no attempt.</p>
          </Inspection>
        )}
    </Loaded>
  );
}
