import { equal } from "node:assert/strict";
import { flow } from "../browser/stories.ts";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { idleFigures, inParallel, median, memoryMb, pause, timeMs } from "./measure.ts";

const UPLOAD_BYTES = 500_000_000;
const STREAMS = 500;

export async function upload() {
  await using project = createProject(flow("take", {
    "START.sh": `echo '<ask next="END" upload_bucket="true">A file?</ask>'`,
    "END.sh": "echo '<result>taken</result>'",
  }));
  const cap = String(2 * UPLOAD_BYTES);
  const daemon = await project.serve([
    "--root",
    ".",
    "--max-file-size",
    cap,
    "--max-total-size",
    cap,
  ]);
  const ask = await (await daemon.start("take")).nextAsk();
  project.write({ big: "" });
  await Deno.truncate(project.path("big"), UPLOAD_BYTES);
  const tookMs = await timeMs(async () => {
    const curl = project.spawn(["-fsS", "-F", "file=@big", daemon.url + ask.path], {
      program: "curl",
    });
    equal((await curl.ended).code, 0, curl.stderr);
  });
  equal((await daemon.get(`${ask.path}/files`)).body[0].size, UPLOAD_BYTES);
  return `An upload of 500 MB: ${memoryMb(daemon.process.pid, "VmHWM").toFixed(0)} MB at most, ` +
    `in ${(tookMs / 1000).toFixed(1)} s`;
}

/** A daemon with `count` runs, each of which asks again as soon as it is answered. */
async function asking(project, count) {
  project.write(flow("ask", { "START.sh": `echo '<ask next="START" timeout="2d">Go on?</ask>'` }));
  const daemon = await project.serve(["--root", "."]);
  const runs = [];
  await inParallel(count, 16, async () => void runs.push(await daemon.start("ask")));
  while ((await daemon.get("/v1/api/asks?limit=1")).body.total < count) await pause(500);
  return { daemon, runs };
}

async function askTimes({ runs }, round) {
  const run = runs[round * 7919 % runs.length];
  const ask = await run.nextAsk();
  const readMs = await timeMs(async () => equal((await run.asks())[0].ask_id, ask.ask_id));
  const answerMs = await timeMs(async () => equal((await ask.answer("yes")).status, 200));
  await run.nextAsk();
  return { readMs, answerMs };
}

export async function openAsks() {
  await using fewProject = createProject();
  await using manyProject = createProject();
  const [few, many] = [await asking(fewProject, 10), await asking(manyProject, 10_000)];
  const figures = await idleFigures(many.daemon.process.pid);
  const pairs = [];
  for (let round = 0; round < 101; round++) {
    pairs.push([await askTimes(few, round), await askTimes(many, round)]);
  }
  const against = (figure) => {
    const [fewMs, manyMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side][figure])));
    return `${manyMs.toFixed(1)} ms (${(manyMs / fewMs).toFixed(2)}x)`;
  };
  return `10,000 open asks, in the daemon that opened them: ${figures}. Against ten, ` +
    `reading one takes ${against("readMs")} and answering one ${against("answerMs")}`;
}

/** The time of 500 transitions with `count` streams open, each of which must get every event. */
async function watchedMs(daemon, count) {
  const run = await daemon.start("count");
  const ask = await run.nextAsk();
  const streams = [];
  await inParallel(
    count,
    16,
    async () => void streams.push(await daemon.send(`${run.path}/output`)),
  );
  const texts = Promise.all(streams.map((stream) => stream.text()));
  const runMs = await timeMs(async () => {
    await ask.answer("500");
    await until(() => daemon.process.stderr.includes(`${run.id} succeeded`));
  });
  equal((await run.read()).result, "done");
  const whole = await (await daemon.send(`${run.path}/output`)).text();
  for (const text of await texts) equal(text.replaceAll(": keep-alive\n\n", ""), whole);
  return runMs;
}

export async function openStreams() {
  await using project = createProject(flow("count", {
    "START.sh": `echo '<ask next="COUNT">How far?</ask>'`,
    "COUNT.sh": `n=$((RAYMOND_INPUT - 1))
      if ((n > 0)); then echo "<goto input='$n'>COUNT</goto>"; else echo '<result>done</result>'; fi`,
  }));
  const daemon = await project.serve(["--root", "."]);
  const pairs = [];
  for (let round = 0; round < 5; round++) {
    pairs.push([await watchedMs(daemon, 0), await watchedMs(daemon, STREAMS)]);
  }
  return `A run of 500 transitions with 500 streams open on it: ${
    median(pairs.map(([, watched]) => watched)).toFixed(0)
  } ms, ${median(pairs.map(([alone, watched]) => watched / alone)).toFixed(2)}x one with none`;
}
