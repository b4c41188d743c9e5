#include "sources/following/source_catalog.h"

namespace hevo {
namespace {

// One statement, so one snapshot. Its first row is about the publication, and each other describes a table:
//
//   relation, schema, name
//   columns       those that are published, with their types as declared and without domains, the transaction that last
//                 altered each, and the value that it has in the rows from before it
//   hidden        the numbers of the others, also of dropped ones
//   keys          the primary key, if changes carry it, and the replica identity's index; under REPLICA IDENTITY FULL,
//                 also the unique indexes on columns that are not NULL
//   deferrable    whether two rows may share the key for a moment
//   parts, leaves the table and its partitions; those of them that hold rows
//   rows_from     what follows FROM in a query for each part of its published rows
//   odd_partition one whose changes would not tell what those of the table do, and how it differs
//
// A difference in one of the rest tells of a change that the log leaves out. They hold the ids of catalog rows, so that
// even a change that was taken back shows: membership, constraint, attachments, storage, and types, which has the
// labels of each enum and the attributes of each composite type, at any depth.
constexpr const char *kCatalogQuery = R"(
WITH RECURSIVE publication AS (SELECT xmin, * FROM pg_publication WHERE pubname = %s),
member AS (
    SELECT c.oid AS relation, concat(r.oid, '/', n.oid, (
        SELECT string_agg('/' || d.xmin, '') FROM pg_depend d WHERE n.oid IS NOT NULL AND objid = c.oid
        AND classid = 'pg_class'::regclass AND refclassid = 'pg_namespace'::regclass)) AS entry
    FROM publication p CROSS JOIN pg_class c
    LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = c.oid
    LEFT JOIN %s n (oid, publication, schema) ON n.publication = p.oid AND n.schema = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND c.oid >= 16384
      AND (p.puballtables OR r.oid IS NOT NULL OR n.oid IS NOT NULL)),
descent (root, relation, attachment) AS (
    SELECT relation, relation, NULL::text FROM member
    UNION ALL
    SELECT root, inhrelid, inhrelid || '/' || i.xmin
    FROM descent JOIN pg_inherits i ON inhparent = relation JOIN pg_class c ON c.oid = inhrelid AND c.relispartition),
part AS (
    SELECT d.*, c.relkind, c.relreplident, pg_relation_filenode(c.oid) AS file, m.entry, listed.details,
           c.relkind = 'f' OR c.relpersistence <> 'p' AND c.relkind = 'r' AS is_unlogged
    FROM descent d JOIN pg_class c ON c.oid = d.relation JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN member m USING (relation)
    LEFT JOIN (SELECT schemaname, tablename, to_jsonb(t) AS details FROM pg_publication_tables t
               WHERE pubname = (SELECT pubname FROM publication) OFFSET 0) listed
           ON listed.schemaname = n.nspname AND listed.tablename = c.relname
    WHERE d.root NOT IN (SELECT relation FROM descent WHERE relation <> root)),
whole AS (
    SELECT root, array_agg(relation ORDER BY relation) AS parts,
           array_agg(relation::int8 ORDER BY relation) FILTER (WHERE relkind = 'r') AS leaves,
           array_agg(relation) FILTER (WHERE is_unlogged) AS unlogged,
           string_agg(DISTINCT entry, ' ') AS entries, string_agg(attachment, ' ' ORDER BY relation) AS attachments,
           string_agg(file::text, ' ' ORDER BY relation) AS storage,
           jsonb_agg(DISTINCT details -> 'attnames') FILTER (WHERE details -> 'attnames' <> 'null') AS column_lists,
           bool_and(details ->> 'rowfilter' IS NULL AND (details IS NOT NULL OR relkind = 'p')) AS is_all_published,
           array_agg(concat(CASE relkind WHEN 'r' THEN 'ONLY ' END, relation::regclass,
                            ' WHERE (', coalesce(details ->> 'rowfilter', 'true'), ')') ORDER BY relation)
               FILTER (WHERE details IS NOT NULL AND NOT is_unlogged) AS published_parts
    FROM part GROUP BY root),
leaf AS MATERIALIZED (
    SELECT root, relation, nullif(details -> 'attnames', 'null') AS column_list,
           ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = relation AND attgenerated <> ''
                 ORDER BY 1) AS generated,
           (SELECT array_agg(attname) FROM pg_index JOIN pg_attribute ON attrelid = indrelid
            WHERE indrelid = relation AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
              AND (indisreplident OR indisprimary AND relreplident = 'd')) AS identity
    FROM part WHERE relation <> root AND relkind = 'r' AND NOT is_unlogged)
SELECT 0::oid, concat_ws('/', (pg_control_system()).system_identifier, d.oid, p.oid),
       pubinsert AND pubupdate AND pubdelete, txid_current_snapshot()::text, d.oid, pg_postmaster_start_time()
FROM publication p, pg_database d WHERE d.datname = current_database()
UNION ALL
SELECT root, jsonb_build_object(
           'relation', root::int8, 'schema', n.nspname, 'name', c.relname, 'columns', coalesce(columns.list, '[]'),
           'hidden', ARRAY(SELECT n FROM generate_series(1, c.relnatts) n WHERE n <> ALL (columns.numbers)),
           'keys', coalesce(keys.list, '[]'), 'deferrable', keys.is_deferrable,
           'parts', parts::int8[], 'leaves', leaves,
           'rows_from', ARRAY(
               SELECT concat(rows_from, ' AND tableoid <> ALL (' || quote_literal(unlogged) || ')')
               FROM unnest(CASE WHEN is_all_published AND c.relkind = 'p' THEN ARRAY[root::regclass || ' WHERE true']
                                ELSE published_parts END) rows_from),
           'odd_partition', CASE WHEN c.relkind = 'p' THEN (
               SELECT jsonb_build_object('name', relation::regclass, 'difference', difference)
               FROM leaf, LATERAL (SELECT CASE
                   WHEN generated <> ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = whole.root
                                           AND attgenerated <> '' ORDER BY 1) THEN 'generated columns'
                   WHEN EXISTS (SELECT FROM jsonb_array_elements(column_lists) other WHERE NOT column_list @> other)
                       THEN 'column list'
                   WHEN identity IS NOT NULL AND NOT to_jsonb(identity) @> (keys.list -> 0) THEN 'replica identity'
                   END) how (difference)
               WHERE leaf.root = whole.root AND difference IS NOT NULL ORDER BY relation LIMIT 1) END,
           'membership', (SELECT concat(xmin, ' ', entries) FROM publication),
           'constraint', coalesce((SELECT oid::int8 FROM pg_constraint WHERE conrelid = root AND contype = 'p'),
                                  CASE c.relreplident WHEN 'f' THEN keys.oldest_index END),
           'attachments', coalesce(attachments, ''), 'storage', coalesce(storage, ''),
           'types', (
               WITH RECURSIVE used (type) AS (
                   SELECT type FROM unnest(columns.types) type WHERE type >= 16384
                   UNION
                   SELECT inside FROM used, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t, LATERAL (
                       VALUES (t.typbasetype), (t.typelem)
                       UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid
                       UNION ALL SELECT rngsubtype FROM pg_range r
                                 WHERE t.typtype IN ('r', 'm')
                                   AND t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)) part (inside)
                   WHERE inside >= 16384)
               SELECT coalesce(jsonb_object_agg(type, pieces), '{}') FROM used, LATERAL (
                   SELECT string_agg(e.xmin::text, ' ' ORDER BY e.oid) FROM pg_enum e WHERE enumtypid = type
                   UNION ALL
                   SELECT string_agg(atttypid::text, ' ' ORDER BY attnum)
                   FROM pg_type t JOIN pg_attribute ON attrelid = t.typrelid AND attnum > 0 WHERE t.oid = type
               ) found (pieces) WHERE pieces IS NOT NULL))::text, NULL, NULL, NULL, NULL
