// Takes one test's run from its launch to its end, on the real engine. It stops the run at the
// first mismatch, and moves the clock only while no step is queued or running.

import { basename, join } from "node:path";
import { stateEventOf } from "../../../protocol/state_events.ts";
import { type Clock, systemClock } from "../../base/clock.ts";
import { textOf } from "../../base/json.ts";
import { answerAsk, askOf } from "../../engine/asks/asks.ts";
import { cancelRun } from "../../engine/endings.ts";
import type { Recorded, Tx } from "../../engine/engine.ts";
import { tellAgent } from "../../engine/messages.ts";
import { getRun, runValue } from "../../engine/runs.ts";
import { deliver } from "../../engine/waits.ts";
import { type Agent, agentAt, isAtScript, loadAgent, stepKeyOf } from "../../forms/state/agent.ts";
import { checkEntry, launchRun } from "../../forms/state/launch.ts";
import { pinScope } from "../../forms/state/pins.ts";
import { prepareWorkspace } from "../../forms/state/workspace.ts";
import { createRuntime, type Runtime } from "../../runtime.ts";
import type { Store } from "../../store/store.ts";
import type { Wait } from "../../store/waits.ts";
import { createBackends } from "../../worker/agents/registry.ts";
import { checkCleanup, checkEnding, checkResult, mismatch } from "./mismatches.ts";
import {
  respondToAsk,
  respondToWait,
  type Response,
  scriptedModel,
  ScriptedReplies,
} from "./scripted_replies.ts";
import type { Answer, Delivery, Reply, ScriptStub, TestCase } from "./test_case.ts";
import {
  RUN_ID,
  scopesWithStubs,
  STUBS_VARIABLE,
  type TestProject,
  writeStub,
} from "./test_project.ts";
import { checkDiff } from "./test_workspace.ts";
import type { VisitLog } from "./visit_log.ts";

const runId = RUN_ID;

export class TestDriver {
  readonly #test: TestCase;
  readonly #project: TestProject;
  readonly #store: Store;
  readonly #visitLog: VisitLog;
  readonly #clock = jumpingClock();
  readonly #replies: ScriptedReplies<Reply>;
  readonly #scripts: ScriptedReplies<ScriptStub>;
  readonly #asks: ScriptedReplies<Answer>;
  readonly #waits: ScriptedReplies<Delivery>;
  /** The step keys of the waits already handled. Not their ids, which SQLite reuses. */
  readonly #met = new Set<string>();
  readonly #stubsDir: string;
  #cancelledStepKey?: string;

  constructor(test: TestCase, project: TestProject, store: Store, visitLog: VisitLog) {
    this.#test = test;
    this.#project = project;
    this.#store = store;
    this.#visitLog = visitLog;
    this.#replies = new ScriptedReplies(test, "replies", test.replies);
    this.#scripts = new ScriptedReplies(test, "scripts", test.scripts);
    this.#asks = new ScriptedReplies(test, "asks", test.asks);
    this.#waits = new ScriptedReplies(test, "waits", test.waits);
    this.#stubsDir = join(project.scratchDir, "stubs");
  }

