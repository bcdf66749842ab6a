import { MAX_PAYLOAD_BYTES, MiB } from "../limits.ts";
import { ByteWindow, ForwardSearch, toBytes, toText } from "./byte_window.ts";

export const PRINT_OPENING = toBytes("<print>");
export const PRINT_CLOSING = toBytes("</print>");

const LEFT_OUT = `[a print of more than ${MAX_PAYLOAD_BYTES / MiB} MiB was left out]`;

/** Finds the prints in one stream, however it is cut into chunks. */
export class PrintScanner {
  readonly #window = new ByteWindow(MAX_PAYLOAD_BYTES);
  readonly #openings = new ForwardSearch(this.#window, PRINT_OPENING);
  readonly #closings = new ForwardSearch(this.#window, PRINT_CLOSING);
  /** Just after the last opening or closing. */
  #position = 0;
  #isOpen = false;

  /** The prints that `text` completes. */
  push(text: string): string[] {
    const prints: string[] = [];
    this.#window.feed(text, () => this.#collect(prints));
    return prints;
  }

  #collect(prints: string[]): number {
    while (true) {
      const search = this.#isOpen ? this.#closings : this.#openings;
      const found = search.next(this.#position);
      const fits = search.absentBefore - this.#position <= MAX_PAYLOAD_BYTES;
      if (found === undefined) return this.#isOpen && fits ? this.#position : search.absentBefore;
      if (this.#isOpen) {
        prints.push(fits ? toText(this.#window.view(this.#position, found)) : LEFT_OUT);
      }
      this.#position = found + (this.#isOpen ? PRINT_CLOSING : PRINT_OPENING).length;
      this.#isOpen = !this.#isOpen;
    }
  }
}
