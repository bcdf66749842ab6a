import { setTimeout as pause } from "node:timers/promises";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { hireAgents } from "./agents.ts";
import { audit } from "./audit.ts";
import { order } from "./customer.ts";
import { mortalDaemon } from "./daemon.ts";
import { work } from "./worker.ts";
import { DEFINITIONS, STATE_FILES } from "./workflows.ts";

const CUSTOMERS = ["order", "order", "order", "parent", "parent", "batch", "batch", "batch"];
const LONGEST_LIFE_MS = 900;
const LONGEST_WAIT_FOR_TURN_MS = 5000;

/** Kills the built daemon under load, lets every run finish, and checks that nothing was lost. */
export async function crash(kills, backends, onKill = () => {}) {
  await using project = createProject(STATE_FILES);
  await using agents = await hireAgents(project, backends);
  using daemon = await mortalDaemon(project, agents.env);
  for (const [id, steps] of Object.entries(DEFINITIONS)) {
    await daemon.commandWithRetry((api) =>
      api.post("/v1/api/definitions", { id, body: { steps } })
    );
  }
  const load = {
    daemon,
    project,
    agents,
    stories: [],
    outputs: new Map(),
    isCalm: false,
    isOver: false,
  };
  const failures = [];
  const watch = (task) => task.catch((error) => void failures.push(error));
  const customers = [...CUSTOMERS, ...backends];
  let busy = customers.length;
  for (const definition of customers) watch(order(load, definition)).then(() => busy--);
  const workers = [watch(work(load)), watch(work(load))];

  const tally = { kills, whileStarting: 0, amidSteps: 0, amidTurns: 0 };
  const deaths = [];
  for (let count = 1; count <= kills && failures.length === 0; count++) {
    // An agent CLI takes longer to start than most lives last.
    if (count % 3 === 1) {
      await Promise.race([
        agents.nextRequest(),
        pause(LONGEST_WAIT_FOR_TURN_MS, 0, { ref: false }),
      ]);
    }
    await pause(Math.random() * LONGEST_LIFE_MS);
    const orphans = await daemon.kill();
    if (orphans.length > 0) tally.amidSteps++;
    if (orphans.some(({ isAgent }) => isAgent)) tally.amidTurns++;
    deaths.push(watch(daemon.outliveOrphans()));
    if (count < kills && Math.random() < 0.15) {
      await daemon.killWhileStarting();
      tally.whileStarting++;
      count++;
    }
    await daemon.start();
    onKill(count);
  }

  // Before the calm, which would let a hanging step end by itself.
  await Promise.all(deaths);
  load.isCalm = true;
  project.write({ calm: "" });
  await until(() => busy === 0 || failures.length > 0).catch(async () => {
    const { body } = await daemon.commandWithRetry((api) => api.get("/v1/api/runs?status=running"));
    throw new Error(`These runs do not finish: ${JSON.stringify(body.runs, null, 2)}`);
  });
  load.isOver = true;
  await Promise.all(workers);
  if (failures.length > 0) throw failures[0];
  const completions = load.outputs.size;
  await audit(load);

  const sum = (count) => load.stories.reduce((total, story) => total + Number(count(story)), 0);
  return {
    ...tally,
    runs: load.stories.length,
    cancelled: sum((story) => story.isCancelled),
    forced: sum((story) => story.forces),
    bodies: project.lines("bodies").length,
    completions,
    modelRequests: sum((story) => agents.requestsOf(story.id)),
    modelRequestsCharged: sum((story) => story.requestsCharged ?? 0),
    uploads: sum((story) => story.uploads.length),
    uploadsCut: sum((story) => story.uploads.length - (story.answered ? 1 : 0)),
  };
}
