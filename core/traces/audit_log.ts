import { explain } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import type { Engine, Recorded, Tx } from "../engine/engine.ts";
import type { AuditAction, AuditPage, AuditRow } from "../store/traces/audit.ts";
import type { TraceDatabase } from "./trace_database.ts";

/** Anyone who reaches the port can cause a refusal, so only the newest are kept. */
export const MAX_ANONYMOUS_REFUSALS = 10_000;
const MAX_RESOURCE_CHARS = 256;
const ROWS_AT_ONCE = 500;
const MOVE_SOON_MS = 250;
const RETRY_MS = 5000;

type NewRow = Omit<AuditRow, "auditId" | "timestampMs">;

export class AuditLog implements AsyncDisposable {
  readonly #engine: Engine;
  readonly #db: TraceDatabase;
  #written = 0;
  #isFailing = false;
  /** Whether a crash or a failure may have left pending rows that are in the trace store already. */
  #mayRepeat = true;
  #isClosed = false;
  #cancelAlarm: (() => void) | undefined;
  #lastMove = Promise.resolve();

  constructor(db: TraceDatabase, engine: Engine) {
    this.#engine = engine;
    this.#db = db;
    engine.beforeCommit.add((tx, entry) => this.#noteStart(tx, entry));
    if (engine.store.pendingAudit.oldest.get({ limit: 1 })) this.#moveIn(MOVE_SOON_MS);
    else this.#mayRepeat = false;
  }

  /** Resolves once the row is on disk, or could not be written. It never rejects. */
  write(entry: NewRow): Promise<void> {
    const row = this.#rowOf(entry);
    return this.#db.transact(({ audit }) => {
      if (row.principal !== "anonymous" || row.result !== "refused") return audit.insert.run(row);
      audit.insertAnonymousRefusal.run({
        ...row,
        project: row.project.slice(0, MAX_RESOURCE_CHARS),
      });
      audit.trimAnonymousRefusals.run({ kept: MAX_ANONYMOUS_REFUSALS });
    }).then(
      () => void (this.#isFailing = false),
      (error: unknown) => this.#reportOnce("Requests are going unaudited", error),
    );
  }

  /**
   * For acts that come by the thousand, and must not wait for a second fsync. The row commits with
   * the act in the run store, and is moved to the trace store soon after.
   */
  writeWith({ store, by }: Tx, act: Pick<NewRow, "action" | "project" | "resource">): void {
    if (!by) return;
    const principal = by.keyId ?? "anonymous";
    store.pendingAudit.insert.run(
      this.#rowOf({ ...act, principal, byName: by.name, result: "allowed" }),
    );
    this.#moveIn(MOVE_SOON_MS);
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    return this.#flush();
  }

  /** From the journal, since schedules and webhooks start runs with no request. A fork has its own action. */
  #noteStart(tx: Tx, { kind, runId }: Recorded): void {
    const run = kind === "run_started" && tx.store.runs.byId.get({ id: runId });
    if (!run || run.parentId !== undefined || run.forkedFromId !== undefined) return;
    this.writeWith(tx, { action: "start_run", project: run.project, resource: runId });
  }

  #rowOf(entry: NewRow): AuditRow {
    const { clock, random } = this.#engine;
    return {
      ...entry,
      // The count orders the rows of one millisecond.
      auditId: `aud_${(this.#written++).toString(16).padStart(10, "0")}${random.hex(16)}`,
      timestampMs: clock.nowMs(),
      resource: entry.resource?.slice(0, MAX_RESOURCE_CHARS),
    };
  }

  #moveIn(delayMs: number): void {
    const { clock } = this.#engine;
    if (this.#isClosed) return;
    this.#cancelAlarm ??= clock.alarm(clock.nowMs() + delayMs, () => this.#flush());
  }

  /** It never rejects. */
  #flush(): Promise<void> {
    this.#cancelAlarm?.();
    this.#cancelAlarm = undefined;
    return this.#lastMove = this.#lastMove.then(() => this.#movePending()).catch((error) => {
      this.#mayRepeat = true;
      this.#reportOnce("Audit rows are held back", error);
      this.#moveIn(RETRY_MS);
    });
  }

  async #movePending(): Promise<void> {
    const { store } = this.#engine;
    for (let isFull = true; isFull;) {
      const rows = store.pendingAudit.oldest.all({ limit: ROWS_AT_ONCE });
      if (rows.length === 0) break;
      await this.#db.transact(({ audit }) => {
        for (const row of rows) if (!this.#mayRepeat || !audit.find.get(row)) audit.insert.run(row);
      });
      await store.transact(() => store.pendingAudit.deleteUpTo.run(rows.at(-1)!));
      this.#isFailing = false;
      isFull = rows.length === ROWS_AT_ONCE;
    }
    this.#mayRepeat = false;
  }

  #reportOnce(effect: string, error: unknown): void {
    if (!this.#isFailing) this.#engine.report(new Error(`${effect}: ${explain(error)}`));
    this.#isFailing = true;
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
    const slice = { cutoffMs, limit: ROWS_AT_ONCE };
    while (await this.#db.commitDeletion(({ audit }) => audit.deleteSomeBefore.count(slice))) {
      await yieldToEventLoop();
      signal.throwIfAborted();
    }
  }
}
