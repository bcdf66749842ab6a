import type { Gate } from "./gate.ts";

/** A gate takes about as long to open as a short step to run, so one spare would often be late. */
const SPARES = 2;

/** Gates opened ahead of need, which takes one start of bash off each step's path. */
export interface SpareGates {
  take(): Promise<Gate>;
  /** Takes a gate that got no orders. */
  giveBack(gate: Gate): void;
  replenish(): void;
  close(): Promise<void>;
}

export function createSpareGates(open: () => Promise<Gate>): SpareGates {
  const spares: Promise<Gate | undefined>[] = [];
  let closed = false;

  return {
    async take() {
      while (spares.length > 0) {
        const gate = await spares.shift();
        if (gate && !gate.hasExited()) return gate;
        await gate?.close();
      }
      return open();
    },
    giveBack(gate) {
      if (closed || spares.length > SPARES) void gate.close();
      else spares.unshift(Promise.resolve(gate));
    },
    replenish() {
      // If it cannot be opened, `take` tries again and reports why.
      while (!closed && spares.length < SPARES) spares.push(open().catch(() => undefined));
    },
    async close() {
      closed = true;
      await Promise.all(spares.splice(0).map(async (spare) => (await spare)?.close()));
    },
  };
}
