-- Each agent's conversation is to be saved with its run, and a killed turn is charged what it spent.

-- Runs from before this format, whose conversations are still only in the agent CLIs' folders.
CREATE TABLE conversation_imports (
  run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
INSERT INTO conversation_imports SELECT id FROM runs WHERE form = 'state' AND status <> 'succeeded';

-- What a killed turn of pi had spent used to wait in its conversation for the next turn.
CREATE VIEW uncharged AS
SELECT run_id, id AS agent_id, usd FROM (
  SELECT run_id, id, coalesce(
    body_json ->> '$.progress.conversation.unchargedUsd',
    body_json ->> '$.place.history.conversation.unchargedUsd') AS usd
  FROM agents WHERE status <> 'ended')
WHERE usd > 0;

UPDATE attempts SET cost_usd = round(coalesce(cost_usd, 0) + usd, 10) FROM uncharged
WHERE attempts.id = (
  SELECT max(id) FROM attempts AS turns
  WHERE turns.run_id = uncharged.run_id AND kind = 'agent' AND started_ms IS NOT NULL
    AND instr(step_key, agent_id || '/') = 1);

UPDATE runs SET cost_usd = round(cost_usd + owed.usd, 10) FROM (
  SELECT payer.id, total(usd) AS usd
  FROM uncharged JOIN runs AS run ON run.id = run_id
    JOIN runs AS payer ON payer.id IN (run.id, run.root_id)
  GROUP BY payer.id) AS owed
WHERE runs.id = owed.id;

INSERT INTO marks
SELECT 'spent/' || project, CAST(round(total(usd) * 1e9) AS INTEGER)
FROM uncharged JOIN runs ON runs.id = run_id WHERE true GROUP BY project
ON CONFLICT DO UPDATE SET value = value + excluded.value;

DROP VIEW uncharged;
