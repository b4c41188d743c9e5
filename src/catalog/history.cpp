#include "catalog/history.h"

#include "catalog/cache.h"
#include "catalog/soundness.h"
#include "catalog/tables.h"
#include "pg/visibility.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// In the order of IdStrategy.
constexpr std::array kStrategyNames{"fields", "payload", "file_row", "row_number", "mongodb", "given", "none"};

struct ColumnLists {
    Names key;
    Names untracked;
    Names names;
    Names first_names;
    bool has_audit;
};

bool contains(Names names, const char *name) {
    return std::any_of(names.begin(), names.end(),
                       [&](const char *other) { return other != nullptr && strcmp(other, name) == 0; });
}

PrivateScan scan_settings(Oid table) {
    return {"settings", {{"history", F_OIDEQ, ObjectIdGetDatum(table)}}, "settings_history_key"};
}

Oid memo_table_of(const PrivateRow &settings) {
    const std::string_view id(DatumGetPointer(settings.get("id")), UUID_LEN);
    return private_table(psprintf("memory_%s", TextDatumGetCString(hex_text(id))));
}

IdStrategy strategy_named(const char *name) {
    for (std::size_t i = 0; i < kStrategyNames.size(); i++)
        if (strcmp(name, kStrategyNames[i]) == 0)
            return static_cast<IdStrategy>(i);
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("unknown id strategy \"%s\"", name));
}

KeptColumns read_kept_columns(const PrivateRow &row, const History &history) {
    KeptColumns kept;
    const std::optional<Datum> list = row.find("kept_columns");
    if (!list)
        return kept;
    const Names names = names_in(*list);
    const Names local = names_in(row.get("local_columns"));
    for (int i = 0; i < std::min<int>(names.size(), KeptColumns::kCount); i++)
        if (names[i] != nullptr && contains(local, names[i]))
            kept.attributes[i] = get_attnum(history.table, names[i]);
    kept.any = true;
    kept.end_is_exclusive = row.flag("kept_end_is_exclusive");
    kept.open_end = row.int64_or_none("kept_open_end");
    kept.last_fine_start = row.int64_or_none("kept_last_fine_start").value_or(DT_NOBEGIN);
    return kept;
}

ColumnLists read_settings(const PrivateRow &row, History &history) {
    history.id = *DatumGetUUIDP(row.get("id"));
    history.salt = *DatumGetUUIDP(row.get("salt"));
    history.memo_table = memo_table_of(row);
    history.time_column = row.string("time_column");
    history.time_zone = row.string("time_zone");
    history.op_column = row.string("op_column");
    history.sequence_column = row.string("sequence_column");
    history.id_strategy = strategy_named(row.string("id_strategy"));
    history.long_key = row.flag("long_key");
    history.partial = row.flag("partial");
    history.evolve = row.flag("evolve");
    history.has_erasures = row.flag("has_erasures");
    history.declared_columns = DatumGetInt32(row.get("declared_columns"));
    history.sealed_before = row.int64_or_none("sealed_before").value_or(kDawn);
    history.pruned_at = row.int64_or_none("pruned_at").value_or(kDawn);
    history.log_begins_at = row.int64_or_none("log_begins_at").value_or(kDawn);
    history.has_local_columns = !names_in(row.get("local_columns")).empty();

    if (const std::optional<Datum> skew = row.find("skew")) {
        const Interval &span = *DatumGetIntervalP(*skew);
        history.skew = (static_cast<int64>(span.month) * DAYS_PER_MONTH + span.day) * USECS_PER_DAY + span.time;
    }

    Vector<const char *> ignored = make_vector<const char *>();
    for (const char *list : {"exclude", "local_columns"})
        for (const char *name : names_in(row.get(list)))
            ignored.push(name);
    ignored.push(history.op_column);
    ignored.push(history.sequence_column);
    ignored.remove_if([](const char *name) { return name == nullptr; });
    history.ignored = ignored;
    history.excluded = names_in(row.get("exclude"));
    history.optional = names_in(row.get("optional"));
    history.kept = read_kept_columns(row, history);

    return {names_in(row.get("key")), names_in(row.get("untracked")), names_in(row.get("column_names")),
            names_in(row.get("first_names")), DatumGetBool(row.find("audit").value_or(BoolGetDatum(false)))};
}

