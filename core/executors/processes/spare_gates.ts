import type { Gate } from "./gate.ts";

const MAX_SPARES = 2;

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
      if (closed || spares.length >= MAX_SPARES) void gate.close();
      else spares.unshift(Promise.resolve(gate));
    },
    replenish() {
      // If it cannot be opened, `take` tries again and reports why.
      if (!closed && spares.length === 0) spares.push(open().catch(() => undefined));
    },
    async close() {
      closed = true;
      await Promise.all(spares.splice(0).map(async (spare) => (await spare)?.close()));
    },
  };
}
