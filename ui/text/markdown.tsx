// Markdown becomes elements, never HTML: a tag in it is shown as written, and no image is fetched.
// People approve what they read here, so a mark that may be part of a name, a glob, a sum or a path
// stays as it was typed, and nothing that Markdown would hide is hidden.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { Code, MAX_SHOWN_CHARS } from "./code.tsx";
import { BOLD, plain } from "./plain.ts";

/** The parser's time grows with the square of a block's marks. Past this, text is shown as it is. */
const MAX_MARKS = 1500;

export function Markdown({ text }: { text: string }): JSX.Element {
  return useMemo(() => {
    if (text.length > MAX_SHOWN_CHARS || isSlowToParse(plain(text))) return <Code text={text} />;
    try {
      return <div class="prose">{all(Lexer.lex(plain(text), { gfm: true, breaks: true }))}</div>;
    } catch {
      // Quotes nested thousands deep overflow the parser's stack.
      return <Code text={text} />;
    }
  }, [text]);
}

function isSlowToParse(text: string): boolean {
  const marks = text.split("\n\n").map((block) => block.match(/[*_~]|[-+] /g)?.length ?? 0);
  return marks.reduce((sum, amount) => sum + amount ** 2, 0) > MAX_MARKS ** 2;
}

function all(tokens: Token[] = []): ComponentChildren[] {
  return tokens.map((token, index) =>
    token.type === "strong" && isBold(tokens, index)
      ? <strong key={index}>{all(token.tokens)}</strong>
      : element(token as MarkedToken)
  );
}

function isBold(tokens: Token[], index: number): boolean {
  const before = tokens[index - 1]?.raw.slice(-1) ?? "";
  const after = tokens[index + 1]?.raw.slice(0, 4) ?? "";
  return (before + tokens[index]!.raw + after).search(BOLD) === before.length;
}

function element(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "heading":
      return token.depth <= 2 ? <h3>{all(token.tokens)}</h3> : <h4>{all(token.tokens)}</h4>;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>;
    case "list":
      return token.ordered ? <ol>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      // Keep the typed marker: the item may be a line of a diff, or be numbered out of order.
      return <li style={{ listStyleType: `"${/\S+/.exec(token.raw)} "` }}>{all(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return hasSpareCells(token) ? verbatim(token) : table(token);
    case "code":
      return /\s/.test(token.lang ?? "")
        ? verbatim(token)
        : <Code text={token.text} language={token.lang} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
    case "image":
      return link(token);
    case "html":
      return token.block ? verbatim(token) : token.raw;
    case "def":
      return verbatim(token);
    case "text":
      return token.tokens ? all(token.tokens) : token.raw;
    case "br":
      return token.raw.startsWith("\\") ? ["\\", <br key="break" />] : <br />;
    case "hr":
      return <hr />;
    case "space":
      return null;
    default:
      return token.raw;
  }
}

function verbatim({ raw }: Token): JSX.Element {
  return <p class="verbatim">{raw.trimEnd()}</p>;
}

function link({ raw, href, text, tokens }: Tokens.Link | Tokens.Image): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return raw;
  const to = (label: string) => <a href={href} target="_blank" rel="noopener noreferrer">{label}
  </a>;
  return raw === `[${text}](${href})` ? <>{all(tokens)} ({to(href)})</> : to(raw);
}

/** Markdown drops the cells of a row that is longer than the header. */
function hasSpareCells({ raw, header }: Tokens.Table): boolean {
  const cellsOf = (row: string) => row.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
  return raw.split("\n").some((row) => cellsOf(row).length > header.length);
}

function table({ header, rows }: Tokens.Table): JSX.Element {
  const cells = (row: Tokens.TableCell[], Cell: "th" | "td") =>
    row.map(({ align, tokens }, index) => (
      <Cell key={index} style={{ textAlign: align }}>{all(tokens)}</Cell>
    ));
  return (
    <table tabIndex={0}>
      <thead>
        <tr>{cells(header, "th")}</tr>
      </thead>
      <tbody>{rows.map((row, index) => <tr key={index}>{cells(row, "td")}</tr>)}</tbody>
    </table>
  );
}
