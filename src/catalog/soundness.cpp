#include "catalog/soundness.h"

#include "pg/sql.h"

extern "C" {
#include "rewrite/rewriteDefine.h"
}

namespace hevo {
namespace {

// In the order of Meta. A time may be a timestamp too.
constexpr std::array<Oid, kMetaCount> kMetaTypes{TIMESTAMPTZOID, TIMESTAMPTZOID, BOOLOID, BOOLOID,
                                                 TEXTOID,        TIMESTAMPTZOID, INT8OID, TIMESTAMPTZOID,
                                                 INT8OID,        TIMESTAMPTZOID};

// Their tables look ordinary in pg_class.
constexpr std::array<std::pair<const char *, const char *>, 2> kManagingExtensions{{
    {"citus", "SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid OPERATOR(pg_catalog.=) $1"},
    {"timescaledb", "SELECT FROM timescaledb_information.hypertables WHERE pg_catalog.to_regclass(pg_catalog.format("
                    "'%I.%I', hypertable_schema, hypertable_name)) OPERATOR(pg_catalog.=) $1"},
}};

[[noreturn]] void refuse_unsupported(Relation table, const char *detail) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot keep a history in table \"%s\"", RelationGetRelationName(table)),
            errdetail_internal("%s", detail),
            errhint("A history is a plain table, or one partitioned by its key into plain tables."));
}

Oid type_at(Relation table, AttrNumber attribute) {
    const bool exists = attribute > 0 && attribute <= RelationGetNumberOfAttributes(table);
    return exists ? TupleDescAttr(RelationGetDescr(table), attribute - 1)->atttypid : InvalidOid;
}

void check_metadata(const History &history, Relation table) {
    for (int meta = 0; meta < kMetaCount; meta++) {
        const Oid type = type_at(table, history.meta[meta]);
        const Oid wanted = kMetaTypes[meta];
        if (type != wanted && !(wanted == TIMESTAMPTZOID && type == TIMESTAMPOID) &&
            !(wanted == TEXTOID && is_plain_text(type)))
            refuse_damaged(history, psprintf("Its column \"%s\" is missing or has the wrong type.", kMetaNames[meta]));
    }
    if (history.id_column >= 0 && !is_plain_text(history.columns[history.id_column].type.oid))
        refuse_damaged(history, psprintf("Its column \"%s\" is not text.", kIdName));
}

void check_every_column_is_known(const History &history, Relation table) {
    for (int i = 0; i < RelationGetNumberOfAttributes(table); i++) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), i);
        const char *name = NameStr(attribute->attname);
        if (!attribute->attisdropped && !is_reserved(name) && find_name(history.column_names, name) < 0 &&
            find_name(history.ignored, name) < 0)
            refuse_damaged(history, psprintf("Its column \"%s\" was added while event triggers were off.", name));
    }
}

void check_memo_columns(const History &history, Relation memos) {
    for (int meta = 0; meta < memo_column::kCount; meta++) {
        const auto &[name, type] = memo_column::kDefinitions[meta];
        const AttrNumber attribute = history.memo_meta[meta];
        if (type_at(memos, attribute) != type && (meta <= memo_column::kAnnotation || attribute != InvalidAttrNumber))
            refuse_damaged(history,
                           psprintf("Column \"%s\" of its memo table is missing or has the wrong type.", name));
    }
    for (const Column &column : history.columns) {
        const Oid type = type_at(memos, column.memo_attribute);
        if (column.history_attribute != InvalidAttrNumber && type != column.base_type &&
            !(is_plain_text(type) && is_plain_text(column.base_type)))
            refuse_damaged(history, psprintf("Its memo table differs from it in column \"%s\".", column.name));
    }
}

