// The README and the pages of docs/, as Markdown's own parser reads them.

import { readdirSync } from "node:fs";
import { marked } from "marked";
import { inRepository } from "../support/ray.ts";

/** A block is a file if one of its first two lines is a comment that gives its path. */
const FILE_COMMENT = /^(?:.*\n)?# ([\w./-]+\/[\w.-]+\.\w+)[,\n]/;

export function readPage(path) {
  const text = Deno.readTextFileSync(inRepository(path));
  const page = { path, text, blocks: [], links: [], anchors: [], spans: [] };
  let offset = 0;
  marked.walkTokens(marked.lexer(text), (token) => {
    if (token.type === "link" || token.type === "image") page.links.push(token.href);
    if (token.type === "heading") page.anchors.push(anchorOf(token.text));
    if (token.type === "codespan") page.spans.push(token.text);
    if (token.type !== "code") return;
    offset = text.indexOf(token.raw.split("\n", 1)[0], offset);
    page.blocks.push({
      language: token.lang ?? "",
      text: `${token.text}\n`,
      file: FILE_COMMENT.exec(token.text)?.[1],
      location: `${path}:${text.slice(0, offset).split("\n").length}`,
    });
    offset += token.raw.length;
  });
  return page;
}

/** As GitHub makes them. */
function anchorOf(heading) {
  return heading.toLowerCase().replace(/[^\p{L}\p{N}_ -]/gu, "").replaceAll(" ", "-");
}

export const PAGES = [
  "README.md",
  ...readdirSync(inRepository("docs")).filter((name) => name.endsWith(".md")).sort()
    .map((name) => `docs/${name}`),
].map(readPage);
