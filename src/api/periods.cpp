// hevo.period, and the planner support that turns the predicates on a row into comparisons of its columns.

#include "api/call.h"
#include "read/predicates.h"
#include "read/series.h"

extern "C" {
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
}

namespace hevo {
namespace {

std::optional<Period> period_arguments(FunctionCallInfo fcinfo) {
    return Period::of(fcinfo->args[0], fcinfo->args[1], fcinfo->args[2]);
}

Span<const Time> instants_argument(FunctionCallInfo fcinfo, int number) {
    ArrayType *instants = PG_GETARG_ARRAYTYPE_P(number);
    if (ARR_NDIM(instants) > 1 || ARR_HASNULL(instants))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the instants must be a list without nulls"));
    return {reinterpret_cast<const Time *>(ARR_DATA_PTR(instants)),
            ARR_NDIM(instants) == 1 ? ARR_DIMS(instants)[0] : 0};
}

std::optional<Period> period_of_row_argument(FunctionCallInfo fcinfo) {
    struct KnownRow {
        Oid type;
        int32 modifier;
        PeriodColumns columns;
    };
    auto *known = static_cast<KnownRow *>(fcinfo->flinfo->fn_extra);
    if (known == nullptr) {
        if (const Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0); !type_is_rowtype(type))
            ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                    errmsg("a value of type %s is not the row of a history", format_type_be(type)),
                    errhint("Pass the history's alias, as h.* if a column has the same name."));
        known = in_context(fcinfo->flinfo->fn_mcxt, [] { return make<KnownRow>(); });
        fcinfo->flinfo->fn_extra = known;
    }
    HeapTupleHeader row = PG_GETARG_HEAPTUPLEHEADER(0);
    const Oid type = HeapTupleHeaderGetTypeId(row);
    const int32 modifier = HeapTupleHeaderGetTypMod(row);
    if (known->type != type || known->modifier != modifier)
        *known = {type, modifier, PeriodColumns::of(lookup_rowtype_tupdesc_copy(type, modifier))};
    return known->columns.read(row);
}

// ROLLUP makes the row NULL in its totals, but would leave the row's columns as they were.
bool is_in_grouping_sets(const PlannerInfo *root, Node *row) {
    return root != nullptr && root->parse != nullptr && root->parse->groupingSets != NIL &&
           list_member(get_sortgrouplist_exprs(root->parse->groupClause, root->parse->targetList), row);
}

// Answers a request to simplify a call whose first argument is a version. A call that stays is run as it is declared.
template <typename Expand> Datum simplify(FunctionCallInfo fcinfo, Expand expand) {
    Node *node = reinterpret_cast<Node *>(PG_GETARG_POINTER(0));
    if (!IsA(node, SupportRequestSimplify))
        PG_RETURN_POINTER(nullptr);
    PlannerInfo *root = castNode(SupportRequestSimplify, node)->root;
    const FuncExpr &call = *castNode(SupportRequestSimplify, node)->fcall;
    const Span<Node *> arguments = items(call.args);
    if (!compat::may_execute(call.funcid) || is_in_grouping_sets(root, arguments[0]) ||
        !std::all_of(arguments.begin() + 1, arguments.end(), [&](Node *time) { return is_repeatable(root, time); }))
        PG_RETURN_POINTER(nullptr);
    const std::optional<VersionFields> version = VersionFields::of(root, arguments[0]);
    PG_RETURN_POINTER(version ? eval_const_expressions(root, expand(*version, call)) : nullptr);
}

Node *period_of_columns(const VersionFields &version, const FuncExpr &call) {
    const std::array<Oid, 3> types{exprType(version.valid_from), exprType(version.valid_to), BOOLOID};
    const Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("period"),
                                         PointerGetDatum(buildoidvector(types.data(), types.size())),
                                         ObjectIdGetDatum(get_func_namespace(call.funcid)));
    if (!OidIsValid(function))
        return nullptr;
    return as_node(makeFuncExpr(function, TSTZRANGEOID,
                                list_of({version.valid_from, version.valid_to, version.marked_deleted}), InvalidOid,
                                InvalidOid, COERCE_EXPLICIT_CALL));
}

} // namespace

