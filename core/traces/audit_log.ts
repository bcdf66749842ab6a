import { explain } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import type { Engine, Recorded } from "../engine/engine.ts";
import type { AuditAction, AuditPage, AuditRow } from "../store/traces/audit.ts";
import type { TraceDatabase } from "./trace_database.ts";

/** Anyone who reaches the port can cause a refusal, so only the newest are kept. */
export const MAX_ANONYMOUS_REFUSALS = 10_000;
const MAX_RESOURCE_CHARS = 256;
const ROWS_DELETED_AT_ONCE = 500;
const WRITE_SOON_MS = 250;

type NewRow = Omit<AuditRow, "auditId" | "timestampMs">;

export class AuditLog implements AsyncDisposable {
  readonly #engine: Engine;
  readonly #db: TraceDatabase;
  #written = 0;
  #isFailing = false;
  #unwritten: AuditRow[] = [];
  #cancelAlarm: (() => void) | undefined;
  #lastWrite = Promise.resolve();

  constructor(db: TraceDatabase, engine: Engine) {
    this.#engine = engine;
    this.#db = db;
    engine.afterCommit.add((entry) => this.#noteStart(entry));
  }

  /** Resolves once the row is on disk, or could not be written. It never rejects. */
  write(entry: NewRow): Promise<void> {
    this.#add(entry);
    return this.#flush();
  }

  /** For what comes by the thousand and is in the journal too, so that it waits for no second fsync. */
  writeSoon(entry: NewRow): void {
    const { clock } = this.#engine;
    this.#add(entry);
    this.#cancelAlarm ??= clock.alarm(clock.nowMs() + WRITE_SOON_MS, () => this.#flush());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#flush();
  }

  /** From the journal, since schedules and webhooks start runs with no request. A fork has its own action. */
  #noteStart({ kind, runId, by }: Recorded): void {
    const run = kind === "run_started" && this.#engine.store.runs.byId.get({ id: runId });
    if (!by || !run || run.parentId !== undefined || run.forkedFromId !== undefined) return;
    this.writeSoon({
      principal: by.keyId ?? "anonymous",
      byName: by.name,
      action: "start_run",
      project: run.project,
      resource: runId,
      result: "allowed",
    });
  }

  #add(entry: NewRow): void {
    const { clock, random } = this.#engine;
    this.#unwritten.push({
      ...entry,
      // The count orders the rows of one millisecond.
      auditId: `aud_${(this.#written++).toString(16).padStart(10, "0")}${random.hex(16)}`,
      timestampMs: clock.nowMs(),
      resource: entry.resource?.slice(0, MAX_RESOURCE_CHARS),
    });
  }

  #flush(): Promise<void> {
    this.#cancelAlarm?.();
    this.#cancelAlarm = undefined;
    if (this.#unwritten.length > 0) this.#lastWrite = this.#insert(this.#unwritten.splice(0));
    return this.#lastWrite;
  }

  async #insert(rows: AuditRow[]): Promise<void> {
    const { report } = this.#engine;
    try {
      await this.#db.transact(({ audit }) =>
        rows.forEach((row) => {
          if (row.principal !== "anonymous" || row.result !== "refused") {
            return audit.insert.run(row);
          }
          audit.insertAnonymousRefusal.run({
            ...row,
            project: row.project.slice(0, MAX_RESOURCE_CHARS),
          });
          audit.trimAnonymousRefusals.run({ kept: MAX_ANONYMOUS_REFUSALS });
        })
      );
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) report(new Error(`Requests are going unaudited: ${explain(error)}`));
      this.#isFailing = true;
    }
  }

  /** Newest first. */
  async read({ action, ...page }: AuditPage & { action?: AuditAction }): Promise<AuditRow[]> {
    await this.#flush();
    return await this.#db.read(({ audit }) =>
      action ? audit.pageOfAction.all({ ...page, action }) : audit.page.all(page)
    );
  }

  async deleteBefore(cutoffMs: number, signal: AbortSignal): Promise<void> {
    await this.#flush();
    const slice = { cutoffMs, limit: ROWS_DELETED_AT_ONCE };
    while (await this.#db.commitDeletion(({ audit }) => audit.deleteSomeBefore.count(slice))) {
      await yieldToEventLoop();
      signal.throwIfAborted();
    }
  }
}