  /** Throws the first mismatch. */
  async run(): Promise<void> {
    const { pool, env, scratchDir, fail } = this.#project;
    const agentOf = (id: string) => this.#agent(id);
    const tell = (id: string, text: string): Promise<number> =>
      runtime.engine.command((tx) => tellAgent(tx, runId, id, text));
    const model = scriptedModel({ replies: this.#replies, agentOf, tell, scratchDir, fail });
    await using runtime = createRuntime({
      pool,
      store: this.#store,
      onlyRunId: runId,
      clock: this.#clock,
      backends: createBackends(() => model),
      env,
      report: fail,
    });
    runtime.failure.then(fail);
    runtime.engine.beforeCommit.add((tx, entry) => this.#cancelIfDue(tx, entry));
    runtime.engine.afterCommit.add((entry) => this.#observe(entry, runtime));
    await this.#launch(runtime);
    await runtime.start();
    await this.#follow(runtime);
    await runtime.worktrees.close(runId);
    this.#checkEnd();
    await checkDiff(this.#store, this.#project, {}, this.#test.expect.diffContains);
  }

  async #launch({ engine }: Runtime): Promise<void> {
    const { scope, start, input, worktree } = this.#test;
    const { pool, env, workDir: launchDir } = this.#project;
    checkEntry(scope, start);
    const workspace = await prepareWorkspace(pool, env, {
      manifest: scope.manifest,
      launchDir,
      worktree,
    });
    await engine.command((tx) => {
      launchRun(tx, {
        runId,
        workflowId: basename(scope.location),
        scope,
        state: start,
        input,
        settings: {
          ...this.#project.settings,
          launchDir,
          workspace,
          onAsk: "wait",
          isServed: true,
          manifestEnvironment: scope.manifest.environment,
          environment: { ...this.#test.environment, [STUBS_VARIABLE]: this.#stubsDir },
        },
      });
      for (const stubbed of scopesWithStubs(this.#test)) pinScope(tx.store, runId, stubbed);
    });
  }

  /** In the commit that starts the state, so that its process never begins. */
  #cancelIfDue(tx: Tx, entry: Recorded): void {
    const { cancelAt } = this.#test;
    const event = cancelAt && !this.#cancelledStepKey ? stateEventOf(entry) : undefined;
    if (event?.kind !== "state_started") return;
    const agent = this.#agent(event.agent_id);
    const { scope, state } = agent.location;
    if (scope !== cancelAt?.scope.location || state !== cancelAt.state) return;
    this.#cancelledStepKey = stepKeyOf(agent);
    cancelRun(tx, runId);
    tx.runDeferred();
  }

  /** Called with a state's start event before its process starts. */
  #observe(entry: Recorded, { worker }: Runtime): void {
    const event = stateEventOf(entry);
    if (event?.kind !== "state_started") return;
    try {
      const agent = this.#agent(event.agent_id);
      this.#visitLog.note(agent);
      if (stepKeyOf(agent) === this.#cancelledStepKey) return;
      if (!isAtScript(agent) || this.#test.scripts.length === 0) return;
      const stub = this.#scripts.has(agent)
        ? this.#scripts.take(agent, "needs a stand-in")
        : undefined;
      writeStub(this.#stubsDir, agent.id, stub);
    } catch (mismatch) {
      this.#project.fail(mismatch);
      // At once, so that a script which the test did not mean to run never starts.
      worker.stop().catch(this.#project.fail);
    }
  }

  async #follow({ engine }: Runtime): Promise<void> {
    const { signal } = this.#project;
    const store = this.#store;
    while (!signal.aborted && getRun(store, runId).status === "running") {
      const waits = store.waits.ofRun.all({ runId }).filter((one) => !this.#met.has(one.stepKey));
      if (waits.length > 0) {
        const responses = await Promise.all(waits.map((wait) => this.#respondTo(wait)));
        await engine.command((tx) =>
          waits.forEach((wait, index) => {
            const response = responses[index];
            if (!response || !tx.store.waits.byStep.get(wait)) return;
            const { payload, uploaded, by: name = "" } = response;
            if (wait.kind === "event") return deliver(tx, wait, { id: wait.event }, payload);
            // One command gives every answer, so that no agent runs ahead of the others.
            const by = { name, role: "member" } as const;
            answerAsk({ ...tx, by }, runId, wait.event, { response: textOf(payload), uploaded });
          })
        );
        continue;
      }
      const [timer] = store.timers.earliestOfRun.all({ runId, limit: 1 });
      if (timer && !store.attempts.anyActive.get({ runId })) this.#clock.jumpTo(timer.dueMs);
      await engine.topics.next(`journal:${runId}`, signal);
    }
    signal.throwIfAborted();
  }

  async #respondTo(wait: Wait): Promise<Response> {
    this.#met.add(wait.stepKey);
    const agent = agentAt(this.#store, this.#store.attempts.byId.one(wait));
    if (wait.kind === "event") return respondToWait(this.#waits, agent, wait);
    return await respondToAsk(
      this.#asks,
      agent,
      wait,
      askOf(this.#store, wait),
      (expected) => checkDiff(this.#store, this.#project, { at: wait.stepKey }, expected),
    );
  }

  #checkEnd(): void {
    const { expect, cancelAt } = this.#test;
    if (cancelAt && !this.#cancelledStepKey) {
      throw mismatch(
        cancelAt.at,
        `the run never came to ${cancelAt.state}, so it was not cancelled`,
      );
    }
    const result = textOf(runValue(this.#store, runId, "output") ?? "");
    checkEnding(expect, getRun(this.#store, runId), result);
    checkCleanup(expect, getRun(this.#store, runId));
    this.#visitLog.checkComplete();
    checkResult(expect, result);
    for (const section of [this.#replies, this.#scripts, this.#asks, this.#waits]) {
      section.checkUsedUp();
    }
  }

  #agent(id: string): Agent {
    return loadAgent(this.#store, runId, id);
  }
}

export interface JumpingClock extends Clock {
  jumpTo(atMs: number): void;
}

/** Real time plus the jumps so far. A script that runs between two jumps is timed as in any run. */
function jumpingClock(): JumpingClock {
  let aheadMs = 0;
  const resets = new Set<() => void>();
  const nowMs = () => systemClock.nowMs() + aheadMs;
  return {
    nowMs,
    onSuspension: systemClock.onSuspension,
    alarm(atMs, wake) {
      const set = () =>
        systemClock.alarm(atMs - aheadMs, () => {
          resets.delete(reset);
          wake();
        });
      const reset = () => {
        cancel();
        cancel = set();
      };
      let cancel = set();
      resets.add(reset);
      return () => {
        resets.delete(reset);
        cancel();
      };
    },
    jumpTo(atMs) {
      aheadMs += Math.max(0, atMs - nowMs());
      for (const reset of resets) reset();
    },
  };
}
