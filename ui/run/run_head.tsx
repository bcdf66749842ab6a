import type { JSX } from "preact";
import type { Overview, OverviewRun } from "../../protocol/replies/console.ts";
import { CopyButton } from "../parts/buttons.tsx";
import { Facts } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { Status, statusOfRun } from "../parts/status.tsx";
import { Elapsed, When } from "../parts/time.tsx";
import { listHref } from "../shell/scroll_restoration.ts";
import { href } from "../shell/router.ts";
import { count, money, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { CancelButton, RetryButton } from "./controls.tsx";
import { Activity } from "./activity.tsx";

const NEARLY_SPENT = 0.8;

export function RunHead({ overview: { run } }: { overview: Overview }): JSX.Element {
  const isLive = run.status === "running";
  const { activity, command, paused } = run.present;
  // The only sleep that a command can end is one on a usage limit.
  const isStuck = isLive
    ? activity === "paused" || (activity === "sleeping" && command !== undefined) ||
      paused !== undefined
    : run.status !== "succeeded";
  return (
    <div class="head">
      <div class="row wrap">
        <a class="crumb" href={listHref("runs")}>Runs</a>
        <h1 class="title clip">
          <a href={href(["workflows", run.definition_id])}>{plain(run.definition_id)}</a>
        </h1>
        <Status of={statusOfRun(run)} />
        <span class="push row actions">
          <a class="button" href={href(["traces", run.trace_id])}>
            <Icon name="traces" />
            <span>Trace</span>
          </a>
          {isStuck && !run.parent_run_id && <RetryButton run={run} />}
          {isLive && <CancelButton run={run} />}
        </span>
      </div>
      {isLive && (
        <p class="present">
          <Activity run={run} />
        </p>
      )}
      <Facts
        inline
        of={{
          Started: <When at={run.created_at} />,
          Duration: <Elapsed from={run.created_at} to={run.ended_at} />,
          Cost: <Spend run={run} />,
          Steps: count(run.steps_used) + (run.max_steps ? ` of ${count(run.max_steps)}` : ""),
          Deadline: isLive && run.deadline_at && <When at={run.deadline_at} />,
          Parent: run.parent_run_id && (
            <a class="mono" href={href(["runs", run.parent_run_id])}>
              {shortId(run.parent_run_id)}
            </a>
          ),
          Id: (
            <>
              <span class="mono" title={run.run_id}>{shortId(run.run_id)}</span>
              <CopyButton text={run.run_id} label="Copy the id" />
            </>
          ),
        }}
      />
    </div>
  );
}

function Spend(
  { run: { cost_usd: costUsd, max_cost_usd: budgetUsd } }: { run: OverviewRun },
): JSX.Element {
  if (!budgetUsd) return <>{money(costUsd)}</>;
  return (
    <>
      {money(costUsd)} of {money(budgetUsd)}
      <progress
        class={`meter ${costUsd >= budgetUsd * NEARLY_SPENT ? "amber" : "grey"}`}
        aria-label="Budget used"
        value={costUsd}
        max={budgetUsd}
      />
    </>
  );
}
