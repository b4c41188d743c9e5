// hevo.id, and what the reading functions ask about a version.

#include "api/call.h"
#include "catalog/cache.h"
#include "catalog/ids.h"
#include "catalog/rights.h"
#include "engine/rows.h"
#include "read/events.h"

extern "C" {
#include "nodes/nodeFuncs.h"
}

namespace hevo {
namespace {

Span<IdentityValue> variadic_values(FunctionCallInfo fcinfo, int first) {
    Datum *values = nullptr;
    Oid *types = nullptr;
    bool *nulls = nullptr;
    const int count = extract_variadic_args(fcinfo, first, true, &values, &types, &nulls);
    if (count < 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("an id needs at least one value"),
                errhint("Pass the key's values, in its order."));

    // Each argument has its own collation, which the call as a whole does not tell.
    Node *call = fcinfo->flinfo->fn_expr;
    const bool is_spelled_out = call != nullptr && IsA(call, FuncExpr) && !get_fn_expr_variadic(fcinfo->flinfo);
    const Span<IdentityValue> result = make_array<IdentityValue>(count);
    for (int i = 0; i < count; i++)
        result[i] = {nulls[i] ? Cell{} : Cell::of(values[i]), getBaseType(types[i]),
                     is_spelled_out
                         ? exprCollation(static_cast<Node *>(list_nth(castNode(FuncExpr, call)->args, first + i)))
                         : InvalidOid};
    return result;
}

struct GivenVersion {
    const History &history;
    TupleTableSlot &row;
    Cell *cells;
};

// Takes a history and one of its rows.
GivenVersion version_argument(FunctionCallInfo fcinfo, int number = 1) {
    const Oid table = PG_GETARG_OID(0);
    check_may_read(table);
    const History &history = open_history(table, AccessShareLock);
    if (get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, number)) != table)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the value is not a row of history %s", history.name));
    TupleTableSlot *row = MakeTupleTableSlot(lookup_rowtype_tupdesc_copy(get_rel_type_id(table), -1), &TTSOpsVirtual);
    ExecStoreHeapTupleDatum(PG_GETARG_DATUM(number), row);
    return {history, *row, make_array<Cell>(history.columns.size()).begin()};
}

bool has_identity(const History &history, const Cell *cells) {
    return std::all_of(history.identity.begin(), history.identity.end(),
                       [&](const IdentityColumn &part) { return cells[part.column].is_set(); });
}

Datum return_cell(FunctionCallInfo fcinfo, const Cell &cell) {
    fcinfo->isnull = !cell.is_set();
    return cell.value;
}

} // namespace

HEVO_FUNCTION(hevo_id) {
    FieldHash hash;
    for (const IdentityValue &value : variadic_values(fcinfo, 0))
        hash.add(value.cell, value.base_type);
    return hash.finish_as_hex();
}

HEVO_FUNCTION(hevo_id_of) {
    HeapTupleHeader key = PG_GETARG_HEAPTUPLEHEADER(0);
    TupleDesc layout = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(key), HeapTupleHeaderGetTypMod(key));
    TupleTableSlot *row = MakeTupleTableSlot(layout, &TTSOpsVirtual);
    ExecStoreHeapTupleDatum(PointerGetDatum(key), row);
    FieldHash hash;
    for (int i = 0; i < layout->natts; i++)
        if (const FormData_pg_attribute *field = TupleDescAttr(layout, i); !field->attisdropped)
            hash.add(cell_at(*row, i), getBaseType(field->atttypid));
    return hash.finish_as_hex();
}

HEVO_FUNCTION(hevo_record_digest) {
    return record_digest(*PG_GETARG_UUID_P(0), variadic_values(fcinfo, 1));
}

HEVO_FUNCTION(hevo_computed_id) {
    const auto [history, row, cells] = version_argument(fcinfo);
    read_values(history, row, cells);
    return return_cell(fcinfo, computed_id(history, cells));
}

HEVO_FUNCTION(hevo_changed_columns) {
    const GivenVersion before = version_argument(fcinfo, 1);
    const GivenVersion after = version_argument(fcinfo, 2);
    const History &history = before.history;
    read_values(history, before.row, before.cells);
    read_values(history, after.row, after.cells);

    const HistorySchema schema(history);
    Vector<const char *> changed = make_vector<const char *>();
    for (int column = 0; column < schema.width(); column++)
        if (schema.role(column) == Role::Tracked &&
            schema.compare(column, before.cells[column], after.cells[column]) != 0)
            changed.push(history.column_names[column]);
    return text_array(changed);
}

HEVO_FUNCTION(hevo_closing_load) {
    const auto [history, row, cells] = version_argument(fcinfo);
    if (has_row_security(history.table))
        PG_RETURN_NULL();
    const Version version = read_version(history, row, cells);
    return return_cell(
        fcinfo, has_identity(history, cells) ? load_cell(closing_load(history, version).value_or(kNoLoad)) : Cell{});
}

// Takes the version's end apart, as verify must also serve rows that read_version() would refuse.
HEVO_FUNCTION(hevo_remembers_delete) {
    const auto [history, row, cells] = version_argument(fcinfo);
    check_no_row_security(history.table);
    read_values(history, row, cells);
    Version version;
    version.began.cells = cells;
    version.began.time = kDawn;
    version.ending = Ending::deleted_at(PG_GETARG_TIMESTAMPTZ(2));
    PG_RETURN_BOOL(has_identity(history, cells) && closing_load(history, version));
}

} // namespace hevo
