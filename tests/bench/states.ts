import { equal } from "node:assert/strict";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { idleFigures, median, memoryMb, timeMs } from "./measure.ts";

export async function transitions() {
  await using project = createProject({
    "flow/START.sh": `n=$((RAYMOND_INPUT + 1))
      if ((n < 1000)); then echo "<goto input='$n'>START</goto>"; else echo "<result>$n</result>"; fi`,
  });
  const loop =
    "for ((i = 0; i < 1000; i++)); do out=$(RAYMOND_INPUT=$i bash flow/START.sh); done; echo $out";
  const pairs = [];
  for (let round = 0; round < 5; round++) {
    const bashMs = await timeMs(async () =>
      equal(
        (await project.spawn(["-c", loop], { program: "bash" }).ended).stdout,
        "<result>1000</result>\n",
      )
    );
    const rayMs = await timeMs(async () => equal((await project.ray("flow")).stdout, "1000\n"));
    pairs.push({ bashMs, rayMs, ratio: rayMs / bashMs });
  }
  const middle = (name) => median(pairs.map((pair) => pair[name]));
  return `1,000 script transitions: ${middle("rayMs").toFixed(0)} ms, against ` +
    `${middle("bashMs").toFixed(0)} ms for a bash loop: ${middle("ratio").toFixed(2)}x`;
}

export async function flood() {
  await using project = createProject({
    "flow/START.sh":
      `yes 'a line of <b>ordinary</b> output' | head -c 200000000; echo '<goto>HOLD</goto>'`,
    "flow/HOLD.sh": "touch printed; sleep 600",
  });
  const ray = project.spawn(["flow"]);
  await until(() => project.has("printed"));
  return `A script that prints 200 MB: ${memoryMb(ray.pid, "VmHWM").toFixed(0)} MB at most`;
}

export async function idle() {
  await using project = createProject();
  project.copyExample("release-check");
  const daemon = await project.serve(["--root", "."]);
  return `The idle daemon: ${await idleFigures(daemon.process.pid)}`;
}
