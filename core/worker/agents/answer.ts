import type { Turn } from "./backend.ts";

/**
 * The model's answer in one turn. A reply is what it writes after its last tool call, and spans
 * several messages if a token limit cuts it. A hook or a background task may cause more replies.
 */
export class Answer {
  readonly #holdsTag: Turn["holdsTag"];
  readonly #replies: string[] = [];
  #lastWithTag: string | undefined;
  #draft = "";

  constructor({ holdsTag }: Turn) {
    this.#holdsTag = holdsTag;
  }

  /** The last reply that holds a tag, since the model may change its mind; or else all of them. */
  get text(): string {
    return this.#lastWithTag ?? this.#replies.join("\n\n");
  }

  get holdsTag(): boolean {
    return this.#lastWithTag !== undefined;
  }

  write(text: string): void {
    this.#draft += text;
  }

  /** Drops the text so far. It is not a reply if a tool call followed it or its request failed. */
  discardDraft(): void {
    this.#draft = "";
  }

  finishReply(): void {
    const reply = this.#draft;
    this.#draft = "";
    if (reply === "") return;
    this.#replies.push(reply);
    if (this.#holdsTag?.(reply)) this.#lastWithTag = reply;
  }

  /** `lastText` is the CLI's own copy of the last reply's end, used if we missed that reply. */
  finishWith(lastText: string): void {
    const endsSo = (reply: string) => reply.trimEnd().endsWith(lastText.trim());
    if (!endsSo(this.#draft)) this.#draft = this.#replies.some(endsSo) ? "" : lastText;
    this.finishReply();
  }
}
