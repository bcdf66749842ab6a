import type { Json } from "../base/json.ts";
import type { Attempt } from "./attempts.ts";
import type { Database } from "./database.ts";
import type { Run } from "./runs.ts";

/** One change to a run. Its rows, replayed in order, give the run as it was at any step. */
export interface Checkpoint {
  id: number;
  runId: string;
  /** How long the run's journal was. */
  seq: number;
  /** Unset for what the run held when its checkpoints began: at a fork, or at an upgrade. */
  stepKey?: string;
  agentId?: string;
  body: object;
}

/** `topKey` is the step of the run that was asked about, in which a child run's step took place. */
export type OnceStep = Pick<Attempt, "stepKey" | "agentId" | "lastSeq"> & { topKey: string };

type StepKey = { runId: string; stepKey: string };
type ForkKey = { runId: string; forkId: string };
type BlobRange = ForkKey & { seq: number; afterId: number; lastId: number };

/** The root's `top_key` is a NULL with a column's collation, as PostgreSQL asks. */
const RUN_TREE = `WITH RECURSIVE tree (id, top_key) AS (
  SELECT id, nullif(id, id) FROM runs WHERE id = :runId
  UNION ALL SELECT runs.id, coalesce(top_key, parent_step_key)
  FROM tree JOIN runs ON parent_id = tree.id)`;
const STEP_IN_TREE = "step_key, agent_id, last_seq, coalesce(top_key, step_key) AS top_key";

export function checkpointQueries(db: Database) {
  return {
    add: db.query<Omit<Checkpoint, "id">>(
      `INSERT INTO checkpoints (run_id, seq, step_key, agent_id, body_json)
       VALUES (:runId, :seq, :stepKey, :agentId, :bodyJson)`,
    ),
    page: db.query<{ runId: string; afterId: number; limit: number }, Checkpoint>(
      "SELECT * FROM checkpoints WHERE run_id = :runId AND id > :afterId ORDER BY id LIMIT :limit",
    ),
    firstOfStep: db.query<StepKey, Checkpoint>(
      "SELECT * FROM checkpoints WHERE run_id = :runId AND step_key = :stepKey ORDER BY id LIMIT 1",
    ),
    /** `name` is a state's file name, with or without its extension. */
    lastVisit: db.query<{ runId: string; name: string }, { stepKey: string }>(
      `SELECT step_key FROM attempts INDEXED BY attempts_in_order
       WHERE run_id = :runId AND executor IS NOT NULL
         AND (node_id = :name OR node_id = :name || '.md' OR node_id = :name || '.sh')
       ORDER BY id DESC LIMIT 1`,
    ),
    /** The `at_most_once` steps of a run and its descendants that have, or may have, acted. */
    onceSteps: db.query<{ runId: string }, OnceStep>(
      `${RUN_TREE} SELECT ${STEP_IN_TREE} FROM tree CROSS JOIN attempts
       WHERE run_id = tree.id AND effect = 'at_most_once'
         AND (status = 'succeeded' OR may_have_acted = 1)
       ORDER BY +attempts.id`,
    ),
    /** The asks that a run and its descendants have opened. */
    askSteps: db.query<{ runId: string }, OnceStep & { input: Json }>(
      `${RUN_TREE} SELECT ${STEP_IN_TREE}, input_json FROM tree CROSS JOIN attempts
       WHERE run_id = tree.id AND ask_id IS NOT NULL`,
    ),
    /** The command line may give a completed run's id to a new one, which has none of its forks. */
    forks: db.query<Pick<Run, "id" | "ordinal"> & { limit: number }, Run>(
      `SELECT * FROM runs WHERE forked_from_id = :id AND ordinal > :ordinal
       ORDER BY ordinal DESC LIMIT :limit`,
    ),
    beginFork: db.query<ForkKey>(
      "INSERT INTO unfinished_forks VALUES (:runId, :forkId) ON CONFLICT DO NOTHING",
    ),
    finishFork: db.query<ForkKey>(
      "DELETE FROM unfinished_forks WHERE run_id = :runId AND fork_id = :forkId",
    ),
    /** Drops what a fork that was cut short has left under an id, which is about to be used again. */
    discardFork: db.query<{ forkId: string }>(
      "DELETE FROM unfinished_forks WHERE fork_id = :forkId",
    ),
    /** Leaves out an id that the command line has since given to a run, whose folders they now are. */
    unfinishedForks: db.query<{ runId: string }, { forkId: string }>(
      `SELECT fork_id FROM unfinished_forks
       WHERE run_id = :runId AND NOT EXISTS (SELECT 1 FROM runs WHERE id = fork_id)`,
    ),
    /** Where the next `limit` of a run's blobs end. Unset if there are no more. */
    lastBlobOfPage: db.query<
      { runId: string; afterId: number; limit: number },
      { lastId?: number }
    >(
      `SELECT max(blob_id) AS last_id FROM (
         SELECT blob_id FROM blob_refs WHERE run_id = :runId AND blob_id > :afterId
         ORDER BY blob_id LIMIT :limit) AS page`,
    ),
    inheritBlobs: db.query<BlobRange>(
      `INSERT INTO blob_refs (run_id, blob_id, seq)
       SELECT :forkId, blob_id, 0 FROM blob_refs
       WHERE run_id = :runId AND blob_id > :afterId AND blob_id <= :lastId AND seq <= :seq
       ON CONFLICT DO NOTHING`,
    ),
  };
}
