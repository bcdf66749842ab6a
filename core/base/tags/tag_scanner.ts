// Finds the transition tags in an output of any size.
//
// A cursor visits each `<`. At an opening it waits until the longest allowed tag could have gone
// by, or the output has ended, and reads the tag from just that stretch. So the answer cannot
// depend on how the output was cut up, and no more than that stretch is ever held.

import { MAX_PAYLOAD_BYTES, MiB } from "../limits.ts";
import { ByteWindow, findBytes, ForwardSearch, toBytes, toText } from "./byte_window.ts";
import { PRINT_CLOSING, PRINT_OPENING } from "./print_scanner.ts";
import { isSuspensionTag, type Tag, TAG_CONTENT, type TagName } from "./tags.ts";

const MAX_TAGS = 10_000;
/** Of each of join, sleep and wait, and also of one's attributes. */
export const MAX_SUSPENSION_TAGS = 100;
const MAX_ATTRIBUTES = 100_000;
/** One tag, attributes included. */
const MAX_TAG_BYTES = MAX_PAYLOAD_BYTES + MiB;
/** All tags together. Tags may overlap, so this is also what keeps the time linear. */
const MAX_TOTAL_BYTES = 2 * MAX_TAG_BYTES;

const [GREATER_THAN, EQUALS, DOUBLE_QUOTE, SINGLE_QUOTE] = toBytes(`>="'`);
const NAME_ENDINGS = new Set<number | undefined>(toBytes("> \t\n\v\f\r"));

interface TagSyntax {
  name: TagName;
  opening: Uint8Array;
  closing: Uint8Array;
}

const TAG_SYNTAXES: readonly TagSyntax[] = (Object.keys(TAG_CONTENT) as TagName[])
  .map((name) => ({ name, opening: toBytes(`<${name}`), closing: toBytes(`</${name}>`) }));

const LESS_THAN = toBytes("<");
const [SLASH] = toBytes("/");
const LONGEST_CLOSING_BYTES = Math.max(...TAG_SYNTAXES.map(({ closing }) => closing.length));
const FIRST_LETTERS = new Set(
  [PRINT_OPENING, ...TAG_SYNTAXES.map(({ opening }) => opening)].map((text) => text[1]),
);
const PASS_A_PATH = "Put bulky data in a file and pass its path";

export interface Scan {
  /** In the order of their openings. */
  tags: Tag[];
  /** Set, with no tags, when the output broke a limit. */
  problem?: string;
}

/** Whether an opening is read at all, by its position in bytes. */
type OpeningFilter = (at: number) => boolean;

export function scanTags(text: string, isRead?: OpeningFilter): Scan {
  const scanner = new TagScanner(isRead);
  scanner.push(text);
  return scanner.end();
}

export class TagScanner {
  readonly #window = new ByteWindow(MAX_TAG_BYTES);
  readonly #closings = new Map<TagSyntax, ForwardSearch>();
  /** By name, where its first unclosed tag reaches the size limit. Closing later is an error. */
  readonly #dueBy = new Map<TagSyntax, number>();
  readonly #tags: Tag[] = [];
  #problem: string | undefined;
  #cursor = 0;
  #insideTagUntil = 0;
  /** How many tags came before the print that is open. */
  #tagsBeforePrint: number | undefined;
  readonly #suspensionCounts = new Map<TagSyntax, number>();
  readonly #overLimit = new Set<TagSyntax>();
  #totalBytes = 0;
  #attributeCount = 0;
  #suspensionBytes = 0;
  readonly #isRead: OpeningFilter | undefined;

  constructor(isRead?: OpeningFilter) {
    this.#isRead = isRead;
  }

