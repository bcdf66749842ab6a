import type { Clock } from "../../clock.ts";
import type { OutputStream, ProcessEnd, ProcessSpec } from "../process.ts";
import { openDebugLog } from "./debug_log.ts";
import type { Gate } from "./gate.ts";
import { readRefusal } from "./gate_orders.ts";
import { watchSilence } from "./silence.ts";

/** How long a stopped step's last words are waited for. An escaped child may hold its pipes. */
const DRAIN_MS = 250;

/** Follows the step in a gate that has its orders, until it ends or has been stopped. */
export async function followProcess(
  gate: Gate,
  spec: ProcessSpec,
  clock: Clock,
  endGroup: (group: number) => Promise<void>,
): Promise<ProcessEnd> {
  const interruption = Promise.withResolvers<ProcessEnd>();
  const stop = (): void => interruption.resolve({ kind: "stopped" });
  const timeOut = (): void => interruption.resolve({ kind: "timed_out" });
  const silence = watchSilence(clock, spec.idleTimeoutMs, timeOut);
  const debugLog = spec.debugFile === undefined ? undefined : openDebugLog(spec.debugFile);
  let refusal: string | undefined;
  let listening = true;

  async function relay(stream: OutputStream): Promise<void> {
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    for (let isFirst = true;; isFirst = false) {
      const bytes = await gate[stream].read();
      if (!listening) return;
      const text = decoder.decode(bytes, { stream: bytes !== undefined });
      if (isFirst && stream === "stderr") refusal = readRefusal(text, spec);
      if (stream === "stderr" && refusal) return;
      if (bytes) debugLog?.write(bytes);
      if (text !== "") await silence.interrupt(spec.onOutput(stream, text));
      if (!bytes) return;
    }
  }

  spec.signal.addEventListener("abort", stop);
  // Without its gate, nobody would learn how the step ends.
  gate.status.then(({ code, signal }) => signal && interruption.resolve({ kind: "exited", code }));
  const relays = [relay("stdout"), relay("stderr")];
  let endedByItself = false;
  const ownEnd = Promise.all([gate.status, ...relays]).then(([{ code, signal }]): ProcessEnd => {
    endedByItself = signal === null;
    return refusal ? { kind: "not_started", reason: refusal } : { kind: "exited", code };
  });

  try {
    return await Promise.race([interruption.promise, ownEnd]);
  } finally {
    spec.signal.removeEventListener("abort", stop);
    silence.cancel();
    if (!endedByItself) {
      await endGroup(gate.group);
      await settledWithin(DRAIN_MS, relays);
    }
    listening = false;
    await debugLog?.close();
  }
}

async function settledWithin(limitMs: number, work: Promise<void>[]): Promise<void> {
  const expiry = Promise.withResolvers<void>();
  const timer = setTimeout(expiry.resolve, limitMs);
  await Promise.race([Promise.allSettled(work), expiry.promise]);
  clearTimeout(timer);
}
