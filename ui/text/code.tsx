import type { ComponentChildren, JSX } from "preact";
import { CopyButton, DownloadButton } from "../parts/buttons.tsx";
import { count } from "./format.ts";
import { plain } from "./plain.ts";

export const MAX_SHOWN_CHARS = 64 * 1024;

const JSON_TOKEN =
  /("(?:[^"\\\n]|\\.)*"(?=:))|("(?:[^"\\\n]|\\.)*")|(-?\d[\d.e+-]*|true|false|null)/g;

interface CodeProps {
  text: string;
  /** `json` and `diff` are coloured. A diff is also detected by its hunks. */
  language?: string;
}

export function Code({ text, language }: CodeProps): JSX.Element {
  const shown = plain(text.slice(0, MAX_SHOWN_CHARS)).trimEnd();
  const isDiff = language === "diff" || /^@@ -\d+(,\d+)? \+\d+(,\d+)? @@/m.test(shown);
  return (
    <div class="code">
      <pre tabIndex={0} class={isDiff ? "diff" : undefined}>
        <code>{isDiff ? diffLines(shown) : language === "json" ? jsonTokens(shown) : shown}</code>
      </pre>
      <CopyButton text={text} />
      {text.length > MAX_SHOWN_CHARS && (
        <p class="row spread muted">
          The first {count(MAX_SHOWN_CHARS)} of {count(text.length)} characters.
          <DownloadButton name="value.txt" load={() => Promise.resolve(new Blob([text]))}>
            Download all
          </DownloadButton>
        </p>
      )}
    </div>
  );
}

/** Text as it is, and any other JSON indented. */
export function Value({ value }: { value: unknown }): JSX.Element {
  if (typeof value === "string") return <Code text={value} />;
  return <Code text={JSON.stringify(value, null, 2)} language="json" />;
}

function diffLines(text: string): JSX.Element[] {
  return text.split("\n").map((line, index) => (
    <span key={index} class={diffClass(line)}>{`${line}\n`}</span>
  ));
}

function diffClass(line: string): string | undefined {
  if (/^(diff |index |--- |\+\+\+ )/.test(line)) return "file-line";
  if (line.startsWith("@@")) return "hunk";
  return line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : undefined;
}

function jsonTokens(text: string): ComponentChildren[] {
  const pieces: ComponentChildren[] = [];
  let end = 0;
  for (const { 0: token, 1: name, 2: string, index } of text.matchAll(JSON_TOKEN)) {
    const kind = name ? "json-name" : string ? undefined : "json-literal";
    pieces.push(text.slice(end, index), <span class={kind}>{token}</span>);
    end = index + token.length;
  }
  return [...pieces, text.slice(end)];
}
