import { basename } from "node:path";

/**
 * Gives a function that lists the project's scripts and tools that are alive, and the agent CLIs
 * that have noted their ids in the folder `outside`.
 */
export function watchProcesses(project, outside) {
  // `ps` may mangle the rest of the folder's name.
  const name = basename(project.dir).split(" ").at(-1);
  const script = new RegExp(`${name}/(order|edit|tools|.raymond/worker/workflows)/`);
  // Once it is seen to be dead, a number may go to a stranger.
  const deadPids = new Set();

  return async () => {
    const agentPids = outside?.lines("agent_pids").filter((pid) => !deadPids.has(pid)) ?? [];
    const { stdout } = await new Deno.Command("ps", { args: ["-Aww", "-o", "pid=,stat=,args="] })
      .output();
    const alive = new TextDecoder().decode(stdout).trim().split("\n")
      .map((line) => /(?<pid>\d+) +(?<state>\S+) *(?<args>.*)/.exec(line).groups)
      .filter(({ state }) => !state.startsWith("Z"));
    for (const pid of agentPids) if (!alive.some((one) => one.pid === pid)) deadPids.add(pid);
    return alive.filter(({ pid, args }) => agentPids.includes(pid) || script.test(args))
      .map(({ pid, args }) => ({ pid, args }));
  };
}
