// Agent runs go on while their machines are killed, frozen, cut off and wiped.
//
// `deno task faults` adds the long form: several runs at once, and faults at random moments.
// It sets FAULTS to how many. SEED repeats their order, though not their timing.

import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "expect";
import { seededDice } from "../simulation/dice.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { NO_NETWORK_NAMESPACES } from "../support/network.ts";
import { IS_ON_POSTGRES } from "../support/postgres.ts";
import { until } from "../support/until.ts";
import { createCluster, FAULTS } from "./cluster.ts";

// A round is a turn that makes a file, a script that checks all earlier work and adds its own, and a
// payment. While the file `hold` names a step's round and state, that step waits in its middle.
const WAIT = `wait_if_held() {
  while [ "$(cat "$SHARED/hold" 2>/dev/null)" = "$n $1" ]; do printf "$n $1" > "$SHARED/held"; sleep 0.2; done
}
n=$RAYMOND_INPUT`;
const FLOW = {
  "flow/workflow.yaml":
    "queue: far\nworkspace: worktree\nstate_options: { PAY: { effect: at_most_once } }",
  "flow/START.sh": `echo "<goto input='1'>TURN</goto>"`,
  "flow/TURN.md": "Make ROUND-{{input}}",
  "flow/WORK.sh": `${WAIT}
    for ((i = 1; i <= n; i++)); do
      [ -e turn-$i ] || lacks+=" turn-$i"
      ((i == n)) || git cat-file -e HEAD:work-$i || lacks+=" work-$i"
      ((i == n)) || [ -e loose-$i -a -e "$RAYMOND_TASK_FOLDER/note-$i" ] || lacks+=" loose-or-note-$i"
    done
    [ -z "$lacks" ] || { echo "<result>round $n lacks$lacks</result>"; exit; }
    touch work-$n loose-$n "$RAYMOND_TASK_FOLDER/note-$n"
    git add work-$n && { git diff --cached --quiet || git commit -qm "Round $n"; } || exit
    wait_if_held WORK
    echo "<goto input='$n'>PAY</goto>"`,
  "flow/PAY.sh": `${WAIT}
    echo "$n" >> "$SHARED/$RAYMOND_WORKFLOW_ID"
    wait_if_held PAY
    echo "<goto input='$n'>NEXT</goto>"`,
  "flow/NEXT.sh": `n=$RAYMOND_INPUT
    if [ -e "$SHARED/last" ] && ((n >= $(cat "$SHARED/last"))); then echo "<result>$n</result>"
    else echo "<goto input='$((n + 1))'>TURN</goto>"; fi`,
};

const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

