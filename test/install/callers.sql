-- Users' objects that depend on functions which have gained arguments since. They must make way for the update.
CREATE FUNCTION app.declare(name text) RETURNS regclass
RETURN hevo.create_history(name, 'shape', '{id}', '{}', '{}', NULL, NULL, NULL, false, true, NULL, NULL, false,
                           'timestamptz', NULL);
CREATE FUNCTION app.adopt(history regclass) RETURNS regclass RETURN hevo.adopt(history, '{id}', 'dbt');
CREATE PROCEDURE app.nightly(history regclass)
BEGIN ATOMIC
    SELECT hevo.alter_history(history, '{}', '{}', NULL, NULL, NULL, false, true, false);
    SELECT hevo.alter_history(history, evolve => false);
    INSERT INTO app.results SELECT * FROM hevo.load_snapshot(history, NULL, '2024-01-01', $$SELECT 'a' id, 'x' plan$$,
                                                             'stop', 'rows', NULL, 'nightly', false);
    INSERT INTO app.results SELECT * FROM hevo.load(history, query => $$SELECT 'a' id, 'y' plan$$, at => '2024-01-02');
END;
