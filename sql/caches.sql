-- A backend keeps some answers from one load to the next. None may outlive what it rests on.
\set ECHO none
\i sql/include/setup.sql

CREATE TABLE inbox (id integer, v text, :time date);
SELECT hevo.create_history('h', 'inbox', key => '{id}');
SELECT hevo.attach('h', 'inbox');
CREATE VIEW spans AS SELECT id, :span FROM h ORDER BY 1, 2;

-- An empty snapshot deletes each record that comes before it, in a backend that has looked for one and found none.
INSERT INTO inbox VALUES (1, 'a', '2024-01-01');
INSERT INTO inbox VALUES (2, 'a', '2024-01-01');
SELECT load_id FROM hevo.load_snapshot('h', query => 'SELECT id, v FROM inbox LIMIT 0', at => '2024-01-05',
                                       allow_empty => true) \gset
INSERT INTO inbox VALUES (3, 'a', '2024-01-02');
-- It has found none after the 6th, which says nothing of the 4th.
INSERT INTO inbox VALUES (4, 'a', '2024-01-06');
INSERT INTO inbox VALUES (5, 'a', '2024-01-04');
TABLE spans;

-- A snapshot that a rollback brings back counts again.
BEGIN;
SELECT versions_changed FROM hevo.unload('h', :load_id);
INSERT INTO inbox VALUES (6, 'a', '2024-01-01');
ROLLBACK;
INSERT INTO inbox VALUES (6, 'a', '2024-01-02');
SELECT * FROM spans WHERE id = 6;

-- So does one that is restored.
CREATE TABLE dumped AS TABLE hevo_internal.markers;
DELETE FROM hevo_internal.markers;
INSERT INTO inbox VALUES (7, 'a', '2024-01-01');
INSERT INTO hevo_internal.markers TABLE dumped;
INSERT INTO inbox VALUES (8, 'a', '2024-01-02');
SELECT * FROM spans WHERE id >= 7;

-- The log has the name that the attached table has now.
CREATE VIEW last_source AS SELECT source FROM hevo.loads ORDER BY load_id DESC LIMIT 1;
CREATE SCHEMA landing;
INSERT INTO inbox VALUES (9, 'a', '2024-01-07');
ALTER TABLE inbox SET SCHEMA landing;
INSERT INTO landing.inbox VALUES (9, 'b', '2024-01-08');
TABLE last_source;
SELECT repeat('"', 63) AS quotes \gset
ALTER TABLE landing.inbox RENAME TO :"quotes";
INSERT INTO landing.:"quotes" VALUES (9, 'c', '2024-01-09');
ALTER SCHEMA landing RENAME TO :"quotes";
INSERT INTO :"quotes".:"quotes" VALUES (9, 'd', '2024-01-10');
SELECT source = format('%1$I.%1$I', :'quotes') AS is_whole FROM last_source;
SET client_min_messages = warning;
DROP SCHEMA :"quotes" CASCADE;