async function createTrial(leaseTtlMs) {
  await using held = new AsyncDisposableStack();
  const shared = held.use(createFolder());
  const wrongConversations = [];
  // It believes its conversation, as a real model does, and does not make a file twice.
  const model = held.use(startMockModel(async ({ userTexts, body }) => {
    const asked = [...new Set(userTexts.join().match(/(?<=ROUND-)\d+/g))].map(Number);
    const round = asked.at(-1);
    const has = (n) => JSON.stringify(body.messages).includes(`touch turn-${n}"`);
    if (asked.join() !== upTo(round).join() || !upTo(round - 1).every(has)) {
      wrongConversations.push(asked);
    }
    if (!has(round)) return { tool: "Bash", input: { command: `touch turn-${round}` } };
    while (shared.read("hold") === `${round} TURN`) {
      shared.write({ held: `${round} TURN` });
      await sleep(200);
    }
    return `<goto input="${round}">WORK</goto>`;
  }));
  const cluster = held.use(
    await createCluster(FLOW, { model, leaseTtlMs, env: { SHARED: shared.dir } }),
  );
  const detailOf = async ({ id }) => (await cluster.get(`/v1/api/runs/${id}`)).body;

  /** Does what a person would for a payment whose outcome is unknown. True once the run has succeeded. */
  async function tend(run) {
    const { run: { status, error }, attempts } = await detailOf(run);
    if (status !== "failed") return status === "succeeded";
    expect(error).toMatch(/paused at PAY.sh: .* outcome is unknown/);
    const round =
      attempts.filter((one) => one.step_key.includes("WORK") && one.status === "succeeded").length;
    const isPaid = shared.lines(run.id).includes(`${round}`);
    const how = isPaid ? { goto: "NEXT", input: `${round}` } : { force: true };
    expect((await cluster.post(`/v1/api/runs/${run.id}/retry`, how)).status).toBe(200);
    return false;
  }

  /** Gives how many rounds it had. */
  async function checkEnding(run) {
    await until(() => sleep(200).then(() => tend(run)));
    const { result } = await run.read();
    expect(result).toMatch(/^\d+$/);
    const rounds = upTo(Number(result));
    expect(shared.lines(run.id)).toEqual(rounds.map(String));
    expect(wrongConversations).toEqual([]);

    const { path, branch } = await until(async () =>
      (await detailOf(run)).workspaces.find((one) => one.kept_because)
    );
    const named = (...kinds) => kinds.flatMap((kind) => rounds.map((n) => `${kind}-${n}`)).sort();
    const namesIn = (dir) => [...Deno.readDirSync(dir)].map(({ name }) => name).sort();
    expect(namesIn(path)).toEqual([".git", "flow", ...named("loose", "turn", "work")]);
    expect(namesIn(cluster.project.path(`.raymond/tasks/${run.id}/main`))).toEqual(named("note"));
    expect(cluster.project.git("log", "--reverse", "--format=%s", branch).split("\n"))
      .toEqual(["First", ...rounds.map((n) => `Round ${n}`)]);
    return rounds.length;
  }

  held.defer(() => shared.write({ hold: "" }));
  const kept = held.move();
  return {
    ...cluster,
    shared,
    detailOf,
    tend,
    checkEnding,
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}

function faultTest(name, leaseTtlMs, isWanted, story) {
  // The tests' PostgreSQL is on loopback, which the daemon's namespace cannot reach.
  Deno.test({ name, ignore: NO_NETWORK_NAMESPACES || IS_ON_POSTGRES || !isWanted }, async () => {
    await using trial = await createTrial(leaseTtlMs);
    try {
      await story(trial);
    } catch (error) {
      console.log(trial.log().join("\n"));
      throw error;
    }
  });
}

const SHORT_LEASE_MS = 2000;

faultTest(
  "a run outlasts each fault of its daemon and of its worker, in the middle of a step",
  SHORT_LEASE_MS,
  true,
  async (trial) => {
    const { shared, daemon, workers, detailOf, tend } = trial;
    const story = [
      ["1 TURN", "daemon", "killed"],
      ["1 WORK", "worker", "frozen"],
      ["1 PAY", "daemon", "cut"],
      ["2 TURN", "worker", "cut"],
      ["2 WORK", "daemon", "frozen"],
      ["2 PAY", "worker", "killed"],
      ["3 WORK", "worker", "wiped"],
    ];
    shared.write({ hold: story[0][0], last: "3" });
    const run = await trial.start("flow");
    for (const [index, [step, victim, fault]] of story.entries()) {
      const [, state] = step.split(" ");
      const attemptsOf = async () =>
        (await detailOf(run)).attempts.filter(({ step_key }) => step_key.includes(state));
      await until(() => sleep(200).then(() => tend(run)).then(() => shared.read("held") === step));
      const attempt = (await attemptsOf()).findLast((one) => one.lease_owner);
      const worker = workers.find((one) => attempt.lease_owner.startsWith(one.id()));

      const mend = await FAULTS[fault](victim === "daemon" ? daemon : worker);
      // A worker stays away until its step has been given up.
      const isOver = async () =>
        (await attemptsOf()).find((one) =>
          one.step_key === attempt.step_key && one.attempt === attempt.attempt
        ).ended_at;
      await (victim === "daemon"
        ? sleep(SHORT_LEASE_MS / 2)
        : until(() => sleep(500).then(isOver)));
      await mend();
      shared.write({ hold: story[index + 1]?.[0] ?? "" });
    }
    expect(await trial.checkEnding(run)).toBe(3);
  },
);

const faultCount = Number(Deno.env.get("FAULTS") ?? 0);
const LONG_LEASE_MS = 3000;

faultTest(
  "runs side by side outlast faults at any moment",
  LONG_LEASE_MS,
  faultCount > 0,
  async (trial) => {
    const { shared, daemon, workers, tend } = trial;
    const seed = Number(Deno.env.get("SEED") ?? Date.now() % 1e6);
    console.log(`SEED=${seed}`);
    const { below } = seededDice(seed);
    const runs = await Promise.all(upTo(3).map(() => trial.start("flow")));
    const all = [daemon, ...workers].flatMap((machine) =>
      Object.keys(FAULTS).map((fault) => ({ machine, fault }))
    )
      .filter(({ machine, fault }) => machine !== daemon || fault !== "wiped");
    for (let count = 0, left = []; count < faultCount; count++) {
      if (left.length === 0) left = [...all];
      const [{ machine, fault }] = left.splice(below(left.length), 1);
      await sleep(1000 + below(5000));
      // It may end before the lease lapses, before the worker is lost, or after.
      const lastsMs = below(4 * LONG_LEASE_MS);
      console.log(`${new Date().toISOString()} ${machine.name} is ${fault} for ${lastsMs} ms`);
      const mend = await FAULTS[fault](machine);
      await sleep(lastsMs);
      await mend();
      for (const run of runs) await tend(run);
    }
    shared.write({ last: "0" });
    for (const run of runs) console.log(`${run.id} had ${await trial.checkEnding(run)} rounds`);
    // None has given up.
    expect([daemon, ...workers].map(({ process }) => process.code)).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
    expect(trial.log().filter((line) => /^\S+ \w+ error:/.test(line))).toEqual([]);
  },
);
