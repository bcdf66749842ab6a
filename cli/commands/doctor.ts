import { statIfThere } from "../../core/base/files.ts";
import type { Finding, Group } from "../../core/views/doctor.ts";
import { defineCommand } from "../command.ts";
import { type FlagValues, switchFlag } from "../flags.ts";
import { configFileOf, loadConfig, loadConfigOrEmpty } from "../project/config.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import { keysFileOf, loadSecrets } from "../project/keys_file.ts";
import { commandLinePool, type Project } from "../project/project.ts";
import { stdout, table } from "../terminal/output.ts";
import { TARGET_FLAGS, targetOf } from "./maintenance_target.ts";
import { rootsOf, SERVE_FLAGS } from "./serve_flags.ts";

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
    const roots = () => rootsOf(project, loadConfigOrEmpty(project), flags);
    // All that the daemon would be granted, since that is among the things to check.
    const needs = () => target.needs({ read: roots() });
    return {
      needs,
      async run() {
        const { checkProject } = await import("../../core/views/doctor.ts");
        const config = loadConfigOrEmpty(project);
        const report = await checkProject({
          pool: daemonPool(project, config, flags),
          commandLinePool: commandLinePool(project, undefined),
          roots: roots(),
          access: needs(),
          keysFile: keysFileOf(project),
          skipsPermissions: flags["dangerously-skip-permissions"] ??
            config.dangerously_skip_permissions ?? true,
          checkConfig: () => checkConfig(project),
        });
        stdout.line(flags.json ? JSON.stringify(report, null, 2) : describe(report.groups));
        return report.status === "fault" ? FAULT_STATUS : 0;
      },
    };
  },
});

function* checkConfig(project: Project): Generator<Finding> {
  const warnings: string[] = [];
  loadConfig(project, (warning) => warnings.push(warning));
  loadSecrets(project);
  for (const message of warnings) {
    yield { status: "warn", message, fix: "Correct or remove the key" };
  }
  const file = configFileOf(project);
  const message = statIfThere(file) ? `${file} is valid` : "There is none, so the defaults apply";
  if (warnings.length === 0) yield { status: "ok", message };
}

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
