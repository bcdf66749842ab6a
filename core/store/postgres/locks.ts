// The advisory locks, which are each database's own, and how they are taken from a stalled daemon.

/** This is "RAYL". */
const RAY = 0x5241594C;

export const LEADER_LOCK = `${RAY}, 1`;
/** Held by whoever migrates, and by `begin_trace_write`. */
export const WRITE_LOCK = `${RAY}, 2`;
/** Held by a leader that writes several times in each timeout, as a daemon does once it has started. */
export const RENEWING_LOCK = `${RAY}, 3`;

/** A query for the `pid` of the session that holds the lock. */
export const holderOf = (lock: string) =>
  `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted
     AND (classid, objid, objsubid) = (${lock}, 2)
     AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

/** It spares a session whose commit waits for a replica, since that one is not waiting for ray. */
const endSessions = (condition: string) =>
  `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
   WHERE usename = session_user AND wait_event_type = 'Client' AND ${condition}`;

/**
 * The server's own timeouts miss two leaders. One stopped in the middle of a round trip, so its
 * session counts as active and not as idle. The other's main thread hangs, while its driver's thread
 * still pings. A ping is no statement, so neither has begun one lately. The timeout is the longer of
 * the leader's and this session's.
 */
export const END_STALLED_LEADER = endSessions(
  `query_start < now() - greatest(
     (SELECT timeout_ms * INTERVAL '1 ms' FROM leader),
     CAST(current_setting('idle_session_timeout') AS INTERVAL))
   AND (pid IN (${holderOf(RENEWING_LOCK)})
     OR state = 'active' AND pid IN (${holderOf(LEADER_LOCK)}))`,
);

/** For a new leader. The last one's trace writer may have stopped in a round trip too. */
export const END_FORMER_WRITER = endSessions(`pid IN (${holderOf(WRITE_LOCK)})`);
