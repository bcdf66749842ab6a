// The program of the thread that `thread.ts` starts. The build bundles it on its own.

import { systemClock } from "../../base/clock.ts";
import { explain } from "../../base/errors.ts";
import { openStore, type Store } from "../../store/store.ts";
import { Pipeline } from "../pipeline.ts";
import { TraceDatabase } from "../trace_database.ts";
import { writeSlice } from "./slice.ts";
import type { ThreadReply, ThreadRequest } from "./thread.ts";

const port = self as unknown as MessagePort;
let store: Store | undefined;
let db: TraceDatabase | undefined;

async function handle(request: ThreadRequest): Promise<ThreadReply> {
  try {
    store ??= openStore(request.runStore, { readOnly: true });
    db ??= new TraceDatabase(request.traceStore, { isSoleWriter: false });
    const clock = { ...systemClock, nowMs: () => request.nowMs };
    const pipeline = new Pipeline(db, { store, clock }, request.options);
    return { result: await writeSlice(store, pipeline, request.slice) };
  } catch (error) {
    close();
    return { problem: explain(error) };
  } finally {
    // A file is closed after each slice. If it stayed open while it was replaced, closing it later
    // would release the locks of the main thread's new connection.
    if (typeof request.traceStore === "string") closeTraces();
  }
}

function closeTraces(): void {
  db?.[Symbol.dispose]();
  db = undefined;
}

function close(): void {
  closeTraces();
  store?.[Symbol.dispose]();
  store = undefined;
}

port.onmessage = async ({ data: request }: MessageEvent<ThreadRequest | "stop">) => {
  if (request === "stop") close();
  port.postMessage(request === "stop" ? {} : await handle(request));
};
port.postMessage({});