Column typed_column(const char *name, const ColumnType &type) {
    Column column;
    column.name = column.first_name = pstrdup(name);
    column.type = type;
    column.base_type = getBaseType(type.oid);
    get_typlenbyval(type.oid, &column.length, &column.by_value);
    return column;
}

Cell constant_default(Relation table, AttrNumber attribute) {
    if (!TupleDescAttr(RelationGetDescr(table), attribute - 1)->atthasdef)
        return {};
    Node *value = eval_const_expressions(nullptr, build_column_default(table, attribute));
    return IsA(value, Const) && !castNode(Const, value)->constisnull ? Cell::of(castNode(Const, value)->constvalue)
                                                                     : Cell{};
}

Column stored_column(const History &history, Relation table, const char *name) {
    const AttrNumber attribute = get_attnum(history.table, name);
    if (attribute <= 0)
        refuse_damaged(history, psprintf("Its column \"%s\" is missing.", name));
    Form_pg_attribute definition = TupleDescAttr(RelationGetDescr(table), attribute - 1);
    Column column = typed_column(name, {definition->atttypid, definition->atttypmod, definition->attcollation});
    column.history_attribute = attribute;
    column.memo_attribute = get_attnum(history.memo_table, name);
    column.if_absent = constant_default(table, attribute);
    return column;
}

void describe_columns(History &history, Relation table, const ColumnLists &lists, Span<const NewColumn> previewed) {
    Vector<Column> columns = make_vector<Column>();
    for (int number = 0; number < lists.names.size(); number++) {
        const char *name = lists.names[number];
        if (name == nullptr || contains(history.ignored, name))
            continue;
        Column &column = columns.push(stored_column(history, table, name));
        column.number = number;
        if (number < lists.first_names.size() && lists.first_names[number] != nullptr)
            column.first_name = lists.first_names[number];
        column.role = contains(lists.key, name)         ? Role::Carried
                      : contains(lists.untracked, name) ? Role::Untracked
                                                        : Role::Tracked;
    }
    history.columns_known = lists.names.size();
    for (const NewColumn &added : previewed) {
        Column &column = columns.push(typed_column(added.name, added.type));
        column.number = history.columns_known++;
        column.role = contains(lists.untracked, added.name) ? Role::Untracked : Role::Tracked;
    }
    if (history.id_strategy != IdStrategy::None) {
        history.id_column = columns.size();
        columns.push(stored_column(history, table, kIdName)).role = Role::Carried;
    }

    history.columns = columns;
    history.column_names = make_array<const char *>(columns.size());
    history.roles = make_array<Role>(columns.size());
    history.by_first_name = make_array<int>(columns.size());
    for (int i = 0; i < columns.size(); i++) {
        history.column_names[i] = columns[i].name;
        history.roles[i] = columns[i].role;
        history.by_first_name[i] = i;
    }
    std::sort(history.by_first_name.begin(), history.by_first_name.end(), [&](int left, int right) {
        return std::pair(std::string_view(columns[left].first_name), left) <
               std::pair(std::string_view(columns[right].first_name), right);
    });
    for (int meta = 0; meta < kMetaCount; meta++)
        history.meta[meta] = get_attnum(history.table, kMetaNames[meta]);
    for (int meta = 0; meta < memo_column::kCount; meta++)
        history.memo_meta[meta] = get_attnum(history.memo_table, memo_column::kDefinitions[meta].name);
}

void describe_audit(History &history) {
    const auto carry = [&](const char *name) {
        const int column = find_name(history.column_names, name);
        if (column < 0 || history.columns[column].type.oid != TEXTOID)
            refuse_damaged(history, psprintf("Its column \"%s\" is missing or has the wrong type.", name));
        history.roles[column] = history.columns[column].role = Role::Carried;
        return column;
    };
    history.audit = {carry(kActorName), carry(kTransactionName)};
}

IdentityColumn identity_column(const History &history, int index) {
    const Column &column = history.columns[index];
    TypeCacheEntry *operations =
        lookup_type_cache(column.base_type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_LT_OPR | TYPECACHE_EQ_OPR_FINFO |
                                                TYPECACHE_HASH_EXTENDED_PROC_FINFO);
    if (!OidIsValid(operations->lt_opr) || !OidIsValid(operations->eq_opr))
        refuse_damaged(history, psprintf("The type of its key column \"%s\" has no ordering.", column.name));
    const Oid type = operations->btree_opintype;
    const Oid question = get_opfamily_proc(operations->btree_opf, type, type, BTEQUALIMAGE_PROC);
    // bpchar claims it too, but ignores trailing spaces.
    const bool equal_as_bytes =
        OidIsValid(question) && (type != BPCHAROID || column.type.typmod >= 0) &&
        DatumGetBool(OidFunctionCall1Coll(question, column.type.collation, ObjectIdGetDatum(type)));
    return {index, operations, equal_as_bytes};
}

