import process from "node:process";
import { createInterface } from "node:readline";
import type { OpenAsk } from "../../core/commands/local_run.ts";
import { paint, plain, stderr } from "./output.ts";

export type Reply =
  | { kind: "answer"; text: string }
  /** `later` is Ctrl-D, `interrupted` is Ctrl-C, and `withdrawn` is the signal. */
  | { kind: "later" | "interrupted" | "withdrawn" };

export function askOnTerminal(ask: OpenAsk, withdrawn: AbortSignal): Promise<Reply> {
  const deadline = ask.expiresMs && `, by ${new Date(ask.expiresMs).toLocaleString()}`;
  stderr.raw(`\n${paint("yellow", `${ask.agentId} asks:`)}\n${plain(ask.question).trim()}\n`);
  if (ask.choices) {
    stderr.line(
      `  Choices: ${ask.choices.map(({ label }) => label).join(", ")}. A comment may follow.`,
    );
  }
  for (const { name } of ask.displayed ?? []) stderr.line(`  See ${ask.folder}/${name}`);
  stderr.raw(
    `${paint("dim", `Answer and press Enter${deadline || ""}. Ctrl-D leaves it for later.`)}\n`,
  );
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt: "> " });
  return new Promise((resolve) => {
    const settle = (reply: Reply) => {
      resolve(reply);
      withdrawn.removeEventListener("abort", withdraw);
      lines.close();
    };
    const withdraw = () => settle({ kind: "withdrawn" });
    withdrawn.addEventListener("abort", withdraw);
    // Pasted lines arrive together. They are one answer, and none may answer the next question.
    const typed: string[] = [];
    lines.on("line", (line) => {
      if (typed.push(line) > 1) return;
      queueMicrotask(() => {
        const text = [...typed, ...lines.line ? [lines.line] : []].join("\n");
        settle({ kind: "answer", text });
      });
    });
    lines.once("SIGINT", () => settle({ kind: "interrupted" }));
    lines.once("close", () => {
      stderr.raw("\n");
      settle({ kind: "later" });
    });
    lines.prompt();
  });
}
