/**
 * Options for a daemon whose `grep` notes each time that it is asked who owns a socket. A blind one
 * finds nothing, as on a system that does not tell.
 */
export function countLookUps(project, { isBlind = false } = {}) {
  const PATH = Deno.env.get("PATH");
  project.write({
    "spy/grep": `#!/bin/sh
      printf x >> '${project.path("spy/count")}'
      ${isBlind ? "" : `PATH='${PATH}' exec grep "$@"`}`,
  });
  return {
    env: { PATH: `${project.path("spy")}:${PATH}` },
    count: () => project.read("spy/count").length,
    reset: () => project.write({ "spy/count": "" }),
  };
}
