// The notices between a run's header and its steps: what needs a person, and how the run ended.

import type { ComponentChildren, JSX } from "preact";
import type { Overview } from "../../protocol/replies/console.ts";
import { ValueSection } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { href } from "../shell/router.ts";
import { withPageAdvice } from "../text/advice.ts";
import { MAX_SHOWN_CHARS } from "../text/code.tsx";
import { plain } from "../text/plain.ts";
import { ForkLinks } from "./forks.tsx";
import { WaitForms } from "./wait_forms.tsx";

export function RunNotices({ overview }: { overview: Overview }): JSX.Element {
  return (
    <div class="attention">
      <ForkLinks overview={overview} />
      <WaitForms overview={overview} />
      <Failures overview={overview} />
      {overview.unread_messages?.map(({ agent_id: agent, message_id: id, text }) => (
        <FailureNotice key={id} tone="amber" text={`${agent} never read this message: ${text}`} />
      ))}
      <ValueSection title="Result" value={overview.run.output} />
    </div>
  );
}

const MAX_SHOWN = 3;

/** Why a run failed, or which of its agents are paused, each with a link to the step at fault. */
function Failures({ overview }: { overview: Overview }): JSX.Element {
  const { run, steps, agents = [], failed_steps: failedSteps } = overview;
  const paused = run.status === "running" && !run.cleanup
    ? agents.filter(({ status }) => status === "paused")
    : [];
  const cause = failedSteps.at(-1);
  return (
    <>
      {paused.slice(0, MAX_SHOWN).map(({ id, state, error, step_key: step }) => (
        <FailureNotice key={id} tone="amber" text={`${id} is paused at ${state}: ${error}`}>
          <a href={href(["runs", run.run_id], { step })}>
            Show {plain(
              steps.find((one) =>
                one.step_key === step
              )!.step_name,
            )}
          </a>
        </FailureNotice>
      ))}
      {paused.length > MAX_SHOWN && (
        <a href={href(["runs", run.run_id], { failed: "true" })}>More of its agents are paused</a>
      )}
      {run.cleanup?.error && (
        <FailureNotice tone="amber" text={`Its clean-up failed: ${run.cleanup.error}`} />
      )}
      {(run.cleanup?.status === "stopped" || run.cleanup?.status === "skipped") && (
        <FailureNotice tone="amber" text={`Its clean-up was ${run.cleanup.status}.`} />
      )}
      {run.error && run.status !== "cancelled" && (
        <FailureNotice tone="red" text={run.error}>
          {cause && (
            <a href={href(["runs", cause.run_id], { step: cause.step_key })}>
              Show {plain(cause.step_name)}
              {cause.run_id !== run.run_id && ` in ${plain(cause.definition_id)}`}
            </a>
          )}
        </FailureNotice>
      )}
    </>
  );
}

function FailureNotice(
  { tone, text, children }: { tone: "red" | "amber"; text: string; children?: ComponentChildren },
): JSX.Element {
  return (
    <div class={`notice fault ${tone}`}>
      <Icon name="warning" />
      <div>
        <p class="verbatim" tabIndex={0}>{withPageAdvice(plain(text.slice(0, MAX_SHOWN_CHARS)))}</p>
        {children}
      </div>
    </div>
  );
}
