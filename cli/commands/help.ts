import { didYouMean } from "../../core/base/text.ts";
import { type CommandSpec, defineCommand, nameOf } from "../command.ts";
import { usageError } from "../flags.ts";
import { manual } from "../manual.ts";
import { stdout, table } from "../terminal/output.ts";

/** `run` carries out another command line. A page wins over a command of the same name. */
export function helpCommand(
  root: () => CommandSpec,
  run: (args: string[]) => number | Promise<number>,
): CommandSpec {
  async function help(words: string[]): Promise<number> {
    const pages = manual();
    const [word] = words;
    if (word === undefined) {
      await run(["--help"]);
      const rows = pages.map(({ topic, title }) => [`  ${topic}`, title]);
      stdout.line(`\nThe manual (ray help TOPIC):\n${table(rows)}`);
      return 0;
    }
    // Pages link to each other as `asks.md#answering`.
    const named = word.toLowerCase().replace(/^docs\/|(\.md)?(#.*)?$/g, "");
    const page = words.length === 1 && pages.find(({ topic }) => topic === named);
    if (page) return (stdout.line(page.text), 0);
    const commands = root().subcommands?.map(nameOf) ?? [];
    if (commands.includes(word)) return await run([...words, "--help"]);
    throw usageError(
      `There is no command or page "${words.join(" ")}"`,
      didYouMean(words.join("-"), [...pages.map(({ topic }) => topic), ...commands]) ??
        "ray help lists them",
    );
  }
  return defineCommand({
    usage: "help [topic...]",
    summary: "print a page of the manual, or a command's help",
    flags: {},
    invoke: (words) => ({ run: () => help(words) }),
  });
}
