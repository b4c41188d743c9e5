// hevo.period, and the planner support that turns the predicates on a row into comparisons of its columns.

#include "api/call.h"
#include "read/predicates.h"

extern "C" {
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
}

namespace hevo {
namespace {

std::optional<Period> period_arguments(FunctionCallInfo fcinfo) {
    return Period::of(fcinfo->args[0], fcinfo->args[1], fcinfo->args[2]);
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

// How many of the ordered instants come before the period, and how many before its end, as the two digits of a number
// whose base is one more than their count. One number is cheaper to group by than two.
HEVO_FUNCTION(hevo_span_of_instants) {
    const std::optional<Period> period = period_arguments(fcinfo);
    if (!period || PG_ARGISNULL(3))
        PG_RETURN_NULL();
    ArrayType *instants = PG_GETARG_ARRAYTYPE_P(3);
    if (ARR_NDIM(instants) != 1 || ARR_HASNULL(instants))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the instants must be a list without nulls"));
    const auto *first = reinterpret_cast<const Time *>(ARR_DATA_PTR(instants));
    const Time *last = first + ARR_DIMS(instants)[0];
    const Time *start = std::lower_bound(first, last, period->start);
    const Time *end = std::lower_bound(start, last, period->end);
    PG_RETURN_INT64((start - first) * (last - first + 1) + (end - first));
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
