import { executableFlags } from "../../cli/launcher/permissions.ts";
import { shellWord } from "../../core/base/text.ts";
import { BASE_ENV, inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";

/** The bundle under the flags that the executable embeds, with no launcher. */
export const STANDALONE = [
  Deno.execPath(),
  "run",
  ...executableFlags(),
  inRepository("dist/ray.js"),
];

export function standalone(project, args) {
  const [program, ...words] = STANDALONE;
  return project.spawn([...words, ...args], { program }).ended;
}

/** The same on a terminal, which util-linux's script provides. */
export function onTerminal(project, args, env = {}) {
  const command = `exec ${[...STANDALONE, ...args].map(shellWord).join(" ")}`;
  const child = new Deno.Command("script", {
    args: ["-qec", command, "/dev/null"],
    cwd: project.dir,
    clearEnv: true,
    env: { ...BASE_ENV, NO_COLOR: "1", ...env },
    stdin: "piped",
    stdout: "piped",
  }).spawn();
  const keys = child.stdin.getWriter();
  let screen = "";
  const shown = child.stdout.pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => void (screen += text) }));
  const type = (text) => keys.write(new TextEncoder().encode(text));
  return {
    type,
    screen: () => screen,
    shows: (text) => until(() => screen.includes(text)),
    async [Symbol.asyncDispose]() {
      // It may have ended by itself.
      await type("\x03").then(() => keys.close()).catch(() => {});
      await Promise.all([child.status, shown]);
    },
  };
}
