import type { Clock } from "../../../base/clock.ts";
import { followCli } from "../follow_cli.ts";
import { withOwnHistory } from "../own_history.ts";
import type { Backend, TurnResult } from "../backend.ts";
import { piCommand } from "./command.ts";
import { decideOutcome } from "./outcome.ts";
import { Transcript } from "./transcript.ts";

export function createPiBackend(clock: Clock): Backend {
  return {
    keepsFiles: true,
    async runTurn(slot, given, observer): Promise<TurnResult> {
      const turn = withOwnHistory(given, "pi");
      if (turn.maxCostUsd !== undefined && turn.maxCostUsd <= 0) {
        slot.release();
        return { kind: "out_of_budget", costUsd: 0 };
      }
      const transcript = new Transcript(turn);
      const signal = AbortSignal.any([turn.signal, transcript.overspent]);
      const spec = { ...turn, ...piCommand(turn), signal };
      const ended = await followCli(clock, slot, spec, transcript, observer);
      const outcome = decideOutcome(transcript, ended, turn, clock.nowMs());
      const isCutShort = outcome.kind === "stopped" && !turn.signal.aborted;
      return { ...isCutShort ? { kind: "out_of_budget" } : outcome, ...transcript.meter.reading() };
    },
  };
}
