import type { WorkerList } from "../../protocol/replies/workers.ts";
import { describeLoad, describeWork, NO_WORKERS } from "../../protocol/worker_text.ts";
import { elapsed, table } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";
import { remoteCommand } from "./runs/connect.ts";

export const workersCommand = remoteCommand({
  usage: "workers",
  summary: "list a daemon's workers of every form, and the work that has none",
  flags: {},
  async run(remote) {
    const query = { project: remote.project };
    const list = await remote.call<WorkerList>("GET", "/workers", { query });
    report(list, () => listing(list));
  },
});

function listing({ workers, unserved }: WorkerList): string {
  if (workers.length + unserved.length === 0) {
    return `No workers. ${NO_WORKERS}: ray worker --url URL --queue NAME`;
  }
  const rows = workers.map((worker) => [
    // The user's workers choose their own ids, which must not pass for a row.
    worker.worker_id.replace(/\s/g, " "),
    worker.status,
    describeLoad(worker),
    worker.last_seen_at
      ? `${elapsed(Math.max(0, Date.now() - Date.parse(worker.last_seen_at)))} ago`
      : "",
    describeWork(worker).replace(/\s/g, " "),
  ]);
  return [
    ...rows.length > 0 ? [table([["WORKER", "STATUS", "STEPS", "SEEN", "SERVES"], ...rows])] : [],
    ...unserved.map(({ run_id: runId, message }) => `${runId} waits. ${message}`),
  ].join("\n\n");
}
