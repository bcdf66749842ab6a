import { expect } from "expect";
import { fileURLToPath } from "node:url";
import { until } from "../support/until.ts";
import { bash, isGone, liveProcesses, membersOf, openWorkshop } from "./workshop.ts";

const STAND_IN = fileURLToPath(new URL("stand_in_ray.ts", import.meta.url));
const GRANTS = ["--allow-read=.", "--allow-write=.", "--allow-run=bash", "--allow-env"];

/** Resolves once the script has printed "up". */
async function startRay(shop, script) {
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", "--no-config", "--no-prompt", ...GRANTS, STAND_IN, script],
    cwd: shop.dir,
    env: { LD_LIBRARY_PATH: shop.dir },
    detached: true,
    stdin: "null",
    stdout: "piped",
  }).spawn();
  let output = "";
  const ended = child.stdout.pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => void (output += text) }))
    .then(() => child.status).then(() => output);
  const printed = (text) => until(() => output.includes(text));
  await printed("up");
  return {
    pid: child.pid,
    group: parseInt(output),
    ended,
    printed,
    reaper: async () =>
      (await liveProcesses()).find(({ pid, parent, group }) =>
        parent === child.pid && group === pid
      ),
  };
}

/** Kills ray and its reaper, so that nobody is left to end the step. */
async function killWithReaper(ray) {
  const reaper = await ray.reaper();
  Deno.kill(ray.pid, "SIGSTOP");
  Deno.kill(reaper.pid, "SIGKILL");
  Deno.kill(-ray.pid, "SIGKILL");
  await ray.ended;
}

Deno.test("when ray is killed, its step gets SIGTERM and then SIGKILL", async () => {
  await using shop = await openWorkshop();
  const ray = await startRay(
    shop,
    "exec 2>/dev/null; trap 'touch warned' TERM; echo up; while :; do sleep 1; done",
  );
  Deno.kill(ray.pid, "SIGKILL");
  await ray.ended;

  await until(() => isGone(ray.group));
  await until(() => isGone(ray.pid));
  expect(shop.has("warned")).toBe(true);
});

Deno.test("a killed reaper is replaced, and outlives a kill of ray's whole group", async () => {
  await using shop = await openWorkshop();
  const ray = await startRay(shop, "echo up; sleep 600");
  const first = await ray.reaper();
  Deno.kill(first.pid, "SIGKILL");
  await until(async () => ((await ray.reaper())?.pid ?? first.pid) !== first.pid);
  // Once ray answers a signal, it is past telling the new reaper what to watch.
  Deno.kill(ray.pid, "SIGINT");
  await ray.printed("got SIGINT");

  Deno.kill(-ray.pid, "SIGKILL");
  await ray.ended;
  await until(() => isGone(ray.group));
});

Deno.test("a signal to ray's group does not touch the step", async () => {
  await using shop = await openWorkshop();
  const ray = await startRay(shop, "echo up; until [ -e go ]; do sleep 0.01; done; exit 5");
  for (const signal of ["SIGINT", "SIGTERM"]) {
    Deno.kill(-ray.pid, signal);
    await ray.printed(`got ${signal}`);
  }
  await Deno.writeTextFile(shop.path("go"), "");

  expect(await ray.ended).toContain('{"kind":"exited","code":5}');
});

Deno.test("recovery ends a group that outlived ray and its reaper, leader or not", async () => {
  for (const leaderLives of [true, false]) {
    await using shop = await openWorkshop();
    const ray = await startRay(shop, "sleep 600 & echo up; wait");
    shop.clock.advance(Date.now() - shop.clock.nowMs());
    await killWithReaper(ray);
    if (!leaderLives) Deno.kill(ray.group, "SIGKILL");
    expect(await isGone(ray.group)).toBe(false);

    await shop.supervisor.endLeftover(ray.group, shop.clock.nowMs());
    expect(await isGone(ray.group)).toBe(true);
    await shop.supervisor.endLeftover(ray.group, shop.clock.nowMs());
  }
});

Deno.test("recovery spares a younger group that has the same number", async () => {
  await using shop = await openWorkshop();
  const stranger = await shop.start(bash("echo up; exec sleep 600"));
  await stranger.printed("up");

  await shop.supervisor.endLeftover(stranger.group, shop.clock.nowMs() - 3_600_000);

  expect(await membersOf(stranger.group)).toHaveLength(1);
  shop.stop();
  await stranger.ended;
});