void describe_identity(History &history, Names key) {
    history.key = make_array<int>(key.size());
    for (int i = 0; i < key.size(); i++) {
        history.key[i] = key[i] != nullptr ? find_name(history.column_names, key[i]) : -1;
        if (history.key[i] < 0)
            refuse_damaged(history, "A column of its key is missing.");
    }
    Vector<IdentityColumn> identity = make_vector<IdentityColumn>();
    if (history.id_column >= 0 && (key.empty() || history.long_key))
        identity.push(identity_column(history, history.id_column));
    else
        for (const int column : history.key)
            identity.push(identity_column(history, column));
    history.identity = identity;
}

} // namespace

History *describe_history(Relation table, Span<const NewColumn> previewed) {
    History &history = *make<History>();
    history.table = RelationGetRelid(table);
    history.name = qualified_name(history.table);

    PrivateScan scan = scan_settings(history.table);
    const PrivateRow *settings = scan.next();
    if (settings == nullptr)
        refuse_unregistered(table);
    const ColumnLists lists = read_settings(*settings, history);
    scan.close();

    history.is_derived = is_derived(history.table);
    check_has_memo_table(history);
    describe_columns(history, table, lists, previewed);
    describe_identity(history, lists.key);
    if (lists.has_audit)
        describe_audit(history);
    check_soundness(history, table);
    return &history;
}

Oid find_history(const pg_uuid_t &id) {
    PrivateScan scan("settings", {{"id", F_UUID_EQ, PointerGetDatum(&id)}});
    const PrivateRow *settings = scan.next();
    const Oid table = settings != nullptr ? DatumGetObjectId(settings->get("history")) : InvalidOid;
    scan.close();
    return table;
}

std::optional<pg_uuid_t> find_history_id(Oid table) {
    PrivateScan scan = scan_settings(table);
    std::optional<pg_uuid_t> id;
    if (const PrivateRow *settings = scan.next(); settings != nullptr && OidIsValid(table))
        id = *DatumGetUUIDP(settings->get("id"));
    scan.close();
    return id;
}

bool is_derived(Oid table) {
    const std::optional<pg_uuid_t> id = find_history_id(table);
    if (!id)
        return false;
    PrivateScan scan("derivations", {{"history", F_UUID_EQ, PointerGetDatum(&*id)}});
    const bool has_row = scan.next() != nullptr;
    scan.close();
    return has_row;
}

void check_not_derived(Oid table) {
    static Cached<bool> last;
    if (last.get([&] { return is_derived(table); }, table))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot do this with derived history %s", qualified_name(table)),
                errdetail("It has no events of its own, and only hevo.refresh writes it."),
                errhint("Do it with the histories that its query reads."));
}

Oid find_memo_table(Oid table) {
    PrivateScan scan = scan_settings(table);
    const PrivateRow *settings = scan.next();
    const Oid memos = settings != nullptr ? memo_table_of(*settings) : InvalidOid;
    scan.close();
    return memos;
}

std::pair<pg_uuid_t, int> find_column_number(Oid table, const char *name) {
    std::pair<pg_uuid_t, int> found{{}, -1};
    PrivateScan scan = scan_settings(table);
    if (const PrivateRow *settings = scan.next())
        found = {*DatumGetUUIDP(settings->get("id")), find_name(names_in(settings->get("column_names")), name)};
    scan.close();
    return found;
}

void check_settings_are_visible(Oid table) {
    if (!IsolationUsesXactSnapshot())
        return;
    PrivateScan scan = scan_settings(table);
    if (const PrivateRow *settings = scan.next()) {
        // The statement has just changed the history's own catalog rows, but not yet those of its memo table.
        Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
        if (!sees_catalog_row(snapshot, scan.current()) || !sees_definition(snapshot, memo_table_of(*settings)))
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("could not serialize access due to a concurrent change of a history's definition"),
                    errhint("Retry the transaction."));
        UnregisterSnapshot(snapshot);
    }
    scan.close();
}

} // namespace hevo
