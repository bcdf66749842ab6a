import { RaylineError } from "../../../core/base/errors.ts";
import { defineCommand, nameOf } from "../../command.ts";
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
    throw new RaylineError({
      code: "bad_request",
      message: `ray runs needs one of ${subcommands.map(nameOf).join(", ")}`,
    });
  },
});
