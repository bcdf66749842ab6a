// Sending an answer, and recognising it afterwards if the reply was lost.

import type { InboxAsk, Resolved } from "../../protocol/replies/asks.ts";
import { path, post, upload } from "../api/client.ts";
import type { ChosenFiles } from "../api/drafts.ts";

export interface Answer {
  choice?: string;
  response: string;
  files: ChosenFiles;
}

export async function sendAnswer(
  ask: InboxAsk,
  { choice, response, files }: Answer,
  onProgress: (fraction: number) => void,
): Promise<void> {
  const route = path`/runs/${ask.run_id}/asks/${ask.ask_id}`;
  if (allOf(files).length === 0) return await post(route, { choice, response });
  const form = new FormData();
  if (choice !== undefined) form.append("choice", choice);
  // A browser turns the line breaks of a text field into CRLF, and leaves those of a Blob alone.
  form.append("response", new Blob([response]));
  for (const [field, list] of files) for (const file of list) form.append(field, file);
  await upload(route, form, onProgress);
}

export function isOutcomeOf({ choice, response, files }: Answer, outcome: Resolved): boolean {
  const text = [choice, response.trim() && response].filter(Boolean).join(": ");
  const sizes = (list: { size: number }[] = []) => list.map(({ size }) => size).sort().join();
  return !outcome.timed_out && (outcome.response_text ?? "").trim() === text.trim() &&
    sizes(outcome.uploaded_files) === sizes(allOf(files));
}

/** A browser refuses to read a file that has changed since it was chosen, and does not say why. */
export async function checkReadable(files: ChosenFiles): Promise<void> {
  await Promise.all(
    allOf(files).map((file) =>
      file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error(`${file.name} has changed or moved since you chose it. Choose it again.`);
      })
    ),
  );
}

function allOf(files: ChosenFiles): File[] {
  return [...files.values()].flat();
}
