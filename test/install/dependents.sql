-- What users build on the extension's own objects. It uses only those of 0.1.0, and updated.sql tries it all.
SELECT 'CREATE ROLE auditor' WHERE to_regrole('auditor') IS NULL \gexec
CREATE SCHEMA app;
GRANT ALL ON SCHEMA app TO keeper;

CREATE VIEW app.log AS SELECT l.*, h.key, h.sealed_before FROM hevo.loads l JOIN hevo.histories h USING (history);
CREATE VIEW app.january AS
    SELECT a.id, hevo.valid_at(a, '2024-01-02'), hevo.valid_during(a, '2024-01-01', '2024-02-01'), hevo.id(a.id) AS hash
    FROM hevo.as_of(NULL::accounts, '2024-01-02') a;
CREATE VIEW app.steps AS
    SELECT change FROM hevo.changes('accounts')
    UNION ALL SELECT change FROM hevo.diff('accounts', '2023-01-01', '2025-01-01');
CREATE TABLE app.results OF hevo.load_result;

CREATE TABLE app.calls (op text);
CREATE FUNCTION app.note_call() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS
    'BEGIN INSERT INTO app.calls VALUES (TG_OP); RETURN NULL; END';
CREATE TRIGGER note_call AFTER INSERT ON accounts FOR EACH ROW WHEN (hevo.valid_at(NEW, '2024-01-02'))
    EXECUTE FUNCTION app.note_call();

REVOKE EXECUTE ON FUNCTION hevo.create_history, hevo.load_snapshot, hevo.erase FROM PUBLIC;
GRANT EXECUTE ON FUNCTION hevo.create_history, hevo.load_snapshot, hevo.erase TO keeper;
GRANT EXECUTE ON FUNCTION hevo.alter_history TO auditor WITH GRANT OPTION;
REVOKE SELECT ON hevo.progress FROM PUBLIC;
GRANT SELECT ON hevo.progress TO auditor;
