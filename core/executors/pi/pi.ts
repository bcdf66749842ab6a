import type { Clock } from "../../clock.ts";
import { followCli } from "../agents/follow_cli.ts";
import { withOwnHistory } from "../agents/own_history.ts";
import type { Backend, Turn, TurnOutcome, TurnResult } from "../backend.ts";
import { piCommand } from "./command.ts";
import { decideOutcome } from "./outcome.ts";
import { Transcript } from "./transcript.ts";

export function createPiBackend(clock: Clock): Backend {
  return {
    async runTurn(slot, given, observer): Promise<TurnResult> {
      const turn = withOwnHistory(given, "pi");
      const refusal = refusalOf(turn);
      if (refusal) {
        slot.release();
        return { ...refusal, costUsd: 0 };
      }
      const transcript = new Transcript(turn);
      const signal = AbortSignal.any([turn.signal, transcript.overspent]);
      const spec = { ...turn, ...piCommand(turn), signal };
      const ended = await followCli(clock, slot, spec, transcript, observer);
      const outcome = decideOutcome(transcript.lastReply, ended);
      const isCutShort = outcome.kind === "stopped" && !turn.signal.aborted;
      return { ...isCutShort ? { kind: "out_of_budget" } : outcome, ...transcript.meter.reading() };
    },
  };
}

function refusalOf({ maxCostUsd, prompt }: Turn): TurnOutcome | undefined {
  if (maxCostUsd !== undefined && maxCostUsd <= 0) return { kind: "out_of_budget" };
  // pi would exit 0 without a word.
  if (prompt.trim() !== "") return undefined;
  return { kind: "failed", message: "The state's prompt is empty. Give it text", permanent: true };
}
