import { defineCommand, nameOf } from "../../command.ts";
import { usageError } from "../../flags.ts";
import { cancelCommand, deleteCommand, moveCommand, retryCommand } from "./control.ts";
import { costCommand } from "./cost.ts";
import { waitCommand, watchCommand } from "./follow.ts";
import { answerCommand, signalCommand, tellCommand } from "./send.ts";
import { diffCommand, listCommand, showCommand } from "./show.ts";
import { forkCommand, startCommand } from "./start.ts";

const subcommands = [
  startCommand,
  listCommand,
  showCommand,
  waitCommand,
  watchCommand,
  diffCommand,
  answerCommand,
  tellCommand,
  signalCommand,
  cancelCommand,
  retryCommand,
  forkCommand,
  moveCommand,
  deleteCommand,
  costCommand,
];

export const runsCommand = defineCommand({
  usage: "runs",
  summary: "start, watch and move on a daemon's runs, of any form",
  flags: {},
  subcommands,
  invoke() {
    throw usageError(`ray runs needs one of ${subcommands.map(nameOf).join(", ")}`);
  },
});
