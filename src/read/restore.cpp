#include "catalog/rights.h"
#include "engine/rows.h"
#include "pg/json.h"
#include "pg/query_rows.h"
#include "pg/visibility.h"
#include "read/edits.h"
#include "read/take_back.h"
#include "sources/tracking/recorder.h"

extern "C" {
#include "utils/ruleutils.h"
}

namespace hevo {
namespace {

PastTable table_to_restore(Oid live, Time at, bool is_whole) {
    if (get_rel_relkind(live) != RELKIND_RELATION && get_rel_relkind(live) != RELKIND_PARTITIONED_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s is not a table", qualified_name(live)),
                errhint("Name a tracked table."));
    check_may_read(live);
    if (pg_class_aclcheck(live, GetUserId(), ACL_INSERT | ACL_UPDATE | ACL_DELETE) != ACLCHECK_OK && is_whole)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(live));
    // With other writers about, a whole table would never be what it was.
    LockRelationOid(live, is_whole ? ShareRowExclusiveLock : RowExclusiveLock);
    if (is_whole)
        find_all_inheritors(live, ShareRowExclusiveLock, nullptr);
    const std::optional<PastTable> table = past_of(live, [&](Oid history, bool &is_suitable) {
        is_suitable = may_read_every_row(history) && Coverage(history).covers(at);
    });
    if (!table || table->is_history())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot restore %s, as no history tracks it", qualified_name(live)),
                errhint("Name the tracked table, not its history."));
    check_may_read(table->history->table);
    for (const Oid read : {live, table->history->table})
        if (has_row_security(read))
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("permission denied: row-level security applies to table %s", get_rel_name(read)),
                    errdetail("A row that a policy hides would count as missing."),
                    errhint("Use a role that is exempt from the table's policies."));
    return *table;
}

// The query for the records in which a table differs from its past. $1 is the record, and $2 the instant.
class Difference {
public:
    Difference(const Edits &edits, Time at, Datum record);

    // The key's columns, the kind of edit, the flags of the changed columns, and the version.
    const char *query() const;
    TupleDesc layout() const;
    ParamListInfo parameters() const { return parameters_; }

private:
    Datum resolve(Datum record);
    const char *is_changed(const Edits::Target &target) const;
    const char *present_rows() const;
    const char *past_rows() const;

    const Edits &edits_;
    Time at_;
    const char *wanted_ = nullptr; // a FROM item for the record, with the key's columns as key_1 and so on
    ParamListInfo parameters_ = makeParamList(2);
};

Difference::Difference(const Edits &edits, Time at, Datum record) : edits_(edits), at_(at) {
    parameters_->params[0] = {record != 0 ? resolve(record) : 0, record == 0, PARAM_FLAG_CONST, JSONBOID};
    parameters_->params[1] = {TimestampTzGetDatum(at), false, PARAM_FLAG_CONST, TIMESTAMPTZOID};
}

// Checks the record, and sets `wanted_`. The caller uses the table's names, which after a rename are not the history's.
Datum Difference::resolve(Datum record) {
    const Json given = Json::of(record);
    JsonObjectBuilder renamed;
    given.each_member([&](std::string_view name, const Json &value) {
        const auto *part = std::find_if(edits_.key().begin(), edits_.key().end(), [&](const Edits::Target &target) {
            return name == get_attname(edits_.table().relation, target.attribute, false);
        });
        renamed.add(part != edits_.key().end() ? part->column->name : name, value);
    });
    std::array<Oid, 2> types{REGCLASSOID, JSONBOID};
    std::array values{ObjectIdGetDatum(edits_.history().table), given.is_object() ? renamed.finish() : record};
    SPI_execute_with_args("SELECT hevo_internal.resolve_record(s, $2), hevo_internal.wanted_record(s) "
                          "FROM hevo_internal.settings_to_read($1) s",
                          2, types.data(), values.data(), nullptr, false, 0);
    SqlList columns;
    for (int i = 0; i < edits_.key().size(); i++)
        columns.add("%s AS key_%d", quote_identifier(edits_.key()[i].column->name), i + 1);
    wanted_ =
        psprintf("(SELECT %s FROM %s) e", columns.sql(), SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 2));
    bool is_null;
    return SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null);
}

