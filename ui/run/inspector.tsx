import type { ComponentChildren, JSX } from "preact";
import type {
  AttemptDetail,
  ListedAttempt,
  Overview,
  OverviewRun,
} from "../../protocol/replies/console.ts";
import type { StepCause } from "../../protocol/replies/runs.ts";
import { get, getBlob, path } from "../api/client.ts";
import { useRunChange } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { DownloadButton } from "../parts/buttons.tsx";
import { Facts, Section, ValueSection } from "../parts/facts.tsx";
import { InspectorPanel } from "../parts/split.tsx";
import { Loaded } from "../parts/states.tsx";
import { type DisplayStatus, Status, statusOfRun } from "../parts/status.tsx";
import { Elapsed, ExactTime, When } from "../parts/time.tsx";
import { href } from "../shell/router.ts";
import { withPageAdvice } from "../text/advice.ts";
import { MAX_SHOWN_CHARS } from "../text/code.tsx";
import { describeTokens, money } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { plain } from "../text/plain.ts";
import { Activity } from "./activity.tsx";
import { LATEST, mayChange, readAttempts } from "./attempt_window.ts";
import { Changes } from "./changes.tsx";
import { ForkButton } from "./forks.tsx";
import { GoOnButton } from "./go_on.tsx";
import { useRunResource } from "./run_resource.ts";
import { statusOfAttempt, stepKeyOf, type Subject } from "./step_tree.ts";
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
    <InspectorPanel title={stepKeyOf(stepKey)} status={status}>
      {subject?.kind !== "group" && <ForkButton runId={run.run_id} stepKey={stepKeyOf(stepKey)} />}
      {content}
    </InspectorPanel>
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

/** The run that an attempt is in, which may be a child of the one on the page. */
type OwningRun = Pick<OverviewRun, "run_id">;

function AttemptInspector(
  { run, attempt, children }: {
    run: OwningRun;
    attempt: ListedAttempt;
    children?: ComponentChildren;
  },
): JSX.Element {
  const route = path`/v1/api/runs/${run.run_id}/attempts/${attempt.id}`;
  const detail = useResource(() => get<AttemptDetail>(route), [route, attempt.status]);
  const whole = detail.data.value;
  // Whether the run is stopped at a failed attempt changes with the run.
  useRunChange(
    run.run_id,
    () => attempt.ended_at && (attempt.error || mayChange(attempt)) && detail.refresh(),
  );
  const { error, usage, kind, cost_usd: costUsd } = attempt;
  const startedAt = attempt.opened_at ?? attempt.leased_at ?? attempt.started_at;
  const status = statusOfAttempt(attempt);
  const isFailure = error && status !== "cancelled";
  const isCleanup = attempt.agent_id?.startsWith("finally");
  return (
    <InspectorPanel title={attempt.step_key} status={status}>
      {children}
      {!isCleanup && (
        <ForkButton
          runId={run.run_id}
          stepKey={attempt.step_key}
          takesInput={kind !== "wait"}
          hasConversation={attempt.agent_id !== undefined}
        />
      )}
      {whole?.ways_on && (
        <GoOnButton
          rootId={whole.root_run_id}
          stepKey={attempt.step_key}
          ways={whole.ways_on}
          isText={attempt.agent_id !== undefined}
        />
      )}
      {isFailure && (
        <p class="notice red verbatim">
          {withPageAdvice(plain(error.message.slice(0, MAX_SHOWN_CHARS)))}
        </p>
      )}
      <Facts
        of={{
          Attempt: kind !== "wait" && (attempt.attempt > 0 || isFailure) &&
            `${attempt.attempt + 1}${error ? ` · ${error.class}` : ""}`,
          Workflow: attempt.called_workflow && plain(attempt.called_workflow),
          Started: startedAt && <ExactTime at={startedAt} />,
          Duration: startedAt && <Elapsed from={startedAt} to={attempt.ended_at} />,
          Queued: kind !== "wait" && (
            <Elapsed from={attempt.created_at} to={startedAt ?? attempt.ended_at} />
          ),
          Worker: attempt.lease_owner && plain(attempt.lease_owner),
          Model: usage?.model && plain(usage.model),
          Tokens: describeTokens(usage),
          Cost: costUsd && money(costUsd) + estimateNote(attempt),
        }}
      />
      {isFailure && whole?.has_cause && (
        <CauseChain
          runId={run.run_id}
          stepKey={attempt.step_key}
        />
      )}
      <ValueSection title="Error details" value={error?.details} />
      <Loaded from={detail} rows={3}>
        {(whole) => <Payloads run={run} attempt={whole} route={route} />}
      </Loaded>
    </InspectorPanel>
  );
}

function estimateNote(
  { cost_is_estimated: isEstimated, priced_as: pricedAs }: ListedAttempt,
): string {
  if (!isEstimated) return "";
  return pricedAs ? ` · estimated as ${plain(pricedAs)}` : " · estimated";
}

function Payloads(
  { run, attempt, route }: { run: OwningRun; attempt: AttemptDetail; route: string },
): JSX.Element {
  const { input, output, kind } = attempt;
  const { question }: { question?: unknown } = Object(input);
  if (kind === "wait" && typeof question === "string") {
    return (
      <>
        <Section title="Question">
          <Markdown text={question} />
        </Section>
        <ValueSection title="Answer" value={output} />
      </>
    );
  }
  const download = attempt.has_output_file && (
    <DownloadButton
      name={`${attempt.step_key}.txt`}
      load={() => getBlob(`${route}/output`)}
    >
      Full output
    </DownloadButton>
  );
  return (
    <>
      <ValueSection title="Input" value={input} />
      {attempt.has_diff && attempt.ended_at && (
        <Section title="Changes">
          <Changes runId={run.run_id} of={{ step: attempt.step_key }} />
        </Section>
      )}
      {attempt.agent_id && kind !== "wait" && attempt.status !== "pending" && (
        <Section title={kind === "agent" ? "Transcript" : "Printed"} action={download}>
          <Transcript runId={run.run_id} agentId={attempt.agent_id} attempt={attempt} />
        </Section>
      )}
      <ValueSection title="Output" value={output} />
    </>
  );
}

/** The earlier steps whose results this one read. An empty value is often the real fault. */
function CauseChain({ runId, stepKey }: { runId: string; stepKey: string }): JSX.Element | null {
  const cause = useResource(
    () => get<StepCause>(path`/v1/api/runs/${runId}/cause`, { step: stepKey }),
    [stepKey],
  );
  const { chain = [], truncated } = cause.data.value ?? {};
  if (chain.length === 0) return null;
  return (
    <Section title="Where its input came from">
      <ul class="cause">
        {chain.map((link, index) => (
          <li key={index} class="row wrap">
            <Status of={link.status as DisplayStatus} brief />
            <a href={href(["runs", runId], { step: link.step_key })}>{link.step_key}</a>
            <code>{plain(link.template_path)}</code>
            <span class={link.value_empty ? "status amber" : "muted"}>
              {link.value_empty ? `empty ${link.value_kind}` : link.value_kind}
            </span>
            {link.consumed_by !== stepKey && <span class="muted">by way of {link.consumed_by}
            </span>}
          </li>
        ))}
      </ul>
      {truncated && <p class="hint">The chain goes further back than this.</p>}
    </Section>
  );
}
