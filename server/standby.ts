// A daemon on PostgreSQL. It keeps its port, and leads whenever it can have the database's lock.

import { sleep, systemClock } from "../core/base/clock.ts";
import { explain, RaylineError } from "../core/base/errors.ts";
import { markAsOnPostgres } from "../core/base/pool.ts";
import { checkWorkflows } from "../core/core.ts";
import { awaitLead, isTemporary, type Lead, tryToLead } from "../core/services/leadership.ts";
import { openFront } from "./front/front.ts";
import { LOOPBACK, urlOf } from "./http/listen.ts";
import { serve, type ServeOptions, type Serving } from "./serve.ts";

/** Long enough for the last work of a lost lead to end, and for a healthy standby to come first. */
const REST_MS = 1000;

/**
 * `whileLeading` resolves once the daemon has been shut down, and rejects with its failure.
 * `stopping` ends a wait for the lead. A database that cannot be used at start-up is an error.
 */
export async function leadOrStandBy(
  options: ServeOptions,
  whileLeading: (serving: Serving) => Promise<void>,
  stopping: AbortSignal,
): Promise<void> {
  const { pool, log, host = LOOPBACK, port } = options;
  const report = (error: unknown) =>
    log({ level: "error", event: "error", message: explain(error) });
  await using front = await openFront(host, port, report);
  const url = urlOf(front.addr);
  let endLead: (error: unknown) => void = () => {};
  using _ = onUncaught((error) => endLead(error));

  let lastSaid = "";
  function standBy(problem?: unknown): void {
    front.refuseAs(problem ? "away" : "standby");
    const message = problem
      ? `Waiting for the database. ${explain(problem)}`
      : `Standing by on ${url}, since another daemon leads`;
    const event = problem ? "database_away" : "standing_by";
    if (event !== lastSaid) log({ level: problem ? "warn" : "info", event, message });
    lastSaid = event;
  }

  /** Resolves with whether the daemon should go on, as a standby. */
  async function leadUntilLost(lead: Lead, options: ServeOptions): Promise<boolean> {
    const uncaught = new Promise((resolve) => endLead = resolve);
    let serving: Serving | undefined;
    lastSaid = "";
    try {
      await using started = serving = await serve({ ...options, lead }, front);
      const failure = Promise.race([started.failure, uncaught]);
      // Its steps may take seconds to stop, and callers should not wait for that.
      failure.then(() => serving && front.refuseAs("away"));
      await whileLeading({ ...started, failure });
      return false;
    } catch (error) {
      if (!isTemporary(error) || serving?.core.shutdown.hasBegun) throw error;
      const message = `No longer leading, and its steps are stopped. ${explain(error)}`;
      log({ level: "warn", event: "lead_lost", message });
      front.refuseAs("away");
      return true;
    } finally {
      serving = undefined;
    }
  }

  const first = tryToLead(pool);
  markAsOnPostgres(pool);
  if (first) {
    if (!await leadUntilLost(first, options)) return;
    await sleep(systemClock, REST_MS);
  } else if (options.clean) {
    const message = "Another daemon leads, so --clean has set nothing aside";
    throw new RaylineError({ code: "conflict", message, hint: "Stop every daemon first" });
  } else {
    await checkWorkflows(options);
    const message = "A standby launches nothing, even once it leads";
    if (options.launchIds.length > 0) log({ level: "warn", event: "config", message });
  }
  // A takeover is no start-up: the runs go on as they were.
  const forTakeover = { ...options, clean: false, launchIds: [] };
  for (let lead; (lead = await awaitLead(options, standBy, stopping));) {
    if (!await leadUntilLost(lead, forTakeover)) return;
    await sleep(systemClock, REST_MS);
  }
}

/** Background work takes reads for granted, which SQLite's are. Here any of them may fail. */
function onUncaught(handle: (error: unknown) => void): Disposable {
  const listening = new AbortController();
  const take = (event: Event, error: unknown) => {
    if (!isTemporary(error)) return;
    event.preventDefault();
    handle(error);
  };
  const { signal } = listening;
  addEventListener("error", (event) => take(event, event.error), { signal });
  addEventListener("unhandledrejection", (event) => take(event, event.reason), { signal });
  return { [Symbol.dispose]: () => listening.abort() };
}
