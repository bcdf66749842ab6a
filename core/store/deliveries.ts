import type { DeliveryStatus } from "../../protocol/fields.ts";
import type { Rule } from "../base/webhooks/webhook.ts";
import { type Database, hasKey } from "./database.ts";

export interface Delivery {
  id: number;
  project: string;
  webhook: string;
  digest: string;
  type?: string;
  userId?: string;
  status: DeliveryStatus;
  /** Why it failed, or was ignored. */
  reason?: string;
  repeats: number;
  receivedMs: number;
}

export interface ActionKey extends Pick<Rule, "kind" | "target"> {
  deliveryId: number;
  occurrence: number;
}

export interface Action extends ActionKey {
  outcome: "started" | "delivered" | "parked";
  runId?: string;
  eventId?: string;
}

type Id = { id: number };
type Digest = { digest: string };
type Page = { project: string; status: DeliveryStatus; beforeId: number; limit: number };

export function deliveryQueries(db: Database) {
  return {
    insert: db.query<Omit<Delivery, "id" | "status" | "reason" | "repeats">, Id>(
      `INSERT INTO deliveries (project, webhook, digest, type, user_id, status, received_ms)
       VALUES (:project, :webhook, :digest, :type, :userId, 'pending', :receivedMs) RETURNING id`,
    ),
    byId: db.query<Id, Delivery>("SELECT * FROM deliveries WHERE id = :id"),
    addContent: db.query<{ deliveryId?: number }>(
      "INSERT INTO delivery_contents (id, delivery_id) VALUES (:newId, :deliveryId)",
    ),
    addPart: db.query<{ contentId: number; bytes: Uint8Array }>(
      "INSERT INTO delivery_parts (content_id, bytes) VALUES (:contentId, :bytes)",
    ),
    ownContent: db.query<Id & { deliveryId: number }>(
      "UPDATE delivery_contents SET delivery_id = :deliveryId WHERE id = :id",
    ),
    /** With no `id`, all that belong to no delivery. */
    deleteUnownedContent: db.query<Partial<Id>>(
      "DELETE FROM delivery_contents WHERE delivery_id IS NULL AND id = coalesce(:id, id)",
    ),
    partsOf: db.query<Id, { bytes: Uint8Array }>(
      `SELECT bytes FROM delivery_parts
       WHERE content_id = (SELECT id FROM delivery_contents WHERE delivery_id = :id) ORDER BY id`,
    ),
    lastWithDigest: db.query<Digest, Delivery>(
      "SELECT * FROM deliveries WHERE digest = :digest ORDER BY id DESC LIMIT 1",
    ),
    /** Changes no row if the digest has been seen. */
    markSeen: db.query<Digest>(
      "INSERT INTO seen_deliveries (digest) VALUES (:digest) ON CONFLICT DO NOTHING",
    ),
    countRepeat: db.query<Id>("UPDATE deliveries SET repeats = repeats + 1 WHERE id = :id"),
    firstPending: db.query<void, Delivery>(
      "SELECT * FROM deliveries WHERE status = 'pending' ORDER BY id LIMIT 1",
    ),
    setStatus: db.query<Pick<Delivery, "id" | "status" | "reason">>(
      "UPDATE deliveries SET status = :status, reason = :reason WHERE id = :id",
    ),
    insertAction: db.query<Action>(
      `INSERT INTO delivery_actions (delivery_id, kind, target, occurrence, outcome, run_id, event_id)
       VALUES (:deliveryId, :kind, :target, :occurrence, :outcome, :runId, :eventId)`,
    ),
    actionsOf: db.query<Id, Action>("SELECT * FROM delivery_actions WHERE delivery_id = :id"),
    page: db.query<Page, Delivery>(
      `SELECT * FROM deliveries WHERE project = :project AND status = :status AND id < :beforeId
       ORDER BY id DESC LIMIT :limit`,
    ),
    pageOfWebhook: db.query<Page & { webhook: string }, Delivery>(
      `SELECT * FROM deliveries
       WHERE project = :project AND webhook = :webhook AND status = :status AND id < :beforeId
       ORDER BY id DESC LIMIT :limit`,
    ),
    projectAfter: db.query<{ project: string }, { project?: string }>(
      "SELECT min(project) AS project FROM deliveries WHERE project > :project",
    ),
    oneBefore: db.query<{ project: string; status: DeliveryStatus; beforeMs: number }, Id>(
      `SELECT id FROM deliveries
       WHERE project = :project AND status = :status AND received_ms < :beforeMs
       ORDER BY received_ms LIMIT 1`,
    ),
    oneOfUser: db.query<{ project: string; userId: string }, Id>(
      `SELECT id FROM deliveries
       WHERE project = :project AND ${hasKey("user_id", ":userId")} LIMIT 1`,
    ),
    /** A parked event holds a copy of what was delivered. */
    deleteEvents: db.query<Id & { project: string }>(
      `DELETE FROM events WHERE project = :project
         AND index_key(id) IN (
           SELECT index_key(event_id) FROM delivery_actions WHERE delivery_id = :id)`,
    ),
    delete: db.query<Id>("DELETE FROM deliveries WHERE id = :id"),
  };
}