const char *Difference::is_changed(const Edits::Target &target) const {
    const Column &column = *target.column;
    const Coverage &coverage = edits_.coverage();
    if (coverage.came_after(column, at_) || edits_.history().is_key_column(target.place))
        return "false";
    coverage.check_column(edits_.table().relation, target.attribute, column, at_);
    const char *differs = psprintf("NOT %s", Edits::same_value("t", "v.version", target));
    // An earlier release did not note when it added a column, so a NULL in it may mean that there was none.
    if (column.number >= edits_.history().declared_columns && !coverage.added_at(column))
        return psprintf("(%s AND %s IS DISTINCT FROM NULL)", differs, Edits::value_in("v.version", target));
    return differs;
}

const char *Difference::present_rows() const {
    Vector<const char *> names = make_vector<const char *>();
    for (int i = 0; i < edits_.table().columns.size(); i++)
        if (edits_.table().columns[i].kind == PastColumn::Kind::Stored)
            names.push(get_attname(edits_.table().relation, static_cast<AttrNumber>(i + 1), false));
    return psprintf(
        "SELECT %s FROM %s t WHERE %s", quoted_list(names), qualified_name(edits_.table().relation),
        wanted_ != nullptr ? psprintf("EXISTS (SELECT FROM %s WHERE %s)", wanted_, edits_.same_key("t", "e")) : "true");
}

const char *Difference::past_rows() const {
    const PastTable &table = edits_.table();
    StringInfo query = makeStringInfo();
    appendStringInfoString(query, "SELECT coalesce(h.*) AS version");
    for (int i = 0; i < edits_.key().size(); i++)
        appendStringInfo(query, ", h.%s AS key_%d", quote_identifier(edits_.key()[i].column->name), i + 1);
    appendStringInfo(query, " FROM %s h WHERE hevo.valid_at(h.*, $2)", edits_.history().name);
    for (int i = 0; wanted_ != nullptr && i < edits_.key().size(); i++) {
        const Column &column = *edits_.key()[i].column;
        appendStringInfoString(query, " AND ");
        generate_operator_clause(query, psprintf("h.%s", quote_identifier(column.name)), column.type.oid,
                                 lookup_type_cache(column.base_type, TYPECACHE_EQ_OPR)->eq_opr,
                                 psprintf("(SELECT e.key_%d FROM %s)", i + 1, wanted_), column.base_type);
    }
    if (const char *bounds =
            table.tracked != table.relation ? pg_get_partconstrdef_string(table.relation, pstrdup("p")) : nullptr) {
        SqlList columns;
        for (const Edits::Target &target : edits_.targets())
            columns.add("h.%s::%s AS %s", quote_identifier(target.column->name), type_name(target.type), target.name);
        appendStringInfo(query, " AND (SELECT %s FROM (SELECT %s) p)", bounds, columns.sql());
    }
    return query->data;
}

