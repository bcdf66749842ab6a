import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { WorkerList, WorkerSummary } from "../../protocol/replies/workers.ts";
import { describeLoad, describeWork, NO_WORKERS } from "../../protocol/worker_text.ts";
import { ENDPOINT, get, project } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { Icon } from "../parts/icon.tsx";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { href } from "../shell/router.ts";
import { Code } from "../text/code.tsx";
import { shortId } from "../text/format.ts";
import { plain } from "../text/plain.ts";

/** A worker comes and goes without a commit, so the live stream says nothing of it. */
const REFRESH_MS = 2000;

export function WorkersScreen(): JSX.Element {
  const list = useResource(
    () => get<WorkerList>("/v1/api/workers", { project: project.value }),
    [],
  );
  useEffect(() => {
    const timer = setInterval(() => document.hidden || list.refresh(), REFRESH_MS);
    return () => clearInterval(timer);
  }, [list]);
  return (
    <div class="screen">
      <div class="toolbar">
        <h1>Workers</h1>
      </div>
      <div class="scroller">
        <Loaded from={list}>
          {({ workers, unserved }) => (
            <>
              {unserved.length > 0 && <Unserved unserved={unserved} />}
              {workers.length > 0 && <WorkerTable workers={workers} />}
              {workers.length + unserved.length === 0 && (
                <EmptyState icon="workers" title="No workers">
                  <p>{NO_WORKERS}:</p>
                  <Code text={`ray worker --url ${ENDPOINT} --queue NAME`} />
                </EmptyState>
              )}
            </>
          )}
        </Loaded>
      </div>
    </div>
  );
}

function Unserved({ unserved }: Pick<WorkerList, "unserved">): JSX.Element {
  return (
    <ul class="unserved stack" aria-label="Work that has no worker">
      {unserved.map(({ run_id: id, message }) => (
        <li key={message} class="notice amber">
          <Icon name="warning" />
          <span>
            Run <a class="mono" href={href(["runs", id])}>{shortId(id)}</a> waits. {plain(message)}
          </span>
        </li>
      ))}
    </ul>
  );
}

function WorkerTable({ workers }: { workers: WorkerSummary[] }): JSX.Element {
  return (
    <table class="grid titled">
      <thead>
        <tr>
          <th class="cell-status">Status</th>
          <th class="cell-name">Worker</th>
          <th>Serves</th>
          <th class="cell-figure">Steps</th>
          <th class="cell-when">Last seen</th>
        </tr>
      </thead>
      <tbody>
        {workers.map((worker) => (
          <tr key={worker.worker_id}>
            <td class="cell-status">
              <Status of={worker.status} />
            </td>
            <td class="cell-name mono">{plain(worker.worker_id)}</td>
            <td class="cell-text">{plain(describeWork(worker))}</td>
            <td class="cell-figure">{describeLoad(worker)}</td>
            <td class="cell-when">{worker.last_seen_at && <When at={worker.last_seen_at} />}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
