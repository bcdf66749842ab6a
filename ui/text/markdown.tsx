// Markdown becomes elements, never HTML: a tag in it is shown as written, and no image is fetched.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { Code, MAX_SHOWN_CHARS } from "./code.tsx";
import { plain } from "./plain.ts";

/** The parser's time grows with the square of a block's marks. Past this, text is shown as it is. */
const MAX_MARKS = 1500;

const ENTITIES: Record<string, string> = {
  "&amp;": "&",
  "&lt;": "<",
  "&gt;": ">",
  "&quot;": '"',
  "&#39;": "'",
  "&nbsp;": "\u00a0",
};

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
  return tokens.map((token) => element(token as MarkedToken));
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
      return token.ordered
        ? <ol start={Number(token.start)}>{all(token.items)}</ol>
        : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li>{all(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "code":
      return <Code text={token.text} language={token.lang} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "strong":
      return <strong>{all(token.tokens)}</strong>;
    case "em":
      return <em>{all(token.tokens)}</em>;
    case "del":
      return <del>{all(token.tokens)}</del>;
    case "link":
      return link(token.href, all(token.tokens));
    case "image":
      return link(token.href, `[image: ${token.text || token.href}]`);
    case "html":
      return token.block ? <p class="verbatim">{token.text.trimEnd()}</p> : token.text;
    case "text":
      return token.tokens
        ? all(token.tokens)
        : token.text.replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity);
    case "escape":
      return token.text;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return null;
  }
}

function link(target: string, label: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return label;
  return <a href={target} title={target} target="_blank" rel="noopener noreferrer">{label}</a>;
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
