import { equal } from "node:assert/strict";
import { rowsOf } from "../records/support.ts";
import { createProject } from "../support/ray.ts";
import { sh } from "../workspaces/repository.ts";
import { median } from "./measure.ts";

const ROUNDS = 15;

/** Each step notes when it starts and ends, so the gaps between steps are all that ray adds. */
const STEP = `echo "start $EPOCHREALTIME" >> "$LOG"; n=$((RAYMOND_INPUT + 1))
  eval "$WORK"
  echo "status $EPOCHREALTIME" >> "$LOG"; git status --porcelain > /dev/null
  echo "end $EPOCHREALTIME" >> "$LOG"
  if ((n <= ${
  ROUNDS + 2
})); then echo "<goto input='$n'>START</goto>"; else echo '<result>done</result>'; fi`;

const WORK = {
  // Git reads a file again and again while its index is no newer, so the first step waits.
  "changes nothing": "((n > 1)) || sleep 1.1",
  "edits 3 files": "((n > 1)) || sleep 1.1; for d in 1 2 3; do echo $n >> src/$d/$n/1; done",
  "commits 3 files":
    "((n > 1)) || sleep 1.1; for d in 1 2 3; do echo $n >> src/$d/$n/1; done; git commit -qam $n",
};

export async function worktrees() {
  await using project = createProject({ "flow/START.sh": STEP });
  for (let n = 0; n < 50_000; n++) {
    project.write({
      [`src/${n % 50}/${Math.floor(n / 50) % 50}/${Math.floor(n / 2500)}`]: `${n}\n`,
    });
  }
  sh(project.dir, "git add -A && git -c gc.auto=0 commit -qm First && git gc -q");
  const lines = [];
  for (const [index, [name, work]] of Object.entries(WORK).entries()) {
    const [id, log] = [`run${index}`, `.raymond/log${index}`];
    const env = { WORK: work, LOG: project.path(log) };
    const ray = project.spawn(["flow", "--worktree", "--workflow-id", id], { env });
    equal((await ray.ended).stdout, "done\n");
    const timesMs = (kind) =>
      project.lines(log).filter((line) => line.startsWith(kind)).map((line) =>
        line.split(" ")[1] * 1000
      );
    const [starts, statuses, ends] = ["start", "status", "end"].map(timesMs);
    const statusMs = median(ends.map((end, n) => end - statuses[n]).slice(2));
    const gapMs = median(starts.slice(1).map((start, n) => start - ends[n]).slice(2));
    const [{ bytes }] = rowsOf(
      project.path(".raymond/state/ray.runs.db"),
      `SELECT (SELECT sum(length(body)) FROM blobs JOIN blob_refs ON id = blob_id WHERE run_id = '${id}') +
        (SELECT sum(length(body_json)) FROM checkpoints WHERE run_id = '${id}') AS bytes`,
    );
    lines.push(
      `A step that ${name}, of 50,000: ${gapMs.toFixed(0)} ms to the next step, against ` +
        `${statusMs.toFixed(0)} ms for git status: ${(gapMs / statusMs).toFixed(2)}x. ` +
        `${(bytes / starts.length).toFixed(0)} bytes`,
    );
  }
  return lines.join("\n");
}
