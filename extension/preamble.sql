\echo Use CREATE EXTENSION or ALTER EXTENSION hevo_history UPDATE to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;
