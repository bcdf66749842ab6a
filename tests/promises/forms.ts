// All that the promises know about each form of workflow. To add a form, add an entry to FORMS.
//
// `connect(world)` gives the form's adapter:
//
//   define(id, nodes)       stores the nodes of nodes.ts as a workflow. Each gets the output of the
//                           one before as its input, and the last one's is the run's. A third
//                           argument is the workflow's `title`
//   isKeyOf(stepKey, id)    whether attempts with that key belong to that node
//   poll()                  the jobs that have begun since the last call
//   loseExecutor()          whatever executes the jobs in flight is gone, and the engine has noticed
//   afterRestart()          the same, once the daemon has been restarted too
//   catchUp()               if it has one, lets the runs decide what comes next
//   model(turn)             answers prompts, if the form has any
//
// A job is one attempt as its executor sees it:
//
//   runId, step, input
//   succeed(output, costUsd), fail(costUsd)    report, and are refused in silence if that is too late
//   isStopped()                                whether it was killed, or has been told to give up
//   ignoreStop()                               it will report even if it is told to give up

import { rmSync, writeFileSync } from "node:fs";
import { connectCode } from "./code_adapter.ts";
import { withLimits } from "../support/shared_limits.ts";
import { stepsClient, TTL } from "../support/steps.ts";
import { isAlive, until } from "../support/until.ts";

/** Every difference between the forms that is by design. The promises name no form. */
export const FORMS = {
  state: {
    connect: connectState,
    kinds: {
      task: { finalFailure: "fails the run", isFailureConclusive: true, isKilledWithRun: true },
      // A paused agent leaves the others at work, and the run fails after them. A turn that fails
      // may have called tools first, and cannot say.
      agent: { finalFailure: "pauses the agent", isFailureConclusive: false },
    },
    /** Raymond lets a turn begin when the total only equals the budget. */
    stopsAtExactBudget: false,
    budgetError: "budget exceeded",
    /** After a cancel and a retry. */
    sleepKeepsDeadline: true,
    oneAgentAtATime: { engineConfig: { maxPrompts: 1 } },
  },
  step: {
    connect: connectStep,
    // A worker executes an agent just as it does a task.
    kinds: { task: { finalFailure: "fails the run", isFailureConclusive: true } },
    stopsAtExactBudget: true,
    budgetError: "max_cost_usd",
    sleepKeepsDeadline: false,
  },
  code: {
    connect: (world, { oneAgentAtATime } = {}) =>
      connectCode(stepsClient(world), {
        usageOf,
        letLapse: (leases) => letLapse(world, leases),
        agentLimit: oneAgentAtATime && "agents",
      }),
    kinds: { task: { finalFailure: "waits for the other steps", isFailureConclusive: true } },
    stopsAtExactBudget: true,
    budgetError: "max_cost_usd",
    sleepKeepsDeadline: false,
    /** Its steps begin where its function runs, so only a shared limit queues them. */
    oneAgentAtATime: withLimits({ agents: { steps: 1 } }),
    /** The daemon hears of a step only as it begins, and never sees its input. */
    lacks: ["known steps"],
  },
};

/** The form of the promises' parents. A child may be of any form. */
export const PARENT_FORM = FORMS.step;

