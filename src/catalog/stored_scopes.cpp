#include "catalog/stored_scopes.h"

#include "catalog/ids.h"
#include "catalog/markers.h"
#include "catalog/scope.h"
#include "catalog/tables.h"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "parser/parse_expr.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// In the markers and in the log. `change` is told whether the scope still has an effect.
void change_scopes(const pg_uuid_t &history, Callback<Datum &, bool> change) {
    MemoryContext per_row = new_context("hevo scope");
    for (const char *table : {"markers", "loads"}) {
        PrivateScan scan(table, {{"history", F_UUID_EQ, PointerGetDatum(&history)}});
        while (const PrivateRow *row = scan.next()) {
            in_context(per_row, [&] {
                const Datum stored = row->find("scope").value_or(0);
                Datum scope = stored;
                if (stored != 0)
                    change(scope, strcmp(table, "markers") == 0);
                if (scope != stored)
                    scan.update_current("scope", scope);
            });
            MemoryContextReset(per_row);
        }
        scan.close();
    }
    MemoryContextDelete(per_row);
    CacheInvalidateRelcacheByRelid(find_history(history)); // backends keep scopes with the history's description
    CommandCounterIncrement();
}

Datum with_entry(Datum scope, const char *name, const Json &entry) {
    JsonObjectBuilder result;
    Json::of(scope).each_member(
        [&](std::string_view key, const Json &value) { result.add(key, key == name ? entry : value); });
    return result.finish();
}

// What ALTER COLUMN ... TYPE does to one value of a column. The row's other columns count as NULL.
class Retyping {
public:
    Retyping(Relation memos, const AlterTableCmd &command, const ColumnType &type)
        : position_(get_attnum(RelationGetRelid(memos), command.name) - 1),
          old_(*TupleDescAttr(RelationGetDescr(memos), position_)), new_(type),
          row_(MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(memos)), &TTSOpsVirtual)) {
        ParseState *parser = make_parsestate(nullptr);
        addNSItemToQuery(parser, addRangeTableEntryForRelation(parser, memos, AccessShareLock, nullptr, false, true),
                         false, true, true);
        Node *given = castNode(ColumnDef, command.def)->raw_default;
        Node *value = given != nullptr ? transformExpr(parser, static_cast<Node *>(copyObjectImpl(given)),
                                                       EXPR_KIND_ALTER_COL_TRANSFORM)
                                       : reinterpret_cast<Node *>(makeVar(1, old_.attnum, old_.atttypid, old_.atttypmod,
                                                                          old_.attcollation, 0));
        value = coerce_to_target_type(parser, value, exprType(value), type.oid, type.typmod, COERCION_ASSIGNMENT,
                                      COERCE_IMPLICIT_CAST, -1);
        if (value == nullptr)
            elog(ERROR, "could not convert column \"%s\" again", command.name);
        assign_expr_collations(parser, value);
        expression_ = ExecInitExpr(expression_planner(reinterpret_cast<Expr *>(value)), nullptr);
        context_->ecxt_scantuple = row_;
    }

    bool keeps_order(const Json &range) const {
        if (TypeCategory(old_.atttypid) != TypeCategory(new_.oid) || old_.attcollation != new_.collation)
            return false;
        const Json from = range["from"];
        const Json until = range["until"];
        return !is_before(from, until, old_.atttypid) || is_before(convert(from), convert(until), new_.oid);
    }

    Json convert(const Json &value) const {
        ExecStoreAllNullTuple(row_);
        row_->tts_values[position_] = parsed(c_string(value.spelled()), old_.atttypid);
        row_->tts_isnull[position_] = false;
        bool is_null;
        const Datum result = ExecEvalExpr(expression_, context_, &is_null);
        return is_null ? Json() : stored_value_of(result, new_.oid);
    }

private:
    bool is_before(const Json &left, const Json &right, Oid type) const {
        FmgrInfo *order = &lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo;
        return !left.is_null() && !right.is_null() && OidIsValid(order->fn_oid) &&
               DatumGetInt32(FunctionCall2Coll(order, new_.collation, parsed(c_string(left.spelled()), type),
                                               parsed(c_string(right.spelled()), type))) < 0;
    }

    int position_;
    FormData_pg_attribute old_;
    ColumnType new_;
    TupleTableSlot *row_;
    ExprState *expression_;
    ExprContext *context_ = CreateStandaloneExprContext();
};

