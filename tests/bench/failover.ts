import { Rayline } from "../../sdk/mod.ts";
import { freePort } from "../support/free_port.ts";
import { startServer } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { inParallel, median, pause, timeMs } from "./measure.ts";

const KILLS = 9;
const WAITING_RUNS = 1000;

/** The time is until the SDK, which was given both daemons, has had a start acknowledged. */
export async function failover() {
  await using server = startServer({ settings: { fsync: "on" } });
  const env = { RAY_DATABASE_URL: `${server.url}/prepared` };
  await using one = createProject({}, env);
  await using other = createProject({}, env);
  const first = await one.serve();
  const steps = stepsClient(first);
  await steps.define("flow", [waitFor("w", { key: "${input}", timeout_ms: 86_400_000 })]);
  await inParallel(WAITING_RUNS, 64, (input) => steps.start("flow", { input }));

  let [leader, standby] = [{ ...first, project: one }, { port: freePort(), project: other }];
  const endpoint = [leader, standby].map(({ port }) => `http://127.0.0.1:${port}`);
  const ray = new Rayline({ endpoint });
  const start = () => ray.runs.start({ definitionId: "flow", input: "late" });
  const times = [];
  for (let kills = 0; kills < KILLS; kills++) {
    const process = standby.project.spawn(["serve", "--port", `${standby.port}`]);
    await until(() => process.stderr.includes("Standing by"));
    await start();
    // So that the kill comes at any point between two of the standby's looks.
    await pause(1000 * Math.random());
    times.push(await timeMs(() => leader.process.kill("SIGKILL").then(start)));
    [leader, standby] = [{ ...standby, process }, leader];
  }
  return `From kill -9 of the leader until its standby has taken a start, with 1,000 runs waiting: ` +
    `${median(times).toFixed(0)} ms at the median of ${KILLS}, and ${
      Math.max(...times).toFixed(0)
    } ms at most`;
}
