import { Command, CommanderError } from "commander";
import { explain, type RaylineError } from "../core/base/errors.ts";
import { upgradeNotice } from "../core/base/upgrade_notice.ts";
import { VERSION } from "../core/base/version.ts";
import { allFlags, type CommandSpec, type Invocation, nameOf, register } from "./command.ts";
import { convertCommand, diagramCommand, lintCommand } from "./commands/authoring.ts";
import { completionCommand } from "./commands/completion.ts";
import { helpCommand } from "./commands/help.ts";
import { inboxCommand } from "./commands/inbox.ts";
import { initCommand } from "./commands/init.ts";
import { keysCommand } from "./commands/keys.ts";
import { limitsCommand } from "./commands/limits.ts";
import {
  backupCommand,
  doctorCommand,
  pruneCommand,
  restoreCommand,
} from "./commands/maintenance.ts";
import { mcpCommand } from "./commands/mcp.ts";
import { rootCommand } from "./commands/root.ts";
import { testCommand } from "./commands/run_tests.ts";
import { runsCommand } from "./commands/runs/runs.ts";
import { schemaCommand } from "./commands/schema.ts";
import { serveCommand } from "./commands/serve.ts";
import { webhooksCommand } from "./commands/webhooks.ts";
import { workerCommand } from "./commands/worker.ts";
import { workersCommand } from "./commands/workers.ts";
import { workflowsCommand } from "./commands/workflows.ts";
import { addSwitchValues, usageError } from "./flags.ts";
import { grantsFor, PRINT_GRANTS_FLAG } from "./launcher/grants.ts";
import { withAccess } from "./launcher/standalone.ts";
import { stderr, stdout } from "./terminal/output.ts";
import { errorAsJson, withJson } from "./terminal/report.ts";

// A command imports what is heavy only when it runs, since every start loads this list.
export const RAY: CommandSpec = {
  ...rootCommand,
  subcommands: [
    serveCommand,
    workerCommand,
    runsCommand,
    workflowsCommand,
    inboxCommand,
    keysCommand,
    workersCommand,
    limitsCommand,
    webhooksCommand,
    initCommand,
    testCommand,
    lintCommand,
    diagramCommand,
    convertCommand,
    schemaCommand,
    mcpCommand,
    doctorCommand,
    backupCommand,
    restoreCommand,
    pruneCommand,
    completionCommand(() => RAY),
    helpCommand(() => RAY, (args) => parse(args).run()),
  ],
};

/** Resolves with the exit status. */
export async function main(args: string[]): Promise<number> {
  upgradeNotice.listener = (message) => stderr.line(message);
  // Until the command line has been read, so that a mistake in it is reported as JSON too.
  let isJson = args.includes("--json") || args.includes("--json=true");
  try {
    if (args[0] === PRINT_GRANTS_FLAG) {
      stdout.line(await grantsFor(() => parse(args.slice(1))));
      return 0;
    }
    const invocation = await withAccess(() => parse(args));
    isJson = invocation.isJson ?? false;
    return await (isJson ? withJson(() => invocation.run()) : invocation.run());
  } catch (error) {
    stderr.line(`Error: ${explain(error)}`);
    if (isJson) stdout.json(errorAsJson(error));
    return 1;
  }
}

/** Throws on a bad command line, and runs nothing. */
export function parse(args: string[]): Invocation {
  let shown = "";
  const show = (text: string) => void (shown += text);
  const program = new Command("ray")
    .version(`ray version ${VERSION}`, "-v, --version", "print the version")
    .helpOption("-h, --help", "show this help")
    .helpCommand(false)
    .enablePositionalOptions()
    .configureHelp({ optionDescription: (option) => option.description })
    .configureOutput({ writeOut: show, writeErr: show, outputError: () => {} })
    .exitOverride();
  let chosen: Invocation = { run: () => (stdout.line(shown), 0) };
  register(program, RAY, (invocation) => chosen = invocation);
  try {
    program.parse(addSwitchValues(args.length > 0 ? args : ["--help"], allFlags(RAY)), {
      from: "user",
    });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw badUsage(error, args);
  }
  return chosen;
}

function badUsage({ code, message }: CommanderError, args: string[]): RaylineError {
  const cause = code === "commander.help"
    ? "unknown command"
    : message.replace(/^error: |\.$/g, "");
  return usageError(
    // `addSwitchValues` also adds a value to a switch of another command.
    cause.replace("\n", " ").replace(
      /(?<=')(--[\w-]+)=true(?=')/,
      (all, flag) => args.includes(flag) ? flag : all,
    ),
    `See ${["ray", ...commandsIn(args, RAY)].join(" ")} --help`,
  );
}

function commandsIn([first, ...rest]: string[], { subcommands = [] }: CommandSpec): string[] {
  const named = subcommands.find((command) => nameOf(command) === first);
  return named ? [nameOf(named), ...commandsIn(rest, named)] : [];
}
