-- A run's title, and sums of what runs have spent.

ALTER TABLE runs ADD COLUMN title TEXT;

-- Each charge is added to a quarter of an hour and to a day of UTC, once for each dimension. Every
-- time zone's days are made of such quarters, and a long range is read mostly from the days. No row
-- refers to a run, so the sums outlast the runs.
CREATE TABLE spend (
  project   TEXT NOT NULL,
  dimension TEXT NOT NULL CHECK (dimension IN ('workflow', 'model', 'person', 'total')),
  period    TEXT NOT NULL CHECK (period IN ('quarter_hour', 'day', 'all_time')),
  start_ms  INTEGER NOT NULL,
  -- Of the workflow, model or person. It is empty where none is known, since a key cannot be NULL.
  name      TEXT NOT NULL,
  usd       REAL NOT NULL,
  -- It stays when an estimate is corrected downwards.
  peak_usd  REAL NOT NULL,
  PRIMARY KEY (project, dimension, period, start_ms, name)
) STRICT, WITHOUT ROWID;

CREATE TEMP TABLE charges AS
SELECT attempts.project, coalesce(leased_ms, started_ms, attempts.created_ms) AS at_ms,
  root.definition_id AS workflow, coalesce(usage_json ->> 'model', '') AS model,
  round(attempts.cost_usd, 10) AS usd
FROM attempts JOIN runs ON runs.id = run_id JOIN runs AS root ON root.id = runs.root_id
WHERE attempts.cost_usd > 0;

-- Of the runs that have been deleted only a sum is left. It has no date, and is put at time 0.
-- A smaller difference than this is only rounding.
INSERT INTO charges
SELECT project, 0, '', '', round(usd, 9) FROM (
  SELECT project, sum(usd) AS usd FROM (
    SELECT project, spent / 1e9 AS usd FROM project_spend
    UNION ALL SELECT project, -usd FROM charges) AS amounts
  GROUP BY project) AS differences
WHERE usd > 1e-6;

INSERT INTO spend
SELECT project, dimension, 'quarter_hour', start_ms, name, round(sum(usd), 10), round(sum(usd), 10)
FROM (
  SELECT project, dimension, at_ms - at_ms % 900000 AS start_ms, usd,
    CASE dimension WHEN 'workflow' THEN workflow WHEN 'model' THEN model ELSE '' END AS name
  FROM charges CROSS JOIN (
    SELECT 'workflow' AS dimension UNION ALL SELECT 'model' UNION ALL SELECT 'person'
    UNION ALL SELECT 'total') AS dimensions) AS shares
GROUP BY project, dimension, start_ms, name;

INSERT INTO spend
SELECT project, dimension, 'day', start_ms - start_ms % 86400000, name,
  round(sum(usd), 10), round(sum(usd), 10)
FROM spend WHERE dimension <> 'total'
GROUP BY project, dimension, start_ms - start_ms % 86400000, name;

INSERT INTO spend
SELECT project, 'total', 'all_time', 0, '', round(sum(usd), 10), max(
  round(sum(usd), 10),
  coalesce((SELECT peak / 1e9 FROM project_spend WHERE project = charges.project), 0))
FROM charges GROUP BY project;

DROP TABLE charges;
DROP TABLE project_spend;
