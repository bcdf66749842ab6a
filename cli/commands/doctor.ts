import type { Group } from "../../core/maintenance/doctor/finding.ts";
import { defineCommand } from "../command.ts";
import { type FlagValues, switchFlag } from "../flags.ts";
import { quietConfig } from "../project/config.ts";
import { stdout } from "../terminal/output.ts";
import { table } from "../terminal/table.ts";
import { rootsOf, SERVE_FLAGS } from "./serve_flags.ts";
import { TARGET_FLAGS, targetOf } from "./upkeep_target.ts";

const FAULT_STATUS = 2;

const DOCTOR_FLAGS = {
  "json": switchFlag("print the findings as JSON"),
  "root": SERVE_FLAGS.root,
  "dangerously-skip-permissions": SERVE_FLAGS["dangerously-skip-permissions"],
  ...TARGET_FLAGS,
};

export const doctorCommand = defineCommand({
  usage: "doctor",
  summary: "check the stores, permissions, programs and workflows; it changes nothing",
  flags: DOCTOR_FLAGS,
  invoke(_, flags: FlagValues<typeof DOCTOR_FLAGS>) {
    const target = targetOf(flags);
    const { project } = target;
    const roots = () => rootsOf(project, quietConfig(project), flags);
    // All that the daemon would be granted, since that is among the things to check.
    const needs = () => target.needs({ read: roots() });
    return {
      needs,
      async run() {
        const { examineProject } = await import("./doctor_checks.ts");
        const report = await examineProject(project, roots(), needs(), flags);
        stdout.line(flags.json ? JSON.stringify(report, null, 2) : describe(report.groups));
        return report.status === "fault" ? FAULT_STATUS : 0;
      },
    };
  },
});

function describe(groups: Group[]): string {
  return table(
    groups.flatMap(({ name, findings }) =>
      findings.flatMap(({ status, message, fix }) => [
        [name, status, message],
        ...fix ? [["", "", `Fix: ${fix}`]] : [],
      ])
    ),
  );
}