FROM whole JOIN pg_class c ON c.oid = root JOIN pg_namespace n ON n.oid = c.relnamespace,
LATERAL (
    SELECT jsonb_agg(jsonb_build_object(
               'number', attnum, 'name', attname, 'type', atttypid::int8, 'typmod', atttypmod,
               'base_schema', (SELECT nspname FROM pg_namespace WHERE oid = t.typnamespace), 'base_name', t.typname,
               'base_typmod', base.typmod, 'altered_by', a.xmin::text::int8,
               'missing_value', (
                   SELECT min(value) FROM pg_attribute m, array_to_string(m.attmissingval, '') value
                   WHERE m.attrelid = ANY (leaves::oid[]) AND m.attname = a.attname AND m.atthasmissing
                   HAVING count(*) = cardinality(leaves) AND min(value) = max(value)),
               'has_default', attgenerated <> '' OR EXISTS (
                   SELECT FROM pg_attribute WHERE attrelid = ANY (parts) AND attname = a.attname AND atthasmissing))
               ORDER BY attnum) AS list,
           array_agg(attnum) AS numbers, array_agg(t.oid) AS types
    FROM pg_attribute a, LATERAL (
        WITH RECURSIVE layer (depth, type, typmod) AS (
            SELECT 0, atttypid, atttypmod
            UNION ALL
            SELECT depth + 1, typbasetype, typtypmod
            FROM layer, LATERAL (SELECT * FROM pg_type WHERE oid = type AND typtype = 'd' OFFSET 0) domain)
        SELECT * FROM layer ORDER BY depth DESC LIMIT 1) base
    JOIN pg_type t ON t.oid = base.type
    WHERE attrelid = root AND attnum > 0 AND NOT attisdropped
      AND coalesce(column_lists @> jsonb_build_array(jsonb_build_array(attname)), true)
      AND (attgenerated = '' OR column_lists IS NOT NULL AND current_setting('server_version_num')::int >= 180000)
) columns,
LATERAL (
    SELECT jsonb_agg(names ORDER BY indisprimary DESC, indexrelid) AS list, bool_or(NOT indimmediate) AS is_deferrable,
           min(indexrelid::int8) AS oldest_index
    FROM pg_index i, LATERAL (SELECT ARRAY(
        SELECT attname FROM unnest((i.indkey::int2[])[0:i.indnkeyatts - 1]) WITH ORDINALITY k (attnum, rank)
        JOIN pg_attribute a USING (attnum) WHERE attrelid = root ORDER BY rank)) key (names)
    WHERE indrelid = root AND (indisreplident OR indisprimary AND NOT EXISTS (
        SELECT FROM pg_index r WHERE r.indrelid = root AND r.indisreplident
        AND NOT (r.indkey::int2[])[0:r.indnkeyatts - 1] @> (i.indkey::int2[])[0:i.indnkeyatts - 1])
        OR c.relreplident = 'f' AND indisunique AND indisvalid AND indpred IS NULL AND indnkeyatts = (
            SELECT count(*) FROM pg_attribute WHERE attrelid = root AND attname = ANY (names) AND attnotnull))
) keys
WHERE n.nspname <> 'hevo_internal'
ORDER BY 1)";

