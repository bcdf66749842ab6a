import { parseExactly, type ParseJson } from "../json.ts";

/** One server-sent event. */
export interface Frame<Data = unknown> {
  id?: string;
  event?: string;
  /** Parsed if it is JSON, else text. */
  data: Data;
}

/** Takes a stream's text in pieces of any size, and gives the frames that each one completes. */
export class FrameParser {
  readonly #parseJson: ParseJson | undefined;
  #partialLine = "";
  #fields: Omit<Frame, "data"> = {};
  #dataLines: string[] = [];

  constructor(parseJson?: ParseJson) {
    this.#parseJson = parseJson;
  }

  push(text: string): Frame[] {
    const lines = text.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    return lines.flatMap((line) => this.#take(line.endsWith("\r") ? line.slice(0, -1) : line));
  }

  #take(line: string): Frame[] {
    if (line === "") return this.#endFrame();
    const [, name, value = ""] = /^([^:]*):? ?(.*)/s.exec(line) ?? [];
    if (name === "data") this.#dataLines.push(value);
    else if (name === "id" || name === "event") this.#fields[name] = value;
    return [];
  }

  #endFrame(): Frame[] {
    const fields = this.#fields;
    const dataLines = this.#dataLines.splice(0);
    this.#fields = {};
    if (dataLines.length === 0) return [];
    return [{ ...fields, data: jsonOrText(dataLines.join("\n"), this.#parseJson) }];
  }
}

export function jsonOrText(text: string, parseJson: ParseJson = parseExactly): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}
