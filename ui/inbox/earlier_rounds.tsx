import type { JSX } from "preact";
import type { Resolved } from "../../protocol/replies/asks.ts";
import { get, path } from "../api/client.ts";
import { useResource } from "../api/resource.ts";
import { When } from "../parts/time.tsx";
import { Code } from "../text/code.tsx";
import { plural } from "../text/format.ts";
import { Markdown } from "../text/markdown.tsx";
import { FilePreviews } from "./file_preview.tsx";

const MAX_ROUNDS_SHOWN = 20;

/** This run's earlier asks, with their answers. */
export function EarlierRounds(
  { runId, askId }: { runId: string; askId: string },
): JSX.Element | null {
  const resolved = useResource(() => get<Resolved[]>(path`/runs/${runId}/resolved-inputs`), [
    runId,
  ]);
  const rounds = resolved.data.value?.filter((round) => round.ask_id !== askId) ?? [];
  if (rounds.length === 0) return null;
  return (
    <details>
      <summary>
        {plural(rounds.length, "earlier round")}
        {rounds.length > MAX_ROUNDS_SHOWN && `, the last ${MAX_ROUNDS_SHOWN} shown`}
      </summary>
      {rounds.slice(-MAX_ROUNDS_SHOWN).map((round) => (
        <div key={round.ask_id} class="stack round">
          <Markdown text={round.prompt ?? ""} />
          <p class="muted">
            {round.timed_out ? "Timed out" : "Answered"} <When at={round.resolved_at} />
          </p>
          {round.response_text && <Code text={round.response_text} />}
          <FilePreviews
            runId={runId}
            askId={round.ask_id}
            files={[...round.staged_files ?? [], ...round.uploaded_files ?? []]}
            folded
          />
        </div>
      ))}
    </details>
  );
}