  push(text: string): void {
    if (this.#problem === undefined) this.#window.feed(text, () => this.#advance(false));
  }

  end(): Scan {
    this.#advance(true);
    return this.#problem === undefined
      ? { tags: this.#tags }
      : { tags: [], problem: this.#problem };
  }

  #advance(hasEnded: boolean): number {
    const window = this.#window;
    while (this.#problem === undefined) {
      const at = window.find(LESS_THAN, this.#cursor);
      if (at === undefined) break;
      const bytesAhead = hasEnded ? Infinity : window.end - at;
      if (bytesAhead < LONGEST_CLOSING_BYTES) return this.#cursor = at;
      const second = window.byteAt(at + 1);
      if (second === SLASH) this.#passClosing(at);
      else if (FIRST_LETTERS.has(second)) {
        const syntax = this.#openingAt(at);
        if (syntax && bytesAhead < MAX_TAG_BYTES) return this.#cursor = at;
        if (syntax) this.#readOpening(syntax, at);
        else if (window.holds(PRINT_OPENING, at)) this.#tagsBeforePrint ??= this.#tags.length;
      }
      this.#cursor = at + 1;
    }
    return this.#cursor = window.end;
  }

  #openingAt(at: number): TagSyntax | undefined {
    if (this.#isRead?.(at) === false) return undefined;
    return TAG_SYNTAXES.find(({ opening }) =>
      this.#window.holds(opening, at) && endsName(this.#window.byteAt(at + opening.length))
    );
  }

  #passClosing(at: number): void {
    if (this.#tagsBeforePrint !== undefined && this.#window.holds(PRINT_CLOSING, at)) {
      for (const tag of this.#tags.slice(this.#tagsBeforePrint)) tag.nested = true;
      this.#tagsBeforePrint = undefined;
    }
    for (const [syntax, dueBy] of this.#dueBy) {
      const isLate = at + syntax.closing.length > dueBy &&
        this.#window.holds(syntax.closing, at);
      if (isLate) this.#problem = tooLarge(syntax);
    }
  }

  #readOpening(syntax: TagSyntax, at: number): void {
    const dueBy = at + MAX_TAG_BYTES;
    // Millions of openings that never close must each cost next to nothing.
    const mayClose = this.#nextClosing(syntax, at) + syntax.closing.length <= dueBy;
    if (isSuspensionTag(syntax)) return void (mayClose && this.#takeSuspensionTag(syntax, at));
    if (mayClose && this.#take(syntax, at)) return;
    if (!this.#dueBy.has(syntax)) this.#dueBy.set(syntax, dueBy);
  }

  #nextClosing(syntax: TagSyntax, from: number): number {
    let search = this.#closings.get(syntax);
    if (!search) {
      this.#closings.set(syntax, search = new ForwardSearch(this.#window, syntax.closing));
    }
    return search.next(from) ?? Infinity;
  }

  /** Whether the opening turned out to be a tag. */
  #take(syntax: TagSyntax, at: number): boolean {
    const bytes = this.#window.view(at, at + MAX_TAG_BYTES);
    const { content, quotedValues, reachBytes } = measureTag(bytes, syntax);
    this.#totalBytes += reachBytes;
    this.#attributeCount += quotedValues;
    const isTooLarge = content && content.to - content.from > MAX_PAYLOAD_BYTES;
    this.#problem = isTooLarge ? tooLarge(syntax) : this.#exceededLimit();
    if (!content || this.#problem !== undefined) return false;
    this.#tags.push(this.#tagOf(syntax, at, bytes, content));
    this.#insideTagUntil = Math.max(
      this.#insideTagUntil,
      at + content.to + syntax.closing.length,
    );
    return true;
  }

  /**
   * To Raymond these are plain text, such as an XML file's, so they nest nothing. One that is past
   * the limits is only marked, and is bad output where such a tag would count.
   */
  #takeSuspensionTag(syntax: TagSyntax, at: number): void {
    const count = this.#suspensionCounts.get(syntax) ?? 0;
    if (this.#overLimit.has(syntax)) return;
    if (count === MAX_SUSPENSION_TAGS || this.#suspensionBytes > MAX_TOTAL_BYTES) {
      return this.#markOverLimit(syntax);
    }
    const bytes = this.#window.view(at, at + MAX_TAG_BYTES);
    const { content, quotedValues, reachBytes } = measureTag(bytes, syntax);
    this.#suspensionBytes += reachBytes;
    if (!content) return;
    if (quotedValues > MAX_SUSPENSION_TAGS) return this.#markOverLimit(syntax);
    this.#suspensionCounts.set(syntax, count + 1);
    this.#tags.push(this.#tagOf(syntax, at, bytes, content));
  }

  #markOverLimit(syntax: TagSyntax): void {
    this.#overLimit.add(syntax);
    const empty = { attributes: new Map(), content: "", nested: false };
    this.#tags.push({ name: syntax.name, ...empty, isOverLimit: true });
  }

  #tagOf(
    { name }: TagSyntax,
    at: number,
    bytes: Uint8Array,
    { from, to }: { from: number; to: number },
  ): Tag {
    return {
      name,
      ...readAttributes(toText(bytes.subarray(0, from))),
      content: toText(bytes.subarray(from, to)),
      nested: at < this.#insideTagUntil,
    };
  }

  #exceededLimit(): string | undefined {
    const suspensions = this.#suspensionCounts.values().reduce((sum, count) => sum + count, 0);
    if (this.#tags.length - suspensions - this.#overLimit.size === MAX_TAGS) {
      return `The output holds more than ${MAX_TAGS} transition tags. Emit one, or fewer forks`;
    }
    if (this.#attributeCount > MAX_ATTRIBUTES) {
      return `The output's tags have more than ${MAX_ATTRIBUTES} attributes. ${PASS_A_PATH}`;
    }
    if (this.#totalBytes > MAX_TOTAL_BYTES) {
      return `The output's tags span more than ${MAX_TOTAL_BYTES / MiB} MiB in all. ` +
        "Emit one tag, and keep bulky data in a file";
    }
    return undefined;
  }
}

