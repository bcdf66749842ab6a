-- Who it was. The principal is their key.
ALTER TABLE audit ADD COLUMN by_name TEXT;
