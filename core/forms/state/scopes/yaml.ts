// YAML as a plain tree in which every value knows its line and how it was written. Aliases and
// merge keys are expanded here, under limits, so no reader can meet a cycle or a bomb.

import {
  type Alias,
  Composer,
  type CST,
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type Node,
  Parser,
  visit,
  type YAMLMap,
} from "yaml";
import type * as z from "zod";
import type { RaylineError } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { didYouMean } from "../../../base/text.ts";
import { noteAt, type Position, problemAt, quote } from "./problems.ts";
import { MAX_FILE_BYTES } from "./scope_file.ts";

const MAX_DEPTH = 64;
const MAX_TOKENS = 500_000;
const MAX_EXPANDED_VALUES = 200_000;
const MAX_EXPANDED_CHARS = 2 * MAX_FILE_BYTES;

export interface YamlValue extends Required<Position> {
  /** A string's content, or anything else as it was written: `007`, not `7`. */
  text: string;
  /** Where the text of a `|` block begins. */
  literalLine?: number;
  /** What follows a scalar's `#`. */
  comment?: string;
  /** Exactly one of these three is set. */
  scalar?: null | boolean | number | string;
  items?: YamlValue[];
  members?: Members;
}

/** A member's line is that of its key. */
export type Members = Map<string, YamlValue>;

/** `start` is where `text` begins in its file. */
export function parseYaml(text: string, start: Required<Position>): YamlValue {
  return new TreeBuilder(text, start).build();
}

class TreeBuilder {
  readonly #text: string;
  readonly #start: Required<Position>;
  readonly #lines = new LineCounter();
  readonly #aliased = new Map<Alias, Node | undefined>();
  #values = 0;
  #chars = 0;

  constructor(text: string, start: Required<Position>) {
    this.#text = text;
    this.#start = start;
  }

  build(): YamlValue {
    // The library's own check for repeated keys is quadratic, and does not name the key.
    const composer = new Composer({ uniqueKeys: false });
    const [document, second] = composer.compose(this.#tokens(), true, this.#text.length);
    const error = document!.errors[0];
    if (error) {
      const { col } = this.#lines.linePos(error.pos[0]);
      const cause = `invalid YAML at column ${col}: ${error.message.slice(0, 200)}`;
      const [line = ""] = this.#text.slice(error.pos[0] - col + 1).split("\n", 1);
      throw this.#problem(error.pos[0], cause, syntaxHint(line));
    }
    if (second && !(isScalar(second.contents) && second.contents.value === null)) {
      throw this.#problem(second.range[0], "a second YAML document begins", "Keep only one");
    }
    this.#bindAliases(document!);
    return this.#value(document!.contents, 0, 0);
  }

  /** Checks as it goes, since composing recurses and would find out too late. */
  *#tokens(): Generator<CST.Token> {
    const parser = new Parser(this.#lines.addNewLine);
    this.#lines.addNewLine(0);
    let count = 0;
    for (const lexeme of new Lexer().lex(this.#text)) {
      yield* parser.next(lexeme);
      if (parser.stack.length > MAX_DEPTH) throw this.#tooDeep(parser.offset);
      if (++count > MAX_TOKENS) {
        const cause = `the YAML has more than ${MAX_TOKENS} tokens`;
        throw this.#problem(parser.offset, cause, "Split the workflow, or move data to a file");
      }
    }
    yield* parser.end();
  }

  #bindAliases(document: Document): void {
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_, node) => {
        if (isAlias(node)) this.#aliased.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
  }

  #value(written: unknown, offset: number, depth: number): YamlValue {
    if (depth > MAX_DEPTH) throw this.#tooDeep(offset);
    const node = isAlias(written) ? this.#follow(written) : written as Node | null;
    const text = isScalar(node)
      ? node.source ?? ""
      : this.#text.slice(node?.range?.[0] ?? 0, node?.range?.[1] ?? 0);
    if (isScalar(node)) this.#chars += text.length;
    if (++this.#values > MAX_EXPANDED_VALUES || this.#chars > MAX_EXPANDED_CHARS) {
      throw this.#tooLarge(offset);
    }
    const value = { ...this.#position(offset), text };
    if (isMap(node)) return { ...value, members: this.#members(node, depth + 1) };
    if (isSeq(node)) {
      const items = node.items.map((item) => this.#value(item, offsetOf(item), depth + 1));
      return { ...value, items };
    }
    if (isScalar(node) && node.type === "BLOCK_LITERAL") {
      return { ...value, scalar: text, literalLine: this.#position(offsetOf(node)).line + 1 };
    }
    const scalar: unknown = isScalar(node) ? node.value : null;
    const isTyped = scalar === null || typeof scalar === "boolean" || typeof scalar === "number";
    const comment = node?.comment ? { comment: node.comment } : {};
    return { ...value, ...comment, scalar: isTyped ? scalar : text };
  }

  #members(map: YAMLMap, depth: number): Members {
    const members: Members = new Map();
    const merged: YamlValue[] = [];
    for (const pair of map.items) {
      const offset = offsetOf(pair.key);
      const key = this.#value(pair.key, offset, depth).text;
      const value = this.#value(pair.value, offset, depth);
      if (members.has(key)) {
        throw this.#problem(offset, `${quote(key)} is given twice`, "Rename or remove one of them");
      }
      if (key === "<<") merged.push(...value.items ?? [value]);
      else members.set(key, value);
    }
    for (const source of merged) {
      if (!source.members) throw problemAt(source, "<< merges only mappings", "Point it at one");
      for (const [key, value] of source.members) if (!members.has(key)) members.set(key, value);
    }
    return members;
  }

  #follow(alias: Alias): Exclude<Node, Alias> {
    const node = this.#aliased.get(alias);
    if (node && !isAlias(node)) return node;
    throw this.#problem(
      offsetOf(alias),
      `the alias ${quote(`*${alias.source}`)} has no anchor before it`,
      "Define the anchor, or quote a text that begins with *",
    );
  }

  #position(offset: number): Required<Position> {
    return { ...this.#start, line: this.#start.line + this.#lines.linePos(offset).line - 1 };
  }

  #problem(offset: number, cause: string, hint: string): RaylineError {
    return problemAt(this.#position(offset), cause, hint);
  }

  #tooDeep(offset: number): RaylineError {
    const cause = `the YAML nests more than ${MAX_DEPTH} levels deep`;
    return this.#problem(offset, cause, "Flatten it, and let no alias point at its own parent");
  }

