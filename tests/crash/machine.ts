// A project on a machine of its own, whose `ray` can be killed, or which can lose power.

import { expect } from "expect";
import { execFileSync } from "node:child_process";
import { createFolder } from "../support/folder.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { createDisk } from "./disk.ts";
import { watchProcesses } from "./processes.ts";

// The launcher would start Deno a second time, to ask it for grants that we do not need.
const RUN_BUNDLE = `. "$0"; deno=$1; shift; exec "$deno" run $run_flags --no-prompt $grants "$@"`;

/** `bundle` is the built `ray.js`. */
export function createMachine(files, { bundle, losesPower, env: given }) {
  const project = createProject(files);
  /** The test's own files for this machine, which no power cut touches. */
  const outside = createFolder();
  const env = { ...given, PATH: `${outside.path("bin")}:${Deno.env.get("PATH")}` };
  const stepProcesses = watchProcesses(project, losesPower ? undefined : outside);
  let disk;

  function addProgram(name, script) {
    outside.write({ [`bin/${name}`]: `#!/bin/sh\n${script}` });
  }

  function spawn(args) {
    const flags = inRepository("cli/launcher/flags.sh");
    const command = ["-c", RUN_BUNDLE, flags, Deno.execPath(), bundle, ...args];
    if (!disk) return project.spawn(command, { program: "sh", env });
    // When the first process of a namespace ends, the kernel kills all the others.
    return project.spawn([
      ...["--dev-bind", "/", "/", "--unshare-pid", "--die-with-parent", "--proc", "/proc"],
      ...["--ro-bind", outside.path("boot_id"), "/proc/sys/kernel/random/boot_id"],
      ...Object.entries(disk.env).flatMap((variable) => ["--setenv", ...variable]),
      ...["sh", ...command],
    ], { program: "bwrap", env });
  }

  const boot = () => outside.write({ boot_id: `${crypto.randomUUID()}\n` });

  async function cutPower(process, keepsNames) {
    const children = `/proc/${process.pid}/task/${process.pid}/children`;
    Deno.kill(await until(() => Number(Deno.readTextFileSync(children))), "SIGKILL");
    await process.ended;
    machine.lostWrites += disk.loseUnsynced(keepsNames);
    boot();
  }

  const machine = {
    project,
    outside,
    env,
    addProgram,
    spawn,
    stepProcesses,
    lostWrites: 0,

    /** Call when the project is set up, before the first `spawn`. */
    switchOn() {
      if (!losesPower) return;
      disk = createDisk(project.dir, outside.dir);
      // `ray` starts bash with few of its own variables, and nothing but bash.
      const bash = String(execFileSync("sh", ["-c", "command -v bash"])).trim();
      const variables = Object.entries(disk.env).map(([name, value]) => `${name}='${value}'`);
      addProgram("bash", `${variables.join(" ")} exec ${bash} "$@"`);
      boot();
    },
    sync: () => disk.sync(),

    /** Gives the step processes that it found at work. */
    async kill(process, keepsNames) {
      const orphans = await stepProcesses();
      expect(process).toMatchObject({ code: undefined });
      await (disk ? cutPower(process, keepsNames) : process.kill("SIGKILL"));
      expect(process.stderr).not.toMatch(/^(\S+ )?error\b/im);
      return orphans;
    },

    async [Symbol.asyncDispose]() {
      await project[Symbol.asyncDispose]();
      outside[Symbol.dispose]();
    },
  };
  return machine;
}
