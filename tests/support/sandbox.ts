/** Always true in CI, where a test must fail and not be skipped if the sandbox cannot start. */
export const canConfine = Deno.env.get("CI") === "true" ||
  new Deno.Command("bash", { args: ["-c", "bwrap --ro-bind / / --unshare-pid true"] }).outputSync()
    .success;

/** Whether a process can mount a small disk that only it sees, for a test to fill. */
export const mayMount =
  new Deno.Command("bash", { args: ["-c", "unshare -rm mount -t tmpfs none /tmp"] }).outputSync()
    .success;