// The primary key must be the identity columns, followed by `last`.
void check_primary_key(const History &history, Relation table, std::initializer_list<AttrNumber> last) {
    const bool is_memo_table = RelationGetRelid(table) == history.memo_table;
    Vector<AttrNumber> wanted = make_vector<AttrNumber>();
    for (const IdentityColumn &identity : history.identity) {
        const Column &column = history.columns[identity.column];
        wanted.push(is_memo_table ? column.memo_attribute : column.history_attribute);
    }
    for (const AttrNumber attribute : last)
        wanted.push(attribute);

    bool found = false;
    List *indexes = RelationGetIndexList(table);
    for (int i = 0; i < list_length(indexes) && !found; i++) {
        Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
        found = index->rd_index->indisprimary && index->rd_index->indimmediate &&
                index->rd_index->indnkeyatts == wanted.size() &&
                std::equal(wanted.begin(), wanted.end(), index->rd_index->indkey.values);
        index_close(index, AccessShareLock);
    }
    if (found)
        return;

    const Names names = make_array<const char *>(wanted.size());
    for (int i = 0; i < wanted.size(); i++)
        names[i] = get_attname(RelationGetRelid(table), wanted[i], false);
    const char *name = qualified_name(RelationGetRelid(table));
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table %s lacks the primary key that a history needs", name),
            errhint("Run ALTER TABLE %s ADD PRIMARY KEY (%s).", name, quoted_list(names)));
}

void check_partitioning(const History &history, Relation table) {
    List *tree = find_all_inheritors(history.table, AccessShareLock, nullptr);
    if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE && list_length(tree) > 1)
        refuse_unsupported(table, "Other tables inherit from it.");
    if (table->rd_rel->relispartition)
        refuse_unsupported(table, "It is a partition of another table.");

    for (int i = 0; i < list_length(tree); i++) {
        Relation member = table_open(list_nth_oid(tree, i), NoLock);
        PartitionKey key = RelationGetPartitionKey(member);
        for (int part = 0; key != nullptr && part < key->partnatts; part++) {
            const char *name = get_attname(RelationGetRelid(member), key->partattrs[part], true);
            if (std::none_of(history.identity.begin(), history.identity.end(), [&](const IdentityColumn &identity) {
                    return name != nullptr && strcmp(name, history.column_names[identity.column]) == 0;
                }))
                refuse_unsupported(member, "Its partitioning can split the versions of one record.");
        }
        table_close(member, NoLock);
    }
}

} // namespace

void refuse_unregistered(Relation table) {
    const char *name = qualified_name(RelationGetRelid(table));
    if (get_attnum(RelationGetRelid(table), kMetaNames[kValidFrom]) == InvalidAttrNumber)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s is not a history", name),
                errhint("The history is the first argument. Declare one with hevo.create_history; hevo.histories "
                        "lists those that exist."));
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s is not a history that this database knows", name),
            errdetail("It has the columns of one, but no settings and no memo table, as when a table is "
                      "copied or restored alone."),
            errhint("For a partition, name its parent. Otherwise restore the whole database, or take the table over "
                    "with hevo.adopt."));
}

void refuse_damaged(const History &history, const char *detail) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("history %s does not match its settings", history.name), errdetail_internal("%s", detail),
            errhint("Undo that change, or restore the database from a dump."));
}

void check_has_memo_table(const History &history) {
    if (!OidIsValid(history.memo_table))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("history %s has lost its memo table", history.name),
                errdetail("Without the events that it remembers, a late event could be placed wrongly."),
                errhint("Restore schema hevo_internal along with it, or copy its rows to a new table and take that "
                        "over with hevo.adopt."));
}

void check_plain_storage(Relation table) {
    if (table->rd_rel->relkind != RELKIND_RELATION || table->rd_tableam != GetHeapamTableAmRoutine())
        refuse_unsupported(table, "It is not a heap table.");
}

void check_soundness(const History &history, Relation table) {
    if (const RuleLock *rules = table->rd_rules;
        rules != nullptr && std::any_of(rules->rules, rules->rules + rules->numLocks,
                                        [](const RewriteRule *rule) { return rule->enabled != RULE_DISABLED; }))
        refuse_unsupported(table, "It has rules, which a load would not apply.");
    for (const auto &[extension, query] : kManagingExtensions)
        if (OidIsValid(get_extension_oid(extension, true)) && run_sql(query, history.table) > 0)
            refuse_unsupported(table, psprintf("Extension %s manages it.", extension));
    check_partitioning(history, table);
    check_metadata(history, table);
    check_every_column_is_known(history, table);

    Relation memos = table_open(history.memo_table, AccessShareLock);
    check_plain_storage(memos);
    check_memo_columns(history, memos);
    if (!history.identity.empty()) {
        check_primary_key(history, table, {history.meta[kValidFrom]});
        check_primary_key(history, memos,
                          {history.memo_meta[memo_column::kMillisecond], history.memo_meta[memo_column::kPlace]});
    }
    table_close(memos, AccessShareLock);
}

} // namespace hevo
