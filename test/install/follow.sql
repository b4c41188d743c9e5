-- Follows the database "source" of this same server, and leaves changes there that it has yet to load.
CREATE EXTENSION hevo_history;
CREATE EXTENSION postgres_fdw;
CREATE SERVER origin FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'HOST', port :'PORT', dbname 'source');
CREATE USER MAPPING FOR CURRENT_USER SERVER origin OPTIONS (user :'USER');
SELECT hevo.follow('shop', 'origin', 'everything');

\connect source
CREATE TABLE stock (id integer PRIMARY KEY, gone text, plan text);
INSERT INTO stock VALUES (1, 'x', 'free');
CREATE PUBLICATION everything FOR ALL TABLES;
\connect follower
CALL hevo.sync('shop');

\connect source
ALTER TABLE stock DROP gone;
UPDATE stock SET plan = 'pro';
\connect follower
CALL hevo.sync('shop');

\connect source
SELECT pg_sleep(0.002);
UPDATE stock SET plan = 'team';
SELECT pg_sleep(0.002);
UPDATE stock SET plan = 'gold';
ALTER TABLE stock RENAME plan TO tier;