/** A task is a real script, which waits for its reply on a named pipe. An agent is a prompt. */
function connectState(world) {
  const states = new Map();
  const turns = [];
  let scriptsSeen = 0;

  const tagFor = (step, output) => {
    const { next } = states.get(step);
    return next ? `<goto input="${output}">${next}</goto>` : `<result>${output}</result>`;
  };

  function filesOf(node, name, next) {
    states.set(node.id, { name, next, node });
    const emit = (tags) => ({ [`${name}.sh`]: `echo '${tags}'` });
    switch (node.kind) {
      case "task":
        return {
          [`${name}.sh`]: `mkfifo reply.$$; exec 3<> reply.$$
            echo "$$ $RAYMOND_WORKFLOW_ID ${node.id} $RAYMOND_INPUT" >> jobs
            read -r reply <&3; eval "$reply"`,
        };
      case "agent":
        return { [`${name}.md`]: `{{workflow_id}} ${node.id} {{input}}` };
      case "sleep":
        return emit(`<sleep for="${node.ms / 1000}s">${next}</sleep>`);
      case "wait":
      case "ask": {
        const onTimeout = node.onTimeout === "continue" ? `timeout_next="${next}"` : "";
        const timeout = `timeout="${node.timeoutMs / 1000}s" ${onTimeout}`;
        return emit(
          node.kind === "wait"
            ? `<wait event="go" key="k" ${timeout}>${next}</wait>`
            : `<ask choices="yes:${next},no:${next}" ${timeout}>Go?</ask>`,
        );
      }
      case "parallel":
        return Object.assign(
          emit(
            `${node.branches.map(({ id }) => `<fork>${id}</fork>`).join("")}<join>${next}</join>`,
          ),
          ...node.branches.map((branch) => filesOf(branch, branch.id)),
        );
    }
  }

  function scriptJob(line) {
    const [pid, runId, step, input] = line.split(" ");
    // Opened for reading too, so that the write does not block if the script is dead.
    const reply = (script) =>
      writeFileSync(world.folder.path(`reply.${pid}`), `${script}\n`, { flag: "r+" });
    return {
      runId,
      step,
      input,
      succeed: (output) => reply(`echo '${tagFor(step, output)}'`),
      fail: () => reply("echo boom >&2; exit 1"),
      isStopped: () => !isAlive(pid),
      ignoreStop() {},
    };
  }

  return {
    async define(id, nodes, title) {
      const names = nodes.map((node, index) => index === 0 ? "START" : node.id);
      const files = Object.assign(
        {},
        ...nodes.map((node, index) => filesOf(node, names[index], names[index + 1])),
      );
      const options = nodes.flatMap((node) => node.branches ?? node)
        .filter(({ kind }) => kind === "task" || kind === "agent")
        .map(({ id, retry = { max_attempts: 1 }, effect, limit, timeoutMs = 0 }) => [
          states.get(id).name,
          { retry, effect, limit, timeout: timeoutMs / 1000 },
        ]);
      files["workflow.yaml"] = JSON.stringify({
        title,
        state_options: Object.fromEntries(options),
      });
      rmSync(world.folder.path(id), { recursive: true, force: true });
      for (const [name, text] of Object.entries(files)) {
        world.folder.write({ [`${id}/${name}`]: text });
      }
      await world.post("/workflows/rescan");
    },

    isKeyOf: (stepKey, id) => stepKey.includes(`/${states.get(id).name}.`),

    poll() {
      const lines = world.folder.lines("jobs").slice(scriptsSeen);
      scriptsSeen += lines.length;
      return [...lines.map(scriptJob), ...turns.splice(0)];
    },

    /** The daemon is this form's executor. */
    loseExecutor: () => world.restart(),
    afterRestart() {},

    model({ prompt, signal, idleTimeoutMs }) {
      const [runId, step, input] = prompt.trim().split(" ");
      const { promise, resolve } = Promise.withResolvers();
      const stop = () => resolve({ kind: "stopped" });
      let hasTimedOut = false;
      if (signal.aborted) stop();
      signal.addEventListener("abort", stop);
      // It is the backend that times a turn out, after the silence that its job allows.
      if (idleTimeoutMs > 0) {
        world.clock.alarm(world.clock.nowMs() + idleTimeoutMs, () => {
          hasTimedOut = true;
          resolve({ kind: "timed_out" });
        });
      }
      turns.push({
        runId,
        step,
        input,
        succeed: (output, costUsd) =>
          resolve({ kind: "answered", text: tagFor(step, output), costUsd }),
        fail: (costUsd) => resolve({ kind: "failed", message: "boom", permanent: false, costUsd }),
        isStopped: () => signal.aborted || hasTimedOut,
        ignoreStop: () => signal.removeEventListener("abort", stop),
      });
      return promise;
    },
  };
}

/** The test is the worker, and claims only when it is polled. */
function connectStep(world) {
  const steps = stepsClient(world);
  const leases = [];
  const outputOf = (node) =>
    !node || node.kind === "sleep" || node.kind === "parallel"
      ? undefined
      : `\${steps.${node.id}.output${node.kind === "ask" ? ".text" : ""}}`;

  function nodeOf({ id, kind, ...node }, before) {
    const input = outputOf(before);
    switch (kind) {
      case "task":
      case "agent": {
        const { retry, effect, limit, timeoutMs } = node;
        return { id, kind, input, retry, effect, limit, step_timeout_ms: timeoutMs };
      }
      case "sleep":
        return { id, kind, ms: node.ms };
      case "wait":
      case "ask": {
        const timeout = { timeout_ms: node.timeoutMs, on_timeout: node.onTimeout };
        return kind === "wait"
          ? { id, kind: "wait_event", event: "go", key: "k", ...timeout }
          : { id, kind, question: "Go?", choices: ["yes", "no"], ...timeout };
      }
      case "parallel":
        return { id, kind, branches: node.branches.map((branch) => nodeOf(branch)) };
      case "child":
        return { id, kind: "subworkflow", definition: node.workflow, input };
    }
  }

  async function jobOf(lease) {
    await lease.start();
    leases.push(lease);
    return {
      runId: lease.run_id,
      step: lease.step_key.split("/").at(-1),
      input: lease.input,
      succeed: (output, costUsd) => lease.complete(output, { usage: usageOf(costUsd) }),
      fail: (costUsd) => lease.fail("retryable", {}, usageOf(costUsd)),
      isStopped: async () => (await lease.heartbeat()).status === 409,
      ignoreStop() {},
    };
  }

  const letLeasesLapse = () => letLapse(world, leases.splice(0));

  return {
    define: (id, nodes, title) =>
      steps.define(id, {
        title,
        steps: nodes.map((node, index) => nodeOf(node, nodes[index - 1])),
        output: outputOf(nodes.at(-1)),
      }),
    isKeyOf: (stepKey, id) => stepKey.split("/").at(-1) === id,
    poll: async () => await Promise.all((await steps.claim()).map(jobOf)),
    loseExecutor: letLeasesLapse,
    afterRestart: letLeasesLapse,
  };
}

const usageOf = (costUsd) =>
  costUsd ? { model: "gpt-4o", output_tokens: costUsd * 100_000 } : undefined;

/** A lease expires, and then its worker has as long again to come back. */
async function letLapse(world, leases) {
  const { attempts } = world.daemon.store;
  const allAre = (isWanted) =>
    until(() =>
      leases.every(({ lease_id }) => isWanted(attempts.byId.one({ id: +lease_id.split("_")[1] })))
    );
  world.clock.advance(TTL);
  await allAre(({ endedMs, status }) => endedMs || status === "orphaned");
  world.clock.advance(TTL);
  await allAre(({ endedMs }) => endedMs);
}
