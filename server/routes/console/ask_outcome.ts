import { RaylineError } from "../../../core/errors.ts";
import { findAsk, type SettledAsk } from "../../../core/states/asks.ts";
import { route } from "../../route.ts";
import { settledAskToWire } from "../../wire/ask.ts";
import { runOf } from "../v1/runs.ts";

export const askOutcomeRoute = route({
  method: "GET",
  path: "/v1/api/runs/:run/asks/:ask/outcome",
  summary: "Read the answer that an ask got, or that it timed out",
  scope: "read",
  reply: "Resolved",
  handle(call) {
    const { run: runId, ask: askId } = call.params;
    const ask = findAsk(call.daemon.runtime.engine.store, runOf(call).id, askId);
    if (ask && "settledMs" in ask) return settledAskToWire(ask as SettledAsk);
    throw new RaylineError({
      code: "not_found",
      message: `Run "${runId}" has no ask "${askId}" that was answered or timed out`,
    });
  },
});
