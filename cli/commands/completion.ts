import { type CommandSpec, defineCommand, nameOf } from "../command.ts";
import { usageError } from "../flags.ts";
import { stdout } from "../terminal/output.ts";

/** What may follow `ray`, and what may follow each subcommand. */
interface Words {
  top: string[];
  after: [subcommand: string, words: string[]][];
}

const SCRIPTS: Record<string, (words: Words) => string[]> = {
  bash: ({ top, after }) => [
    "_ray() {",
    "  local words",
    '  case "${COMP_WORDS[1]}:$COMP_CWORD" in',
    `    *:1) words="${top.join(" ")}" ;;`,
    ...after.map(([name, words]) => `    ${name}:*) words="${words.join(" ")}" ;;`),
    `    *) words="${top.filter(isFlag).join(" ")}" ;;`,
    "  esac",
    '  COMPREPLY=($(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}"))',
    "}",
    "complete -o default -o plusdirs -F _ray ray",
  ],
  zsh: ({ top, after }) => [
    "#compdef ray",
    "_ray() {",
    '  case "$words[2]" in',
    ...after.map(([name, words]) => `    ${name}) compadd -- ${words.join(" ")} ;;`),
    `    *) compadd -- ${top.join(" ")} ;;`,
    "  esac",
    "  _files",
    "}",
    'if [ "$funcstack[1]" = _ray ]; then _ray; else compdef _ray ray; fi',
  ],
  fish: ({ top, after }) => {
    const offer = (when: string, words: string[]) =>
      words.map((word) =>
        `complete -c ray -n '${when}' ${isFlag(word) ? `-l ${word.slice(2)}` : `-a ${word}`}`
      );
    return [
      ...offer(`not __fish_seen_subcommand_from ${after.map(([name]) => name).join(" ")}`, top),
      ...after.flatMap(([name, words]) => offer(`__fish_seen_subcommand_from ${name}`, words)),
    ];
  },
  powershell: ({ top, after }) => [
    "Register-ArgumentCompleter -Native -CommandName ray -ScriptBlock {",
    "  param($word, $command)",
    '  $words = switch ("$($command.CommandElements[1])") {',
    ...after.map(([name, words]) => `    '${name}' { '${words.join(" ")}' }`),
    `    default { '${top.join(" ")}' }`,
    "  }",
    "  $words.Split(' ') | Where-Object { $_.StartsWith($word) }",
    "}",
  ],
};

export function completionCommand(root: () => CommandSpec): CommandSpec {
  const shells = Object.keys(SCRIPTS).join(", ");
  return defineCommand({
    usage: "completion <shell>",
    summary: `print a completion script for ${shells}`,
    flags: {},
    invoke: ([shell = ""]) => ({
      run() {
        const script = Object.hasOwn(SCRIPTS, shell) && SCRIPTS[shell];
        if (!script) {
          throw usageError(`The shell must be one of ${shells}, not "${shell}"`);
        }
        const { subcommands = [] } = root();
        const after: Words["after"] = subcommands.map((sub) => [nameOf(sub), wordsWithin(sub)]);
        stdout.line(script({ top: [...wordsOf(root()), "--version"], after }).join("\n"));
        return 0;
      },
    }),
  });
}

function wordsOf({ flags, subcommands = [] }: CommandSpec): string[] {
  const shown = Object.keys(flags).filter((name) => !flags[name]?.hidden);
  return [...subcommands.map(nameOf), ...shown.map((name) => `--${name}`), "--help"];
}

/** With the flags of its own subcommands. */
function wordsWithin(command: CommandSpec): string[] {
  return [...new Set([command, ...command.subcommands ?? []].flatMap(wordsOf))];
}

function isFlag(word: string): boolean {
  return word.startsWith("--");
}