const char *Difference::query() const {
    StringInfo key = makeStringInfo();
    for (int i = 0; i < edits_.key().size(); i++) {
        const Edits::Target &part = edits_.key()[i];
        const char *type = type_name(part.column->base_type);
        appendStringInfo(key, "coalesce(v.key_%d::%s, t.%s::%s) AS key_%d, ", i + 1, type, part.name, type, i + 1);
    }
    SqlList flags;
    for (const Edits::Target &target : edits_.targets())
        flags.add("%s", is_changed(target));
    return psprintf(
        "SELECT * FROM (SELECT %s CASE WHEN v.key_1 IS NOT DISTINCT FROM NULL THEN %d "
        "WHEN t.%s IS NOT DISTINCT FROM NULL THEN %d ELSE %d END AS kind, ARRAY[%s]::boolean[] AS changed, v.version "
        "FROM (%s) t FULL JOIN (%s) v ON %s) d "
        "WHERE kind OPERATOR(pg_catalog.<>) %d OR true OPERATOR(pg_catalog.=) ANY (changed)",
        key->data, Edits::kDelete, edits_.key()[0].name, Edits::kInsert, Edits::kUpdate, flags.sql(), present_rows(),
        past_rows(), edits_.same_key("t", "v"), Edits::kUpdate);
}

TupleDesc Difference::layout() const {
    Vector<Oid> types = make_vector<Oid>();
    for (const Edits::Target &part : edits_.key())
        types.push(part.column->base_type);
    for (const Oid type : {Oid{INT4OID}, Oid{BOOLARRAYOID}, get_rel_type_id(edits_.history().table)})
        types.push(type);
    return layout_of(types);
}

// The records that were written have been checked. The others were right already, and a trigger must leave them so.
void check_rest_is_unmoved(const Edits &edits, const Difference &difference) {
    const char *key = edits.key_list();
    SqlList column(" ");
    for (int i = 0; i < edits.targets().size(); i++)
        column.add("WHEN changed[%d] THEN %s", i + 1,
                   quote_literal_cstr(get_attname(edits.table().relation, edits.targets()[i].attribute, false)));
    SqlList written(" UNION ALL ");
    for (const Edits::Kind kind : {Edits::kUpdate, Edits::kReplace, Edits::kInsert})
        written.add("SELECT %s, NULL, NULL, true FROM %s", key, edits.rows_name(kind));
    edits.refuse_any(
        psprintf("WITH d AS (%1$s) SELECT %2$s, CASE WHEN kind OPERATOR(pg_catalog.<>) %3$d THEN NULL %4$s END "
                 "FROM (SELECT DISTINCT ON (%2$s) * "
                 "FROM (SELECT %2$s, kind, changed, false AS is_written FROM d UNION ALL %5$s) u "
                 "ORDER BY %2$s, is_written DESC) s WHERE NOT is_written",
                 difference.query(), key, Edits::kUpdate, column.sql(), written.sql()),
        "A trigger has moved it from the values that it had at that time.", Edits::kTriggerHint,
        difference.parameters());
}

} // namespace

int64 restore(Oid live, Time at, Datum record) {
    flush();
    const PastTable table = table_to_restore(live, at, record == 0);
    Coverage coverage(table.history->table);
    coverage.end_at_present();
    coverage.check(live, at);
    if (IsolationUsesXactSnapshot())
        check_rows_are_visible(lappend_oid(lappend_oid(NIL, live), table.history->table));

    SPI_connect();
    Edits *edits = make<Edits>(table, at, psprintf("cannot restore %s", qualified_name(live)), false);
    const Difference difference(*edits, at, record);
    const QueryRows differing(difference.query(), difference.parameters(), difference.layout());
    check_not_pruned(*table.history, at); // a prune does not wait for readers
    const int key_size = edits->key().size();
    differing.visit([&](const TupleTableSlot &row) {
        const ArrayType *changed = DatumGetArrayTypeP(row.tts_values[key_size + 1]);
        edits->add(static_cast<Edits::Kind>(DatumGetInt32(row.tts_values[key_size])), {row.tts_values, key_size},
                   {reinterpret_cast<const bool *>(ARR_DATA_PTR(changed)), edits->targets().size()}, {},
                   cell_at(row, key_size + 2));
    });
    const int64 records = Edits::apply({&edits, 1});
    if (records > 0 && record == 0 && edits->has_triggers())
        check_rest_is_unmoved(*edits, difference);
    edits->close();
    SPI_finish();
    return records;
}

} // namespace hevo
