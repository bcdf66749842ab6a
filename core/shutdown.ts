import { rfc3339 } from "./base/clock.ts";
import { RaylineError } from "./base/errors.ts";
import type { Core } from "./core.ts";
import { getRun } from "./engine/runs.ts";
import { statusOf } from "./views/state_run.ts";

type Parts = Pick<Core, "runtime" | "log">;
type Outcomes = Record<string, "quiesced" | "cancelled">;

/**
 * The daemon stops in two phases. `quiesce` lets the steps in flight finish, and `cancel` kills
 * them. Either way their runs stay active, for the next start.
 *
 * During `quiesce` only the daemon's own worker takes nothing new. All else is served and stored as
 * before, and none of it is waited for, so it cannot keep the daemon from stopping.
 */
export class Shutdown {
  /** Set by the server, to hear when the shutdown begins and when it is complete. */
  notify?: (notice: unknown) => void;
  readonly #parts: Parts;
  readonly #cancelling = Promise.withResolvers<void>();
  readonly #completed = Promise.withResolvers<Outcomes>();
  #phase: "serving" | "quiesce" | "cancel" = "serving";
  #isClosing = false;
  #killedRunIds = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Resolves when no step is left. */
  get completed(): Promise<unknown> {
    return this.#completed.promise;
  }

  get hasBegun(): boolean {
    return this.#phase !== "serving";
  }

  /** Whether the drain is over or was cut short, so that the stores are about to close. */
  get isClosing(): boolean {
    return this.#isClosing;
  }

  refuseIfClosing(): void {
    if (!this.#isClosing) return;
    throw new RaylineError({ code: "unavailable", message: "The daemon is shutting down" });
  }

  /** Begins the next phase. */
  advance(): void {
    if (this.#phase !== "serving") return this.cancel();
    this.#phase = "quiesce";
    this.#quiesce().then(this.#completed.resolve, this.#completed.reject);
  }

  cancel(): void {
    if (this.#phase === "serving") this.advance();
    if (this.#phase === "cancel") return;
    this.#phase = "cancel";
    this.#close();
    const { runtime: { worker }, log } = this.#parts;
    this.#killedRunIds = worker.busyRunIds();
    if (this.#killedRunIds.size > 0) {
      log({ level: "info", event: "shutdown_cancel", message: "Killing the steps in flight" });
    }
    worker.stop().catch(this.#completed.reject);
    this.#cancelling.resolve();
  }

  /** A line for each phase as it begins, then one for each run that was active. */
  async *report(): AsyncGenerator<string> {
    yield "quiesce\n";
    await Promise.race([this.#cancelling.promise, this.completed]);
    if (this.#phase === "cancel") yield "cancel\n";
    const outcomes = Object.entries(await this.#completed.promise);
    yield `complete\n${outcomes.map(([id, outcome]) => `${id}: ${outcome}\n`).join("")}`;
  }

  #close(): void {
    this.#isClosing = true;
    this.#parts.runtime.engine.topics.publish("shutdown");
  }

  async #quiesce(): Promise<Outcomes> {
    const { runtime: { engine: { store, clock }, worker }, log } = this.#parts;
    const active = store.runs.stateRunIds.all({ statuses: ["running"] })
      .map(({ id }) => getRun(store, id))
      .map((run) => ({ id: run.id, workflow: run.definitionId, status: statusOf(store, run) }));
    this.notify?.({
      type: "shutdown_requested",
      active_runs: active,
      requested_at: rfc3339(clock.nowMs()),
    });
    const waiting = worker.busyRunIds().size > 0
      ? " once the steps in flight finish. Ask again to kill them"
      : "";
    log({ level: "info", event: "shutdown_requested", message: `Stopping${waiting}` });
    await worker.drain();
    this.#close();
    const outcomes: Outcomes = {};
    for (const { id } of active) {
      outcomes[id] = this.#killedRunIds.has(id) ? "cancelled" : "quiesced";
    }
    this.notify?.({ type: "shutdown_complete", outcomes });
    return outcomes;
  }
}
