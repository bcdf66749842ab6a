import { Excerpt } from "../../base/text.ts";
import { isJsonObject, type JsonObject } from "../../base/json.ts";
import { MAX_PAYLOAD_BYTES } from "../../base/limits.ts";

/** Enough for the largest payload once it is escaped. */
export const MAX_LINE_CHARS = 4 * MAX_PAYLOAD_BYTES;

/** Reads one JSON object from each line, and skips the lines that hold anything else. */
export class JsonLines {
  readonly #maxChars: number;
  #unfinished: string | undefined = "";
  /** How many lines were skipped for their length. */
  overlongCount = 0;
  /** The lines that were not JSON, such as a crash's report. */
  readonly plainText = new Excerpt();

  constructor(maxChars: number = MAX_LINE_CHARS) {
    this.#maxChars = maxChars;
  }

  /** Returns the objects that this piece of text completes. */
  add(text: string): JsonObject[] {
    const pieces = text.split("\n");
    const rest = pieces.pop() ?? "";
    const objects = pieces.flatMap((piece) => {
      this.#extend(piece);
      return this.endLine();
    });
    this.#extend(rest);
    return objects;
  }

  /** Call at the end of the stream, whose last line may lack its newline. */
  endLine(): JsonObject[] {
    const line = this.#unfinished ?? "";
    this.#unfinished = "";
    try {
      const value: unknown = JSON.parse(line);
      return isJsonObject(value) ? [value] : [];
    } catch {
      if (line !== "") this.plainText.add(`${line}\n`);
      return [];
    }
  }

  #extend(piece: string): void {
    if (this.#unfinished === undefined) return;
    this.#unfinished += piece;
    if (this.#unfinished.length <= this.#maxChars) return;
    this.#unfinished = undefined;
    this.overlongCount++;
  }
}

/** A process's input of one JSON object a line. What is sent after it has closed is dropped. */
export class JsonInput {
  #controller?: ReadableStreamDefaultController<Uint8Array>;
  readonly stream = new ReadableStream<Uint8Array>({
    start: (controller) => void (this.#controller = controller),
    cancel: () => void (this.#controller = undefined),
  });

  send(message: JsonObject): void {
    this.#controller?.enqueue(new TextEncoder().encode(`${JSON.stringify(message)}\n`));
  }

  close(): void {
    this.#controller?.close();
    this.#controller = undefined;
  }
}
