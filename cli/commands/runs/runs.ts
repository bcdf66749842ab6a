import { defineCommand, nameOf } from "../../command.ts";
import { usageError } from "../../flags.ts";
import { answerCommand, cancelCommand, retryCommand, signalCommand, startCommand } from "./act.ts";
import { listCommand, showCommand, watchCommand } from "./read.ts";

const subcommands = [
  startCommand,
  listCommand,
  showCommand,
  watchCommand,
  answerCommand,
  signalCommand,
  cancelCommand,
  retryCommand,
];

export const runsCommand = defineCommand({
  usage: "runs",
  summary: "start, watch and move on a daemon's runs, of either form",
  flags: {},
  subcommands,
  invoke() {
    throw usageError(`ray runs needs one of ${subcommands.map(nameOf).join(", ")}`);
  },
});