function tooLarge({ name }: TagSyntax): string {
  return `The <${name}> tag is larger than the limit of ${
    MAX_PAYLOAD_BYTES / MiB
  } MiB. ${PASS_A_PATH}`;
}

function endsName(byte: number | undefined): boolean {
  return NAME_ENDINGS.has(byte);
}

interface Measurement {
  /** Unset if the tag is not complete. */
  content?: { from: number; to: number };
  quotedValues: number;
  /** How far it was necessary to look. */
  reachBytes: number;
}

/** Finds the parts of the tag whose opening is at the start of `bytes`. */
function measureTag(bytes: Uint8Array, { opening, closing }: TagSyntax): Measurement {
  let quotedValues = 0;
  let hasLoneQuote = false;
  let at = opening.length;
  for (; at < bytes.length && bytes[at] !== GREATER_THAN; at++) {
    const byte = bytes[at]!;
    if ((byte !== DOUBLE_QUOTE && byte !== SINGLE_QUOTE) || bytes[at - 1] !== EQUALS) continue;
    const valueEnd = bytes.indexOf(byte, at + 1);
    if (valueEnd < 0) hasLoneQuote = true;
    else at = valueEnd;
    quotedValues++;
  }
  const to = findBytes(bytes, closing, at + 1);
  if (to < 0) return { quotedValues, reachBytes: bytes.length };
  const reachBytes = hasLoneQuote ? bytes.length : to + closing.length;
  return { content: { from: at + 1, to }, quotedValues, reachBytes };
}

// The look-behinds keep a long word from being tried again at each of its letters.
const ATTRIBUTE = /(?<!\w)(\w*)=(?:"([^"]*)"|'([^']*)')/g;
const MALFORMED_NAME = /(?<![\w<-])\w+(?=\s*[=:"'])/g;
const MAX_MALFORMED = 100;

function readAttributes(openingText: string): Pick<Tag, "attributes" | "malformed"> {
  const attributes = new Map<string, string>();
  for (const match of openingText.matchAll(ATTRIBUTE)) {
    if (match[1]) attributes.set(match[1], match[2] ?? match[3]!);
  }
  const malformed = openingText.replace(ATTRIBUTE, " ").matchAll(MALFORMED_NAME)
    .take(MAX_MALFORMED).map(([name]) => name).toArray();
  return malformed.length > 0 ? { attributes, malformed } : { attributes };
}
