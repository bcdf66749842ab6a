// The commands of `ray runs` that send a run something: `answer`, `tell` and `signal`.

import { systemRandom } from "../../../core/base/ids.ts";
import type { Told } from "../../../protocol/replies/asks.ts";
import { textFlag, usageError } from "../../flags.ts";
import { report } from "../../terminal/report.ts";
import { JsonText, Text } from "../../values.ts";
import { overviewOf, pathOf, remoteCommand } from "./connect.ts";

export const answerCommand = remoteCommand({
  usage: "answer <run> [text]",
  summary: "answer a run's open ask",
  flags: {
    choice: textFlag("LABEL", "one of the ask's choices; the text is then a comment"),
    value: textFlag("JSON", "the value, for an ask with a schema", JsonText),
    ask: textFlag("ID", "which ask, if the run has several"),
  },
  async run(remote, [runId = "", text], flags) {
    if (text === undefined && flags.choice === undefined && flags.value === undefined) {
      throw usageError("ray runs answer needs the answer's text, --choice or --value");
    }
    const { waits } = await overviewOf(remote, runId);
    const open = waits.filter(({ prompt }) => prompt !== undefined).map(({ event }) => event);
    const event = flags.ask ?? open[0];
    if (event === undefined || (!flags.ask && open.length > 1)) {
      const hint = event
        ? `Name one with --ask: ${open.join(", ")}`
        : `See what it waits for with ray runs show ${runId}`;
      throw usageError(
        `Run "${runId}" has ${event ? `${open.length} open asks` : "no open ask"}`,
        hint,
      );
    }
    const body = { choice: flags.choice, response: text, value: flags.value };
    const path = `${pathOf(runId)}/asks/${encodeURIComponent(event)}`;
    report(await remote.call("POST", path, { body }), () => "Answered");
  },
});

export const tellCommand = remoteCommand({
  usage: "tell <run> <text>",
  summary: "tell an agent something, in its running turn or else in its next",
  flags: { agent: textFlag("ID", "which agent (default: main)") },
  async run(remote, [runId = "", text = ""], { agent }) {
    const body = { text, agent };
    const told = await remote.call<Told>("POST", `${pathOf(runId)}/tell`, { body });
    report(told, () => `Stored for ${told.agent_id}`);
  },
});

export const signalCommand = remoteCommand({
  usage: "signal <run> <event>",
  summary: "deliver the event that a run waits for",
  flags: {
    "payload": textFlag("TEXT", "its payload, as a string", Text),
    "payload-json": textFlag("JSON", "its payload, as any JSON value", JsonText),
    "key": textFlag("KEY", "the wait's key, if the run waits on the event more than once", Text),
    "step-key": textFlag("STEP", "the wait's step, if their keys are the same too"),
  },
  async run(remote, [runId = "", event], flags) {
    const body = {
      event,
      key: flags.key,
      step_key: flags["step-key"],
      payload: flags["payload-json"] ?? flags.payload,
      event_id: systemRandom.hex(32),
    };
    report(await remote.call("POST", `${pathOf(runId)}/signal`, { body }), () => "Delivered");
  },
});
