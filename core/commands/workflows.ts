import type { Core } from "../core.ts";

export async function scanWorkflows(
  { registry, log }: Pick<Core, "registry" | "log">,
): Promise<void> {
  await registry.scan();
  for (const { id, message } of registry.problems) {
    log({ level: "warn", event: "workflow_broken", message, fields: { workflow_id: id } });
  }
}
