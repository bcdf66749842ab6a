import { equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { linkTo } from "../workers/fleet.ts";
import { sh } from "../workspaces/repository.ts";
import { median, timeMs } from "./measure.ts";

const STEPS = 200;
const FILE_BYTES = 100_000;

export async function startWorker(clone, url) {
  const worker = clone.spawn(["worker", "--url", url, "--queue", "far"]);
  await until(() => worker.stderr.includes("serves"));
  return worker;
}

export async function remoteSteps() {
  const step = `n=$((RAYMOND_INPUT + 1))
    if ((n < ${STEPS})); then echo "<goto input='$n'>START</goto>"; else echo "<result>$n</result>"; fi`;
  await using project = createProject({
    "near/workflow.yaml": "",
    "near/START.sh": step,
    "far/workflow.yaml": "queue: far",
    "far/START.sh": step,
  });
  const daemon = await project.serve(["--root", "."]);
  await using clone = createProject();
  await startWorker(clone, daemon.url);
  const stepMs = async (id) =>
    await timeMs(async () => equal((await (await daemon.start(id)).ended()).result, `${STEPS}`)) /
    STEPS;
  const pairs = [];
  for (let round = 0; round < 5; round++) pairs.push([await stepMs("near"), await stepMs("far")]);
  const middle = (pick) => median(pairs.map(pick)).toFixed(1);
  return `A script step on a worker: ${middle(([, far]) => far)} ms, against ` +
    `${middle(([near]) => near)} ms in the daemon: ${middle(([near, far]) => far - near)} ms more`;
}

/** All the bodies that pass between the two, from one ask to the next, with one step between them. */
export async function remoteBytes() {
  const lines = [];
  for (const files of [100, 50_000]) {
    await using project = createProject({
      "flow/workflow.yaml": "queue: far\nworkspace: worktree",
      "flow/START.sh": `eval "$RAYMOND_INPUT"; echo '<ask next="START">What next?</ask>'`,
    });
    for (let n = 0; n < files; n++) {
      project.write({ [`src/${n % 50}/${Math.floor(n / 50) % 50}/${n}`]: `${n}\n` });
    }
    sh(project.dir, "git add -A && git -c gc.auto=0 commit -qm First && git gc -q");
    const daemon = await project.serve(["--root", "."]);
    using link = linkTo(daemon.url);
    await using clone = createProject();
    clone.git("remote", "add", "origin", project.dir);
    Deno.writeFileSync(clone.path("random"), randomBytes(FILE_BYTES));
    await startWorker(clone, link.url);
    const run = await daemon.start("flow");
    const bytesOf = async (command) => {
      const ask = await run.nextAsk();
      const before = link.bytes;
      await ask.answer(command);
      await run.nextAsk();
      return link.bytes - before;
    };
    await bytesOf(":");
    lines.push(
      `Of ${files} files, a step that changes none sends ${await bytesOf(":")} bytes, one line ` +
        `${await bytesOf("echo more >> src/1/0/1")}, and a file of ${FILE_BYTES} random bytes ` +
        `${await bytesOf('cp "$RAY_REPOSITORY/random" src/1/0/1')}`,
    );
  }
  return lines.join("\n");
}
