// Reading an answer from the terminal.

import process from "node:process";
import { createInterface } from "node:readline";
import { paint, stderr } from "./output.ts";

/** A long paste arrives in pieces, and all but the last are larger than this. */
const PASTE_PIECE_BYTES = 512;

export type Reply =
  | { kind: "answer"; text: string }
  /** `later` is Ctrl-D, `interrupted` is Ctrl-C, and `aborted` means that `signal` aborted. */
  | { kind: "later" | "interrupted" | "aborted" };

export function hasTerminal(): boolean {
  return Deno.stdin.isTerminal() && stderr.isTerminal;
}

export function choicesLine(labels: string[]): string {
  return `  Choices: ${labels.join(", ")}. A comment may follow.`;
}

export function printHowToAnswer(deadline: number | string | undefined): void {
  const by = deadline ? `, by ${new Date(deadline).toLocaleString()}` : "";
  stderr.raw(`${paint("dim", `Answer and press Enter${by}. Ctrl-D leaves it for later.`)}\n`);
}

export function readReply(signal: AbortSignal, prompt = "> "): Promise<Reply> {
  if (signal.aborted) return Promise.resolve({ kind: "aborted" });
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt });
  return new Promise((resolve) => {
    const finish = (reply: Reply) => {
      resolve(reply);
      signal.removeEventListener("abort", onAbort);
      process.stdin.off("data", stopAfterAnswer);
      lines.close();
    };
    const onAbort = () => finish({ kind: "aborted" });
    signal.addEventListener("abort", onAbort);
    // Pasted lines arrive together. They are one answer, and none may answer the next question.
    const typed: string[] = [];
    lines.on("line", (line) => {
      if (typed.push(line) > 1) return;
      queueMicrotask(() => {
        const text = [...typed, ...lines.line ? [lines.line] : []].join("\n");
        finish({ kind: "answer", text });
      });
    });
    // On a terminal that is another user's, as after su, Deno's next read would block everything.
    const stopAfterAnswer = ({ length }: Uint8Array) => {
      if (typed.length > 0 && length < PASTE_PIECE_BYTES) lines.pause();
    };
    process.stdin.on("data", stopAfterAnswer);
    lines.once("SIGINT", () => finish({ kind: "interrupted" }));
    lines.once("close", () => {
      stderr.raw("\n");
      finish({ kind: "later" });
    });
    lines.prompt();
  });
}
