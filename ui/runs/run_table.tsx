import type { JSX } from "preact";
import type { Summary } from "../../protocol/replies/console.ts";
import { Status, statusOfRun } from "../parts/status.tsx";
import { Elapsed, When } from "../parts/time.tsx";
import { Activity } from "../run/activity.tsx";
import { href } from "../shell/router.ts";
import { money, shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";

export function RunTable({ runs }: { runs: Summary[] }): JSX.Element {
  return (
    <table class="grid">
      <thead>
        <tr>
          <th class="cell-status">Status</th>
          <th class="cell-name">Workflow</th>
          <th>Now</th>
          <th class="cell-figure">Cost</th>
          <th class="cell-figure">Duration</th>
          <th class="cell-when">Started</th>
        </tr>
      </thead>
      <tbody>{runs.map((run) => <RunRow key={run.run_id} run={run} />)}</tbody>
    </table>
  );
}

function RunRow({ run }: { run: Summary }): JSX.Element {
  return (
    <tr>
      <td class="cell-status">
        <Status of={statusOfRun(run)} />
      </td>
      <td class="cell-name">
        <a class="row-link row" href={href(["runs", run.run_id])} data-walk>
          {run.parent_run_id && <span class="muted" title="Started by another run">↳</span>}
          <span class="clip">{plain(run.definition_id)}</span>
          <span class="mono muted">{shortId(run.run_id)}</span>
        </a>
      </td>
      <td class="cell-text">
        <Activity run={run} brief />
      </td>
      <td class="cell-figure">{run.cost_usd > 0 && money(run.cost_usd)}</td>
      <td class="cell-figure wide-only">
        <Elapsed from={run.created_at} to={run.ended_at} />
      </td>
      <td class="cell-when">
        <When at={run.created_at} />
      </td>
    </tr>
  );
}
