import type { Clock } from "../../../base/clock.ts";
import { Prices } from "../../../base/prices/prices.ts";
import { followCli } from "../follow_cli.ts";
import { withOwnHistory } from "../own_history.ts";
import type { Backend, TurnResult } from "../backend.ts";
import { claudeCommand } from "./command.ts";
import { decideOutcome } from "./outcome.ts";
import { Transcript } from "./transcript.ts";

export function createClaudeBackend(
  clock: Clock,
  prices: Prices = new Prices(undefined, clock),
): Backend {
  return {
    keepsFiles: true,
    async runTurn(slot, given, observer): Promise<TurnResult> {
      const turn = withOwnHistory(given, undefined);
      if (turn.maxCostUsd !== undefined && turn.maxCostUsd <= 0) {
        slot.release();
        return { kind: "out_of_budget", costUsd: 0 };
      }
      const transcript = new Transcript(turn, prices);
      // On SIGINT it reports what the turn has cost so far, and on SIGTERM nothing.
      const spec = { ...turn, ...claudeCommand(turn), isInterruptedFirst: true };
      const { end, complaint } = await followCli(clock, slot, spec, transcript, observer);
      const outcome = decideOutcome(transcript.ending, end, complaint);
      return { ...outcome, ...await transcript.meter.reading() };
    },
  };
}
