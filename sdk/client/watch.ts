// Following a run to its end, across broken connections and restarts of the daemon.

import { fromWire } from "../casing.ts";
import type { Connection } from "../http/connection.ts";
import { Backoff, isOutage, retrying } from "../http/retry.ts";
import type { Run, RunDetail, RunEvent } from "../types/runs.ts";

export async function* watchRun(
  connection: Connection,
  runPath: string,
  after: number,
  signal: AbortSignal | undefined,
): AsyncGenerator<RunEvent, void> {
  const eventsPath = `${runPath}/events`;
  const backoff = new Backoff();
  let lastKind: string | undefined;

  /** A daemon that stops closes its streams too, which looks just like a journal read to its end. */
  async function isNothingLeft(): Promise<boolean> {
    if ((await readRun(connection, runPath, signal)).status === "running") return false;
    const rest = { query: { after, limit: 1 }, signal };
    const { events } = await connection.call<{ events: RunEvent[] }>("GET", eventsPath, rest);
    return events.length === 0;
  }

  while (true) {
    try {
      for await (const { data } of connection.stream(eventsPath, { query: { after }, signal })) {
        const event = fromWire<RunEvent>(data);
        after = event.seq;
        lastKind = event.kind;
        backoff.reset();
        yield event;
      }
      // Only the close counts: a run that was reopened has events after a `run_ended`.
      if (lastKind === "run_ended") return;
      if (lastKind === undefined && await isNothingLeft()) return;
    } catch (error) {
      if (!isOutage(error)) throw error;
    }
    await backoff.pause(signal);
  }
}

export async function endedRun(
  connection: Connection,
  runPath: string,
  signal: AbortSignal,
): Promise<Run> {
  let after = -1;
  while (true) {
    for await (const { seq } of watchRun(connection, runPath, after, signal)) after = seq;
    const read = (): Promise<Run> => readRun(connection, runPath, signal);
    const run = await retrying(read, { shouldRetry: isOutage, signal });
    // It may have been reopened since its stream closed.
    if (run.status !== "running") return run;
  }
}

async function readRun(
  connection: Connection,
  runPath: string,
  signal?: AbortSignal,
): Promise<Run> {
  return (await connection.call<RunDetail>("GET", runPath, { signal })).run;
}