bool any_scope_has(const pg_uuid_t &history, int column_number, bool counts_retired) {
    const char *name = stored_name_of(column_number);
    PrivateScan scan("markers", {{"history", F_UUID_EQ, PointerGetDatum(&history)}});
    bool found = false;
    for (const PrivateRow *row = nullptr; !found && (row = scan.next()) != nullptr;)
        if (const std::optional<Datum> scope = row->find("scope"))
            found = Json::of(*scope).has(name) && (counts_retired || !row->flag("retired"));
    scan.close();
    return found;
}

} // namespace

bool is_in_a_scope(const pg_uuid_t &history, int column_number) {
    return any_scope_has(history, column_number, false);
}

void retype_scopes(Oid history, Oid memo_table, const AlterTableCmd &command) {
    const auto [id, number] = find_column_number(history, command.name);
    if (number < 0 || !any_scope_has(id, number, true))
        return;
    const auto *column = castNode(ColumnDef, command.def);
    Relation memos = table_open(memo_table, AccessShareLock);
    const Retyping retyping(memos, command, {column->typeName->typeOid, column->typeName->typemod, column->collOid});
    table_close(memos, NoLock);

    const char *name = stored_name_of(number);
    change_scopes(id, [&](Datum &scope, bool has_effect) {
        const Json entry = Json::of(scope)[name];
        // The log shows a scope as it was given.
        if (entry.is_null() || !has_effect)
            return;
        if (entry.is_object() && !retyping.keeps_order(entry))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot change how column \"%s\" is sorted, as a snapshot's scope has a range of it",
                           command.name),
                    errhint("Seal the history past those snapshots first, with hevo.seal."));
        scope = with_entry(scope, name,
                           changed_entry(entry, [&](std::optional<Json> &value) { value = retyping.convert(*value); }));
    });
    announce_marker_change();
}

void relabel_scopes(const pg_uuid_t &history, int column_number, const AlterEnumStmt &renaming) {
    const char *name = stored_name_of(column_number);
    const auto relabel = [&](std::optional<Json> &value) {
        if (value->text() == renaming.oldVal)
            value = Json::string(renaming.newVal);
    };
    change_scopes(history, [&](Datum &scope, bool has_effect) {
        if (const Json entry = Json::of(scope)[name]; has_effect && !entry.is_null())
            scope = with_entry(scope, name, changed_entry(entry, relabel));
    });
    announce_marker_change();
}

// A scope spells keys if it has one value for each key column, or a list for one of them.
Datum without_erased_keys(const History &history, Erasures &erasures, Datum scope, Time time) {
    const Json entries = Json::of(scope);
    const Span<Cell> record = make_array<Cell>(history.columns.size());
    const auto set = [&](int column, const Json &value) {
        record[column] = Cell::of(parsed(c_string(value.spelled()), history.columns[column].base_type));
    };
    std::optional<int> listed;
    for (const int column : history.key) {
        const Json entry = entries[stored_name_of(history.columns[column].number)];
        const Json single = entry.is_array() ? entry.at(0) : entry;
        if (entry.is_array() && entry.size() > 1 && !listed)
            listed = column;
        else if (single.is_null() || single.is_object() || entry.size() > 1)
            return scope;
        else
            set(column, single);
    }
    if (history.key.empty())
        return scope;

    const int column = listed.value_or(history.key.back());
    const char *name = stored_name_of(history.columns[column].number);
    bool has_erased = false;
    const Json kept = changed_entry(entries[name], [&](std::optional<Json> &value) {
        set(column, *value);
        if (history.is_identified_by_id())
            record[history.id_column] = computed_id(history, record.begin());
        if (erasures.cover(record.begin(), time)) {
            value.reset();
            has_erased = true;
        }
    });
    return has_erased ? with_entry(scope, name, kept) : scope;
}

void erase_from_scopes(const History &history) {
    Erasures erasures(history);
    change_scopes(history.id, [&](Datum &scope, bool /*has_effect*/) {
        // A scope in the log keeps the values of the type that the key had then, which may no longer convert.
        catch_to_continue([&] { scope = without_erased_keys(history, erasures, scope, kDawn); });
    });
}

} // namespace hevo
