import { expect } from "expect";
import { createProject, RAY } from "../support/ray.ts";

/** V8 reserves 512 MiB of this for the code of each thread, and a busy daemon has two. */
const MEMORY_KIB = 1536 * 1024;
const CPU_SECONDS = 30;

/** V8 reserves far more address space than it uses, so the cap is on data and not on that. */
export const CAPS = `ulimit -d ${MEMORY_KIB} && ulimit -t ${CPU_SECONDS}`;

/** A project whose `ray` the kernel ends once it has taken too much memory or processor time. */
export function createCappedProject(files) {
  const project = createProject({
    ...files,
    capped: `#!/bin/sh\n${CAPS} && exec "$REAL" "$@"\n`,
  }, { REAL: RAY });
  const program = project.path("capped");
  return {
    ...project,
    ray: (...args) => project.spawn(args, { program }).ended,
    serve: (args) => project.serve(args, { program }),
  };
}

/** Whether to try the limits that take seconds to reach as well. */
export const TRIES_ALL = Deno.env.get("LIMITS") === "all";

/** A step of test `t`. One whose name ends in "(slow)" needs `LIMITS=all`. */
export const step = (t, name, fn) =>
  t.step({ name, fn, ignore: name.endsWith("(slow)") && !TRIES_ALL });

/** Gives a function that makes a step of test `t` for a request that must be refused. */
export const refusals = (t) => (name, status, wording, send) =>
  step(t, name, async () => {
    const reply = await send();
    const said = JSON.stringify(reply.body);
    expect(said.slice(0, 1000)).toMatch(wording);
    expect({ status: reply.status, isShort: said.length < 1000 }).toEqual({
      status,
      isShort: true,
    });
  });

export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
