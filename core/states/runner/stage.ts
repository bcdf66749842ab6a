import { stageDisplayFiles } from "../../asks/display.ts";
import { askFolderOf } from "../../asks/folder.ts";
import type { Engine } from "../../engine/engine.ts";
import { explain } from "../../errors.ts";
import { newAskId } from "../interpreter/ask.ts";
import type { Step, StepReport } from "./step.ts";

type Outcome = StepReport["outcome"];

/** An ask's files are copied before it opens, since no transaction can wait for that. */
export async function withStagedFiles(
  { clock, random }: Engine,
  { agent, settings }: Step,
  moved: Outcome & { kind: "moved" },
): Promise<Outcome> {
  const { move } = moved;
  if (move.kind !== "ask" || !move.ask.files || settings.onAsk === "reject") return moved;
  const { taskFolder } = agent.place;
  const id = newAskId(agent, { nowMs: clock.nowMs(), random });
  try {
    const displayed = await stageDisplayFiles(
      taskFolder,
      askFolderOf(taskFolder, id),
      move.ask.files.display,
    );
    const ask = { ...move.ask, id, displayed };
    return { ...moved, move: { kind: "ask", ask } };
  } catch (error) {
    return { kind: "blocked", reason: "ask_stage_error", message: explain(error) };
  }
}
