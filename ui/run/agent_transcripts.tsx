import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import type { Overview } from "../../protocol/replies/console.ts";
import { Search } from "../parts/list_controls.tsx";
import { labelFor } from "../parts/status.tsx";
import { hrefWith, pageLocation, replace } from "../shell/router.ts";
import { count } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { readGroups } from "./attempt_window.ts";
import { useRunResource } from "./run_resource.ts";
import { TellBox } from "./tell_box.tsx";
import { Transcript } from "./transcript.tsx";

const MAX_OPTIONS = 200;

/** By default it shows the agent that made the run fail. */
export function AgentTranscripts({ overview }: { overview: Overview }): JSX.Element {
  const { run, agents = [], failed_steps: [failed] } = overview;
  const agentId = pageLocation.value.params.agent ?? failed?.agent_id ?? "main";
  const hasEnded = run.status === "succeeded" ||
    agents.some(({ id, status }) => id === agentId && status === "ended");
  return (
    <div class="split">
      <div class="split-view">
        {agents.length > 1 && <AgentPicker runId={run.run_id} agentId={agentId} />}
        <div class="fill">
          <div class="transcript-page" tabIndex={0} key={agentId}>
            <Transcript runId={run.run_id} agentId={agentId} startsAtTail />
          </div>
        </div>
        {!hasEnded && <TellBox key={agentId} runId={run.run_id} agentId={agentId} />}
      </div>
    </div>
  );
}

function AgentPicker({ runId, agentId }: { runId: string; agentId: string }): JSX.Element {
  const { q } = pageLocation.value.params;
  const found = useRunResource(runId, () => readGroups(runId, { q, limit: MAX_OPTIONS }), [q]);
  const { groups = [], total = 0 } = found.data.value ?? {};
  const isLoading = found.data.value === undefined;
  // Once shown, the search box stays, so that it keeps the focus while its results load.
  const hasSearch = useRef(false);
  hasSearch.current ||= Boolean(q) || groups.length < total;
  return (
    <div class="strip">
      <span class="muted">Agent</span>
      <select
        aria-label="Agent"
        value={agentId}
        onChange={({ currentTarget }) => replace(hrefWith({ agent: currentTarget.value }))}
      >
        {!groups.some(({ id }) => id === agentId) && (
          <option value={agentId}>{plain(agentId)}</option>
        )}
        {groups.map(({ id, status }) => (
          <option key={id} value={id}>{plain(id)} · {labelFor(status)}</option>
        ))}
      </select>
      {hasSearch.current && <Search label="Find an agent" />}
      {hasSearch.current && !isLoading && (
        <span class="muted">
          {groups.length < total && `${count(groups.length)} of `}
          {count(total)} listed
        </span>
      )}
    </div>
  );
}