// As txid_current_snapshot() prints it: xmin:xmax:running,running.
void read_snapshot(const char *text, SourceCatalog &catalog) {
    Vector<uint64> ids = make_vector<uint64>();
    for (char *end = nullptr; *text != '\0'; text = *end != '\0' ? end + 1 : end)
        ids.push(strtoull(text, &end, 10));
    if (ids.size() < 2)
        ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("the source gave no snapshot"));
    catalog.first_unseen = ids[1];
    catalog.running = ids.part(2, ids.size());
}

TimestampTz time_in(const Connection &source, int column) {
    return DatumGetTimestampTz(parsed(source.value(0, column), TIMESTAMPTZOID));
}

} // namespace

uint64 SourceCatalog::full_id(TransactionId transaction) const {
    return first_unseen + static_cast<int32>(transaction - static_cast<TransactionId>(first_unseen));
}

bool SourceCatalog::has_seen(uint64 transaction) const {
    return transaction < first_unseen && std::find(running.begin(), running.end(), transaction) == running.end();
}

const char *SourceCatalog::description_of(Oid relation) const {
    const Table *found =
        std::partition_point(tables.begin(), tables.end(), [&](const Table &one) { return one.relation < relation; });
    return found != tables.end() && found->relation == relation ? found->description : "";
}