  #tooLarge(offset: number): RaylineError {
    const most = `${MAX_EXPANDED_VALUES} values or ${MAX_EXPANDED_CHARS} characters`;
    const counting = this.#aliased.size > 0 ? ", counting what its aliases repeat" : "";
    const cause = `the YAML holds too much${counting}: more than ${most}`;
    return this.#problem(offset, cause, "Split the workflow, or move data to a file");
  }
}

/** Text pasted from a page or a chat has mistakes that the parser's message does not explain. */
function syntaxHint(line: string): string {
  if (line.startsWith("```")) return "Remove the Markdown fence around it";
  if (line.includes("\u00a0")) return "Retype that line's spaces: it has a no-break space";
  return "Check the indentation, brackets and quotes there";
}

function offsetOf(node: unknown): number {
  return (node as Node | null)?.range?.[0] ?? 0;
}

/** Reads the members of one mapping by type. A key with no value counts as absent. */
export class Fields {
  readonly members: Members;
  readonly #owner: string;

  /** `owner` names the mapping in messages, such as `state "BUILD"`. */
  constructor(mapping: YamlValue | undefined, owner: string) {
    if (mapping && !mapping.members && mapping.scalar !== null) {
      throw problemAt(mapping, `${owner} is not a mapping`, "Write it as lines of key: value");
    }
    this.members = mapping?.members ?? new Map();
    this.#owner = owner;
  }

  get(key: string): YamlValue | undefined {
    const value = this.members.get(key);
    return value?.scalar === null ? undefined : value;
  }

  /** Any scalar will do, so `8080` needs no quotes. */
  text(key: string): string | undefined {
    const value = this.get(key);
    if (value && value.scalar === undefined) throw this.invalid(key, "text, in quotes");
    return value?.text;
  }

  parsed<Value>(key: string, schema: z.ZodType<Value>, expected: string): Value | undefined {
    const value = this.get(key);
    if (!value) return undefined;
    const result = schema.safeParse(toJson(value));
    if (result.success) return result.data;
    const isQuoted = typeof value.scalar === "string" && /^([\d.]+|true|false)$/.test(value.scalar);
    throw this.invalid(key, isQuoted ? `${expected}, without quotes` : expected);
  }

  invalid(key: string, expected: string): RaylineError {
    const value = this.members.get(key)!;
    const cause = `${key} of ${this.#owner} cannot be ${quote(value.text.trim())}`;
    return problemAt(value, cause, `Make it ${expected}`);
  }

  lines(): Record<string, number> {
    return Object.fromEntries([...this.members].map(([key, { line }]) => [key, line]));
  }

  /** Throws at a key that was meant to restrict an agent, which would run freely without it. */
  warnOfUnknownKeys(known: readonly string[], warnings: string[]): void {
    for (const [key, value] of this.members) {
      if (known.includes(key)) continue;
      const hint = didYouMean(key, known);
      if (/^(permissions?|tools?)$/i.test(key)) {
        const cause = `${
          quote(key)
        } is no key of ${this.#owner}, so it would not restrict the agent`;
        throw problemAt(value, cause, hint ?? "Write permissions or tools on each prompt");
      }
      const guess = hint === undefined ? "" : `. ${hint}`;
      warnings.push(
        noteAt(value, `unknown key ${quote(key)} in ${this.#owner} is ignored${guess}`),
      );
    }
  }
}

export function toJson({ scalar, items, members, text }: YamlValue): Json {
  if (items) return items.map(toJson);
  if (members) return Object.fromEntries([...members].map(([key, value]) => [key, toJson(value)]));
  if (typeof scalar !== "number") return scalar ?? null;
  // JSON has no infinity and no negative zero.
  return Number.isFinite(scalar) ? scalar + 0 : text;
}
