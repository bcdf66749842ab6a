import { createProject, RAY } from "../support/ray.ts";

export const MiB = 1024 * 1024;

const MEMORY_KIB = 1024 * 1024;
const CPU_SECONDS = 30;

/** A project whose `ray` the kernel ends once it has taken too much memory or processor time. */
export function createCappedProject(files) {
  // V8 reserves far more address space than it uses, so the cap is on data and not on that.
  const project = createProject({
    ...files,
    capped: `#!/bin/sh\nulimit -d ${MEMORY_KIB} && ulimit -t ${CPU_SECONDS} && exec "$REAL" "$@"\n`,
  }, { REAL: RAY });
  const program = project.path("capped");
  Deno.chmodSync(program, 0o700);
  return {
    ...project,
    ray: (...args) => project.spawn(args, { program }).ended,
    serve: (args) => project.serve(args, { program }),
  };
}
