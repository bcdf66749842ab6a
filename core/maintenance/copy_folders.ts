import { RaylineError } from "../base/errors.ts";
import { spawnBash } from "../worker/processes/bash.ts";
import { syncFileSystems } from "../worker/syncing.ts";

// Our permissions refuse to make links, so tar copies. It keeps links as links, and modes too.
// GNU tar's status 1 says only that a live step changed a file meanwhile. From any other, such as
// the bsdtar of macOS, it says that a file was missed.
const COPY = `
case $(tar --version 2>/dev/null) in *"GNU tar"*) tolerated=1 ;; *) tolerated=0 ;; esac
tar -C "$1" -cf - --null -T - | tar -C "$2" -xpf -
statuses=("\${PIPESTATUS[@]}")
[ "\${statuses[0]}" -le $tolerated ] && [ "\${statuses[1]}" = 0 ]`;

/** Copies the paths `names`, which start from `fromDir`, to the same places under `toDir`, durably. */
export async function copyFolders(fromDir: string, names: string[], toDir: string): Promise<void> {
  Deno.mkdirSync(toDir, { recursive: true, mode: 0o700 });
  if (names.length === 0) return;
  const child = spawnBash(COPY, {
    args: [fromDir, toDir],
    env: { PATH: Deno.env.get("PATH") ?? "" },
    stdin: "piped",
    stdout: "null",
    stderr: "piped",
  });
  const list = new Blob(names.map((name) => `./${name}\0`));
  // If tar stops reading, its own message says why.
  const sent = list.stream().pipeTo(child.stdin).catch(() => {});
  const [{ success }, complaint] = await Promise.all([
    child.status,
    new Response(child.stderr).text(),
    sent,
  ]);
  if (success) return await syncFileSystems(toDir);
  throw new RaylineError({
    code: "unavailable",
    message: `Cannot copy the task folders in ${fromDir}: ${complaint.trim().slice(0, 500)}`,
    hint: "Check the disk's free space, and that this user may read them",
  });
}
