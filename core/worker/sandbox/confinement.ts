// Runs a step under bubblewrap: the machine is read-only to it, and most of what is private hidden.

import { dirname } from "node:path";
import { RaylineError } from "../../base/errors.ts";
import type { ProcessSpec, Slot } from "../processes/process.ts";

/** What the operator allows a confined step beyond its own folders. */
export type Sandbox = {
  /** Found once, so that no step's PATH can put another in its place. */
  bwrap: string;
  read: string[];
  write: string[];
  /** For scripts. An agent CLI always has it, since it must reach its model. */
  network: boolean;
  /** More of ray's own variables that it inherits, by name or glob. */
  env?: string[];
  /** The states that run unconfined all the same, each as `WORKFLOW/STATE`. */
  except?: string[];
};

/** Where mounts overlap the deeper one wins, and at the same path the later. */
export interface Mount {
  path: string;
  access: "hidden" | "hidden_file" | "read" | "write" | "frozen_empty";
  /** For `write`: another folder to put there. */
  source?: string;
}

const ISOLATION = [
  ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
  ...["--unshare-pid", "--unshare-ipc", "--die-with-parent"],
  // Without a terminal it cannot type into the user's, and without capabilities root cannot unmount.
  ...["--new-session", "--cap-drop", "ALL"],
];

/** These would act on bubblewrap itself, before it has confined anything. */
const LOADER_VARIABLE = /^(LD_\w+|GCONV_PATH|GLIBC_TUNABLES|LOCPATH|MALLOC_\w+)$/;

const OPTIONS: Record<Mount["access"], (path: string, source?: string) => string[]> = {
  hidden: (path) => ["--tmpfs", path],
  hidden_file: (path) => ["--ro-bind", "/dev/null", path],
  read: (path) => ["--ro-bind-try", path, path],
  write: (path, source = path) => ["--bind-try", source, path],
  frozen_empty: (path) => ["--tmpfs", path, "--remount-ro", path],
};

/** The path of a bubblewrap that has been seen to work. A run is refused rather than unconfined. */
export async function findBubblewrap(): Promise<string> {
  const script =
    'bwrap=$(type -P bwrap) || { echo "it is not installed" >&2; exit 1; }; "$bwrap" "$@" && echo "$bwrap"';
  const args = ["--norc", "-c", script, "ray", ...ISOLATION, "--unshare-net", "/bin/sh", "-c", ":"];
  const { success, stdout, stderr } = await new Deno.Command("bash", {
    args,
    clearEnv: true,
    env: { PATH: Deno.env.get("PATH") ?? "" },
  }).output();
  if (success) return new TextDecoder().decode(stdout).trim();
  const cause = new TextDecoder().decode(stderr).trim();
  throw new RaylineError({
    code: "unavailable",
    message: `The sandbox needs bubblewrap, which cannot start: ${cause}`,
    hint: "Install it (apt install bubblewrap; Linux only), and allow user namespaces. " +
      "Ubuntu 24.04 forbids them by AppArmor (kernel.apparmor_restrict_unprivileged_userns): " +
      "there, install apparmor-profiles, copy bwrap-userns-restrict from " +
      "/usr/share/apparmor/extra-profiles to /etc/apparmor.d, and run systemctl reload apparmor",
  });
}

export function confine(
  slot: Slot,
  { bwrap }: Sandbox,
  { mounts, variables }: { mounts: Mount[]; variables: ProcessSpec["env"] },
  hasNetwork: boolean,
): Slot {
  const options = withParentMounts(mounts)
    .toSorted((a, b) => a.path.split("/").length - b.path.split("/").length)
    .flatMap(({ path, access, source }) => OPTIONS[access](path, source));
  const network = hasNetwork ? [] : ["--unshare-net"];
  return {
    group: slot.group,
    release: () => slot.release(),
    run(spec) {
      const held = Object.entries(spec.env).filter(([name]) => LOADER_VARIABLE.test(name));
      const given = held.flatMap(([name, value]) => value ? ["--setenv", name, value] : []);
      const wrapper = [bwrap, ...ISOLATION, ...network, ...options, ...given];
      const unset = Object.fromEntries(held.map(([name]) => [name, undefined]));
      return slot.run({
        ...spec,
        argv: [...wrapper, "--chdir", spec.cwd, "--", ...spec.argv],
        env: { ...variables, ...spec.env, ...unset, TMPDIR: undefined },
      });
    },
  };
}

/**
 * A step could rename a writable folder above a protected path and put its own files in that
 * path's place. A mount point cannot be renamed, so each such folder becomes one.
 */
function withParentMounts(mounts: Mount[]): Mount[] {
  const accessAt = new Map(mounts.map(({ path, access }) => [path, access]));
  const parents = new Set<string>();
  for (const { path } of mounts.filter(({ access }) => access !== "write")) {
    const between: string[] = [];
    let dir = dirname(path);
    for (; !accessAt.has(dir) && dir !== "/"; dir = dirname(dir)) between.push(dir);
    if (accessAt.get(dir) === "write") between.forEach((folder) => parents.add(folder));
  }
  return [...[...parents].map((path): Mount => ({ path, access: "write" })), ...mounts];
}