HEVO_FUNCTION(hevo_period) {
    const std::optional<Period> period = period_arguments(fcinfo);
    if (!period)
        PG_RETURN_NULL();
    return period->as_range();
}

HEVO_FUNCTION(hevo_period_of_row) {
    const std::optional<Period> period = period_of_row_argument(fcinfo);
    if (!period)
        PG_RETURN_NULL();
    return period->as_range();
}

HEVO_FUNCTION(hevo_ends_after) {
    const std::optional<Period> period = period_of_row_argument(fcinfo);
    if (!period)
        PG_RETURN_NULL();
    PG_RETURN_BOOL(period->ends_after(PG_GETARG_TIMESTAMPTZ(1)));
}

// The instants of a series at which a version is in force, or NULL for none.
HEVO_FUNCTION(hevo_span_of_instants) {
    const std::optional<Period> period = period_arguments(fcinfo);
    if (!period || PG_ARGISNULL(3))
        PG_RETURN_NULL();
    const Span<const Time> instants = instants_argument(fcinfo, 3);
    const Time *first = std::lower_bound(instants.begin(), instants.end(), period->start);
    const Time *end = std::lower_bound(first, instants.end(), period->end);
    if (first == end)
        PG_RETURN_NULL();
    PG_RETURN_INT64(
        (InstantSpan{static_cast<int>(first - instants.begin()), static_cast<int>(end - instants.begin())}.packed()));
}

HEVO_FUNCTION(hevo_series) {
    enum Argument { kHistory, kInstants, kQuery, kHasGroups, kHasTotal, kCallerPath };
    const ReturnSetInfo &result = materialize_result(fcinfo);
    if (PG_ARGISNULL(kInstants) || PG_ARGISNULL(kQuery) || PG_ARGISNULL(kCallerPath))
        return 0;
    const Span<const Time> instants = instants_argument(fcinfo, kInstants);
    if (instants.empty())
        return 0;
    ParamListInfo parameters = makeParamList(3);
    parameters->params[0] = {PointerGetDatum(PG_GETARG_ARRAYTYPE_P(kInstants)), false, PARAM_FLAG_CONST,
                             TIMESTAMPTZARRAYOID};
    parameters->params[1] = {TimestampTzGetDatum(instants[0]), false, PARAM_FLAG_CONST, TIMESTAMPTZOID};
    parameters->params[2] = {TimestampTzGetDatum(instants.back()), false, PARAM_FLAG_CONST, TIMESTAMPTZOID};
    // The functions in a view may need the caller's path. The function's own SET clause takes it back.
    const char *path = text_argument(fcinfo, kCallerPath);
    set_config_option("search_path", *path != '\0' ? psprintf("pg_catalog, %s", path) : "pg_catalog", PGC_USERSET,
                      PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    write_series({instants, text_argument(fcinfo, kQuery), parameters, flag_argument(fcinfo, kHasGroups),
                  flag_argument(fcinfo, kHasTotal)},
                 result.setDesc, result.setResult);
    return 0;
}

// It also serves the form with three columns, where it has nothing to do but load the module for the planner.
HEVO_FUNCTION(hevo_simplify_period) {
    return simplify(fcinfo, period_of_columns);
}

HEVO_FUNCTION(hevo_simplify_ends_after) {
    return simplify(fcinfo, [](const VersionFields &version, const FuncExpr &call) {
        return ends_after(version, stored_like(version.valid_to, item(call.args, 1)));
    });
}

HEVO_FUNCTION(hevo_simplify_valid_at) {
    return simplify(fcinfo, [](const VersionFields &version, const FuncExpr &call) {
        return valid_at(version, item(call.args, 1));
    });
}

HEVO_FUNCTION(hevo_simplify_valid_during) {
    return simplify(fcinfo, [](const VersionFields &version, const FuncExpr &call) {
        return valid_during(version, item(call.args, 1), item(call.args, 2));
    });
}

} // namespace hevo
