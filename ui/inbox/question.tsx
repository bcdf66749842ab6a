import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { Code } from "../text/code.tsx";
import { Markdown } from "../text/markdown.tsx";
import { withControlsShown } from "../text/plain.ts";

/** What a person is asked, with a switch that shows its exact source text. */
export function Question({ text }: { text: string }): JSX.Element {
  const isRaw = useSignal(false);
  return (
    <>
      {isRaw.value ? <Code text={withControlsShown(text)} /> : <Markdown text={text} />}
      <button type="button" class="raw-switch" onClick={() => isRaw.value = !isRaw.value}>
        {isRaw.value ? "Show formatted" : "Show raw text"}
      </button>
    </>
  );
}