bool SourceCatalog::equals(const SourceCatalog &other) const {
    return same_name(origin, other.origin) &&
           std::equal(tables.begin(), tables.end(), other.tables.begin(), other.tables.end(),
                      [](const Table &one, const Table &two) { return same_name(one.description, two.description); });
}

const char *SourceCatalog::as_json() const {
    StringInfoData list;
    initStringInfo(&list);
    for (const Table &table : tables)
        appendStringInfo(&list, "%s%s", list.len == 0 ? "" : ",", table.description);
    return psprintf("[%s]", list.data);
}

void check_source(Connection &source) {
    if (source.version() < 130000)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("server \"%s\" is older than PostgreSQL 13", source.server()),
                errhint("Upgrade it, or load its changes from wal2json with hevo.load."));
    source.run("SELECT current_setting('wal_level') = 'logical'");
    if (!source.flag(0, 0))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("server \"%s\" does not have wal_level = logical", source.server()),
                errhint("Set that in the source, and restart it."));
}

SourceCatalog read_source_catalog(Connection &source, const char *publication) {
    const char *schemas = source.version() >= 150000 ? "pg_publication_namespace" : "(SELECT 0, 0, 0 LIMIT 0)";
    source.run(psprintf(kCatalogQuery, quote_literal_cstr(publication), schemas));
    if (source.rows() == 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("publication \"%s\" does not exist in server \"%s\"", publication, source.server()),
                errhint("In the source, run CREATE PUBLICATION %s FOR ALL TABLES.", quote_identifier(publication)));

    if (!source.flag(0, 2))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("publication \"%s\" leaves out inserts, updates or deletes", publication),
                errdetail("The histories would differ from the tables."),
                errhint("In the source, run ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate').",
                        quote_identifier(publication)));

    const auto oid_at = [&](int row, int column) {
        return DatumGetObjectId(parsed(source.value(row, column), OIDOID));
    };
    SourceCatalog catalog;
    catalog.origin = source.value(0, 1);
    read_snapshot(source.value(0, 3), catalog);
    catalog.is_this_database = oid_at(0, 4) == MyDatabaseId && time_in(source, 5) == PgStartTime;
    catalog.tables = make_array<SourceCatalog::Table>(source.rows() - 1);
    for (int row = 1; row < source.rows(); row++)
        catalog.tables[row - 1] = {oid_at(row, 0), source.value(row, 1)};
    return catalog;
}

SourceMoment read_source_moment(Connection &source) {
    // Only what is flushed is sent. The end of the log may stay unflushed for long, unless a commit follows it.
    source.run(R"(
        SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END, now(),
               CASE WHEN pg_is_in_recovery() THEN NULL
                    WHEN pg_current_wal_insert_lsn() > pg_current_wal_flush_lsn() THEN txid_current() END)");
    return {source.position(0, 0), time_in(source, 1)};
}

bool has_table(Connection &source, Oid relation, const char *name) {
    source.run(OidIsValid(relation) ? psprintf("SELECT EXISTS (SELECT FROM pg_class WHERE oid = '%u')", relation)
                                    : psprintf("SELECT to_regclass(%s) IS NOT NULL", quote_literal_cstr(name)));
    return source.flag(0, 0);
}

TimestampTz read_source_clock(Connection &source) {
    source.run("SELECT clock_timestamp()");
    return time_in(source, 0);
}

} // namespace hevo
