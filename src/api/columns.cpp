// What SQL asks of schema/evolution.h, and the functions that its DDL converts values with.

#include "api/call.h"
#include "catalog/cache.h"
#include "catalog/rights.h"
#include "schema/evolution.h"
#include "sources/rows/converter.h"

namespace hevo {
namespace {

// In the order of hevo_internal.source_column.
enum Field { kName = 1, kType, kTypmod, kFormerName, kFormerType, kFormerTypmod, kTarget };

// The source's collations mean nothing here, so a column keeps the one that it has in the history.
ChangedColumn changed_column(const History &history, HeapTupleHeader row) {
    bool is_null;
    const auto name_at = [&](Field field) -> const char * {
        const Datum value = GetAttributeByNum(row, field, &is_null);
        return is_null ? nullptr : TextDatumGetCString(value);
    };
    const char *target = name_at(kTarget);
    const int fed = target != nullptr ? find_name(history.column_names, target) : -1;
    const auto type_at = [&](Field name, Field type, Field typmod) {
        ColumnType found;
        if (name_at(name) == nullptr)
            return found;
        found.oid = DatumGetObjectId(GetAttributeByNum(row, type, &is_null));
        // A former type may have been dropped here since.
        if (name == kName && (is_null || !get_typisdefined(found.oid)))
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("column \"%s\" has no type", name_at(name)));
        if (is_null || !get_typisdefined(found.oid))
            return ColumnType{UNKNOWNOID};
        const Datum modifier = GetAttributeByNum(row, typmod, &is_null);
        found.typmod = is_null ? -1 : DatumGetInt32(modifier);
        found.collation = get_typcollation(found.oid);
        if (OidIsValid(found.collation) && fed >= 0 && OidIsValid(history.columns[fed].type.collation))
            found.collation = history.columns[fed].type.collation;
        return found;
    };
    return {name_at(kName), type_at(kName, kType, kTypmod), name_at(kFormerName),
            type_at(kFormerName, kFormerType, kFormerTypmod), target};
}

Datum names_or_nulls(Names names) {
    ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    for (const char *name : names)
        accumArrayResult(array, name != nullptr ? CStringGetTextDatum(name) : 0, name == nullptr, TEXTOID,
                         CurrentMemoryContext);
    return makeArrayResult(array, CurrentMemoryContext);
}

Oid base_type_of_argument(FunctionCallInfo fcinfo, int number) {
    return getBaseType(get_fn_expr_argtype(fcinfo->flinfo, number));
}

} // namespace

HEVO_FUNCTION(hevo_evolve_history) {
    const Oid table = history_argument(fcinfo);
    check_may_load(table);
    const History &history = open_history(table, AccessShareLock);

    Vector<ChangedColumn> columns = make_vector<ChangedColumn>();
    ArrayIterator rows = array_create_iterator(PG_GETARG_ARRAYTYPE_P(1), 0, nullptr);
    Datum row;
    for (bool is_null; array_iterate(rows, &row, &is_null);)
        columns.push(is_null ? ChangedColumn{} : changed_column(history, DatumGetHeapTupleHeader(row)));

    Evolution::Source source{"the source", columns};
    source.way_out = psprintf("To begin a new history, rename %s and sync again.", history.name);
    const Evolution evolution(history, source);
    const ColumnPlan &plan = evolution.plan();
    evolution.check();
    if (!plan.steps.empty())
        check_owns(table, psprintf("run %s", evolution.script()));
    evolution.run();
    for (const char *name : evolution.additions())
        ereport(NOTICE, errmsg("added a column to history %s: \"%s\"", history.name, name));

    TupleDesc layout;
    get_call_result_type(fcinfo, nullptr, &layout);
    const char *reason = plan.stale_column != nullptr
                             ? psprintf("column \"%s\" has a new type or a new source", plan.stale_column)
                             : nullptr;
    std::array<Datum, 3> values{names_or_nulls(plan.targets), reason != nullptr ? CStringGetTextDatum(reason) : 0,
                                text_array(evolution.successors())};
    std::array<bool, 3> nulls{false, reason == nullptr, false};
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(layout), values.data(), nulls.data()));
}

HEVO_FUNCTION(hevo_converted) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(2) || PG_ARGISNULL(3))
        PG_RETURN_NULL();
    struct Conversion {
        Oid source;
        Oid target;
        Converter converter;
    };
    auto *conversion = static_cast<Conversion *>(fcinfo->flinfo->fn_extra);
    if (conversion == nullptr)
        fcinfo->flinfo->fn_extra = conversion = in_context(fcinfo->flinfo->fn_mcxt, [&] {
            const Oid source = base_type_of_argument(fcinfo, 0);
            const Oid target = get_fn_expr_rettype(fcinfo->flinfo);
            return make<Conversion>(Conversion{source, getBaseType(target), {source, -1, target, PG_GETARG_INT32(2)}});
        });

    Cell result;
    with_default_formats([&] { result = conversion->converter.convert(PG_GETARG_DATUM(0)); });
    if (PG_GETARG_BOOL(3) && (!result.is_set() || canonical_text(result.value, conversion->target) !=
                                                      canonical_text(PG_GETARG_DATUM(0), conversion->source)))
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("a key would be spelled otherwise in type %s", format_type_be(conversion->target)));
    fcinfo->isnull = !result.is_set();
    return result.value;
}

HEVO_FUNCTION(hevo_name_with_suffix) {
    return CStringGetTextDatum(
        name_with_suffix(text_argument(fcinfo, 0), text_argument(fcinfo, 1), PG_GETARG_INT32(2)));
}

HEVO_FUNCTION(hevo_printed) {
    return text_datum(printed(PG_GETARG_DATUM(0), base_type_of_argument(fcinfo, 0)));
}

} // namespace hevo
