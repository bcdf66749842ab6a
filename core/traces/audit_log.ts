import { explain } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import type { Engine } from "../engine/engine.ts";
import type { AuditAction, AuditPage, AuditRow } from "../store/traces/audit.ts";
import type { TraceDatabase } from "./trace_database.ts";

/** Anyone who reaches the port can cause a refusal, so only the newest are kept. */
export const MAX_ANONYMOUS_REFUSALS = 10_000;
const MAX_RESOURCE_CHARS = 256;
const ROWS_DELETED_AT_ONCE = 500;

export class AuditLog {
  readonly #engine: Engine;
  readonly #db: TraceDatabase;
  #written = 0;
  #isFailing = false;

  constructor(db: TraceDatabase, engine: Engine) {
    this.#engine = engine;
    this.#db = db;
  }

  /** Resolves once the row is on disk, or could not be written. It never rejects. */
  async write(entry: Omit<AuditRow, "auditId" | "timestampMs">): Promise<void> {
    const { clock, random, report } = this.#engine;
    const row = {
      ...entry,
      // The count orders the rows of one millisecond.
      auditId: `aud_${(this.#written++).toString(16).padStart(10, "0")}${random.hex(16)}`,
      timestampMs: clock.nowMs(),
      resource: entry.resource?.slice(0, MAX_RESOURCE_CHARS),
    };
    try {
      await this.#db.transact(({ audit }) => {
        if (row.principal !== "anonymous" || row.result !== "refused") return audit.insert.run(row);
        audit.insertAnonymousRefusal.run({
          ...row,
          project: row.project.slice(0, MAX_RESOURCE_CHARS),
        });
        audit.trimAnonymousRefusals.run({ kept: MAX_ANONYMOUS_REFUSALS });
      });
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) report(new Error(`Requests are going unaudited: ${explain(error)}`));
      this.#isFailing = true;
    }
  }

  /** Newest first. */
  read({ action, ...page }: AuditPage & { action?: AuditAction }): Promise<AuditRow[]> {
    return this.#db.read(({ audit }) =>
      action ? audit.pageOfAction.all({ ...page, action }) : audit.page.all(page)
    );
  }

  async deleteBefore(cutoffMs: number, signal: AbortSignal): Promise<void> {
    const slice = { cutoffMs, limit: ROWS_DELETED_AT_ONCE };
    while (await this.#db.commitDeletion(({ audit }) => audit.deleteSomeBefore.count(slice))) {
      await yieldToEventLoop();
      signal.throwIfAborted();
    }
  }
}
