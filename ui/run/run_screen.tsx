import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Overview, OverviewRun } from "../../protocol/replies/console.ts";
import { chosenProject, find, path } from "../api/client.ts";
import { useLive, useRunChange, watchedRun } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { CopyButton } from "../parts/buttons.tsx";
import { Facts, Section, ValueSection } from "../parts/facts.tsx";
import { Icon } from "../parts/icon.tsx";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { Status, statusOfRun } from "../parts/status.tsx";
import { Elapsed, ExactTime, When } from "../parts/time.tsx";
import { RunTable } from "../runs/run_list.tsx";
import { href, hrefWith, pageLocation } from "../shell/router.ts";
import { listHref } from "../shell/scroll_restoration.ts";
import { Code } from "../text/code.tsx";
import { count, money, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { Activity } from "./activity.tsx";
import { AgentTranscripts } from "./agent_transcripts.tsx";
import { Changes } from "./changes.tsx";
import { CancelButton, DeleteButton, RetryButton } from "./controls.tsx";
import { Journal } from "./journal.tsx";
import { MoveButton } from "./move.tsx";
import { RunNotices } from "./notices.tsx";
import { People } from "./people.tsx";
import { Steps } from "./steps.tsx";

const NEARLY_SPENT = 0.8;

export function RunScreen({ runId }: { runId: string }): JSX.Element {
  const overview = useResource(() => find<Overview>(path`/v1/api/runs/${runId}/overview`), [runId]);
  useRunChange(runId, overview.refresh);
  useLive("deleted", overview.refresh);
  const run = overview.data.value?.run;
  // Only agents print through the daemon, and only while their run is running.
  const prints = run?.status === "running" && !!overview.data.value?.agents;
  useEffect(() => {
    watchedRun.value = prints ? runId : undefined;
    return () => watchedRun.value = undefined;
  }, [prints]);
  useEffect(() => void (run && (chosenProject.value = run.project)), [run?.project]);
  return (
    <Loaded from={overview}>
      {(found) =>
        found
          ? (
            <div class="screen run">
              <RunHead overview={found} />
              <RunNotices overview={found} />
              <Tabs overview={found} />
            </div>
          )
          : (
            <EmptyState icon="search" title="There is no such run">
              <p>It may have been deleted.</p>
              <a class="button" href={href(["runs"])}>See the runs</a>
            </EmptyState>
          )}
    </Loaded>
  );
}

function Tabs({ overview }: { overview: Overview }): JSX.Element {
  const names = [
    "Timeline",
    "Graph",
    ...overview.agents ? ["Transcript"] : [],
    ...overview.diff_version ? ["Changes"] : [],
    "Journal",
    "Details",
  ];
  const chosen = names.find((name) => name.toLowerCase() === pageLocation.value.params.tab) ??
    "Timeline";
  return (
    <>
      <nav class="tabs" aria-label="Views of the run">
        {names.map((name) => (
          <a
            key={name}
            href={hrefWith({ tab: name.toLowerCase(), q: undefined })}
            aria-current={name === chosen}
          >
            {name}
          </a>
        ))}
      </nav>
      {chosen === "Journal"
        ? <Journal overview={overview} />
        : chosen === "Transcript"
        ? <AgentTranscripts overview={overview} />
        : chosen === "Changes"
        ? (
          <div class="changes-tab">
            <Changes runId={overview.run.run_id} version={overview.diff_version} />
          </div>
        )
        : chosen === "Details"
        ? <Details overview={overview} />
        : <Steps overview={overview} asGraph={chosen === "Graph"} />}
    </>
  );
}

function RunHead({ overview: { run } }: { overview: Overview }): JSX.Element {
  const isLive = run.status === "running";
  const { activity, command, paused } = run.present;
  // The only sleep that a command can end is one on a usage limit.
  const isStuck = isLive
    ? activity === "paused" || (activity === "sleeping" && command !== undefined) ||
      paused !== undefined
    : run.status !== "succeeded";
  const workflow = <a href={href(["workflows", run.definition_id])}>{plain(run.definition_id)}</a>;
  return (
    <div class="head">
      <div class={run.title ? "row wrap titled" : "row wrap"}>
        <a class="crumb" href={listHref("runs")}>Runs</a>
        <h1 class="title clip" title={run.title}>{run.title ? plain(run.title) : workflow}</h1>
        {run.title && <span class="muted clip">{workflow}</span>}
        <Status of={statusOfRun(run)} />
        <span class="push row actions">
          <a class="button" href={href(["traces", run.trace_id])}>
            <Icon name="traces" />
            <span>Trace</span>
          </a>
          {isStuck && !run.parent_run_id && <RetryButton run={run} />}
          {!isLive && !run.parent_run_id && <DeleteButton run={run} />}
          {isLive && <MoveButton run={run} />}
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
          By: run.started_by && plain(run.started_by),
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

function Details(
  { overview: { run, timers, waits, children, last_seq: lastSeq } }: { overview: Overview },
): JSX.Element {
  return (
    <div class="details stack loose">
      <Facts
        of={{
          Id: <span class="mono">{run.run_id}</span>,
          Title: run.title && plain(run.title),
          Workflow: plain(run.definition_id) +
            (run.has_versions ? `, version ${run.definition_version}` : ""),
          Project: plain(run.project),
          Started: <ExactTime at={run.created_at} />,
          Ended: run.ended_at && <ExactTime at={run.ended_at} />,
        }}
      />
      <People runId={run.run_id} isFork={!!run.forked_from} lastSeq={lastSeq} />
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
