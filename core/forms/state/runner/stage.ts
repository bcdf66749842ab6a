import { stageDisplayFiles } from "../../../engine/asks/display.ts";
import { askFolderOf } from "../../../engine/asks/folder.ts";
import type { Engine } from "../../../engine/engine.ts";
import { explain } from "../../../base/errors.ts";
import { isDiskFull, type RetryWrite } from "../../../base/files.ts";
import { newAskId } from "../interpreter/ask.ts";
import type { Step, StepReport } from "./step.ts";

type Outcome = StepReport["outcome"];

/** An ask's files are copied before it opens, since no transaction can wait for that. */
export async function withStagedFiles(
  { clock, random, store }: Engine,
  { agent, settings }: Step,
  retryWrite: RetryWrite,
  moved: Outcome & { kind: "moved" },
): Promise<Outcome> {
  const { move } = moved;
  if (move.kind !== "ask" || !move.ask.files || settings.onAsk === "reject") return moved;
  const { taskFolder } = agent.place;
  const id = newAskId(agent, { nowMs: clock.nowMs(), random });
  const { display } = move.ask.files;
  try {
    store.paths.checkNotMoved();
    const displayed = await retryWrite(() =>
      stageDisplayFiles(taskFolder, askFolderOf(taskFolder, id), display)
    );
    const ask = { ...move.ask, id, displayed };
    return { ...moved, move: { kind: "ask", ask } };
  } catch (error) {
    // The wait for room ends only with a stop, which is no reason to pause.
    if (isDiskFull(error)) throw error;
    return { kind: "blocked", reason: "ask_stage_error", message: explain(error) };
  }
}
