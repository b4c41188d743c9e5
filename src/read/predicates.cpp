#include "read/predicates.h"

#include "read/conditions.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// Each use of an operand gets a copy, as the planner changes trees in place.
Node *operation(Node *left, const char *name, Node *right) {
    const Oid found =
        GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid, CStringGetDatum(name), ObjectIdGetDatum(exprType(left)),
                        ObjectIdGetDatum(exprType(right)), ObjectIdGetDatum(PG_CATALOG_NAMESPACE));
    return as_node(make_opclause(found, get_op_rettype(found), false, as_expr(copy_of(left)), as_expr(copy_of(right)),
                                 InvalidOid, InvalidOid));
}

Node *interval_of(Time microseconds) {
    const Interval *value = make<Interval>(Interval{microseconds, 0, 0});
    return as_node(makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval), PointerGetDatum(value), false, false));
}

// From timestamptz to timestamp in UTC, or back.
Node *as_other_type(Node *time) {
    const bool has_zone = exprType(time) == TIMESTAMPTZOID;
    return as_node(makeFuncExpr(has_zone ? F_TIMEZONE_INTERVAL_TIMESTAMPTZ : F_TIMEZONE_INTERVAL_TIMESTAMP,
                                has_zone ? TIMESTAMPOID : TIMESTAMPTZOID, list_of({interval_of(0), time}), InvalidOid,
                                InvalidOid, COERCE_EXPLICIT_CALL));
}

// Arithmetic on timestamptz is not immutable. The planner would start an executor to work out a constant.
Node *millisecond_before(Node *time) {
    if (IsA(time, Const) && !castNode(Const, time)->constisnull &&
        IS_VALID_TIMESTAMP(DatumGetTimestamp(castNode(Const, time)->constvalue))) {
        Const *earlier = copy_of(castNode(Const, time));
        earlier->constvalue = TimestampGetDatum(DatumGetTimestamp(earlier->constvalue) - kMillisecond);
        return as_node(earlier);
    }
    if (exprType(time) == TIMESTAMPTZOID)
        return as_other_type(operation(as_other_type(time), "-", interval_of(kMillisecond)));
    return operation(time, "-", interval_of(kMillisecond));
}

Node *end_marker_like(const Node *column) {
    return as_node(makeConst(exprType(column), -1, InvalidOid, sizeof(Time), TimestampGetDatum(kEndMarker), false,
                             FLOAT8PASSBYVAL));
}

Node *is_active(const VersionFields &version) {
    if (version.is_active != nullptr)
        return copy_of(version.is_active);
    return operation(version.valid_to, ">=", end_marker_like(version.valid_to));
}

Node *without_domain(Node *value) {
    const Oid base = getBaseType(exprType(value));
    return base == exprType(value)
               ? value
               : as_node(makeRelabelType(as_expr(value), base, -1, InvalidOid, COERCE_IMPLICIT_CAST));
}

// A subquery that was merged into its parent has become a row constructor, which names its columns.
TupleDesc columns_of(Node *row) {
    while (IsA(row, PlaceHolderVar))
        row = as_node(castNode(PlaceHolderVar, row)->phexpr);
    return get_expr_result_tupdesc(row, true);
}

// Whether the fields are NOT NULL columns of one table, so that one is NULL only where an outer join made all so.
bool are_null_together(const Query *query, Span<Node *> fields) {
    check_stack_depth();
    Index source = 0;
    const Span<AttrNumber> numbers = make_array<AttrNumber>(fields.size());
    for (int i = 0; i < fields.size(); i++) {
        Node *field = fields[i];
        while (IsA(field, PlaceHolderVar))
            field = as_node(castNode(PlaceHolderVar, field)->phexpr);
        const Var *column = IsA(field, Var) ? castNode(Var, field) : nullptr;
        if (column == nullptr || column->varlevelsup != 0 || column->varattno <= 0 ||
            (i > 0 && static_cast<Index>(column->varno) != source))
            return false;
        source = column->varno;
        numbers[i] = column->varattno;
    }

    const auto holds_in = [&](const RangeTblEntry *entry) {
        if (entry->subquery == nullptr || entry->subquery->groupingSets != NIL)
            return false;
        const Span<Node *> inner = make_array<Node *>(numbers.size());
        for (int i = 0; i < inner.size(); i++)
            inner[i] = as_node(get_tle_by_resno(entry->subquery->targetList, numbers[i])->expr);
        return are_null_together(entry->subquery, inner);
    };
    const Span<RangeTblEntry *> entries = items<RangeTblEntry>(query->rtable);
    if (query->setOperations != nullptr)
        return std::all_of(entries.begin(), entries.end(), [&](const RangeTblEntry *entry) {
            return entry->rtekind != RTE_SUBQUERY || holds_in(entry);
        });
    const RangeTblEntry *entry = entries[static_cast<int>(source) - 1];
    if (entry->rtekind != RTE_RELATION)
        return holds_in(entry);
    return std::all_of(numbers.begin(), numbers.end(), [&](AttrNumber number) {
        HeapTuple row = SearchSysCacheCopyAttNum(entry->relid, number);
        return HeapTupleIsValid(row) && reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row))->attnotnull;
    });
}

// CASE WHEN valid_from IS NULL THEN NULL ELSE coalesce(field, substitute) END
Node *with_substitute(const VersionFields &version, Node *field, Node *substitute) {
    auto *filled = makeNode(CoalesceExpr);
    filled->coalescetype = exprType(field);
    filled->args = list_of({field, substitute});
    filled->location = -1;
    return choice_of(is_null(version.valid_from), null_like(field), as_node(filled));
}

// As Period::of() reads NULLs. A history's own columns stay bare, so that indexes and the skip scan can use them.
VersionFields without_nulls(const PlannerInfo *root, bool is_declared_not_null, const VersionFields &version) {
    std::array fields{version.valid_from, version.valid_to, version.marked_deleted, version.is_active};
    const int count = version.is_active != nullptr ? 4 : 3;
    // With no query, this is an expression of a table's own, such as that of an index.
    if (root != nullptr && root->parse != nullptr ? are_null_together(root->parse, {fields.data(), count})
                                                  : is_declared_not_null)
        return version;
    return {version.valid_from, with_substitute(version, version.valid_to, end_marker_like(version.valid_to)),
            with_substitute(version, version.marked_deleted, as_node(makeBoolConst(false, false))), nullptr};
}

} // namespace

std::optional<VersionFields> VersionFields::of(PlannerInfo *root, Node *row) {
    TupleDesc layout = columns_of(row);
    if (layout == nullptr)
        return std::nullopt;
    bool can_repeat = true;
    bool is_declared_not_null = IsA(row, Var) && castNode(Var, row)->varattno == InvalidAttrNumber;
    const auto field = [&](AttrNumber number) -> Node * {
        if (number == InvalidAttrNumber)
            return nullptr;
        FieldSelect *selection = makeNode(FieldSelect);
        selection->arg = as_expr(row);
        selection->fieldnum = number;
        selection->resulttype = TupleDescAttr(layout, number - 1)->atttypid;
        selection->resulttypmod = TupleDescAttr(layout, number - 1)->atttypmod;
        Node *result = without_domain(eval_const_expressions(root, as_node(selection)));
        can_repeat = can_repeat && is_repeatable(root, result);
        is_declared_not_null = is_declared_not_null && TupleDescAttr(layout, number - 1)->attnotnull;
        return result;
    };
    const PeriodColumns columns = PeriodColumns::of(layout);
    const VersionFields fields{field(columns.valid_from), field(columns.valid_to), field(columns.marked_deleted),
                               field(columns.is_active)};
    return can_repeat ? std::optional(without_nulls(root, is_declared_not_null, fields)) : std::nullopt;
}

// The planner's own test, for the argument of a function that it inlines.
bool is_repeatable(PlannerInfo *root, Node *expression) {
    if (contain_volatile_functions(expression) || contain_subplans(expression))
        return false;
    QualCost cost;
    cost_qual_eval_node(&cost, expression, root);
    return cost.startup + cost.per_tuple <= 10 * cpu_operator_cost;
}

Node *stored_like(const Node *column, Node *instant) {
    Node *plain = without_domain(instant);
    return exprType(column) == TIMESTAMPTZOID ? plain : as_other_type(plain);
}

// A version that was replaced lasts through the millisecond of its valid_to; one that was deleted ends as it begins.
Node *ends_after(const VersionFields &version, Node *stored_instant) {
    return any_of({is_active(version), operation(version.valid_to, ">", stored_instant),
                   all_of({negation(version.marked_deleted),
                           operation(version.valid_to, ">", millisecond_before(stored_instant))})});
}

Node *valid_at(const VersionFields &version, Node *instant) {
    return all_of({operation(version.valid_from, "<=", stored_like(version.valid_from, instant)),
                   ends_after(version, stored_like(version.valid_to, instant))});
}

Node *valid_during(const VersionFields &version, Node *since, Node *until) {
    Node *start = version.valid_from;
    Node *comparable_start = exprType(start) == exprType(version.valid_to) ? start : as_other_type(start);
    return all_of({any_of({is_null(until), operation(start, "<", stored_like(start, until))}),
                   any_of({is_null(since), ends_after(version, stored_like(version.valid_to, since))}),
                   truth_test(operation(without_domain(since), "<", without_domain(until)), IS_NOT_FALSE),
                   any_of({negation(version.marked_deleted), operation(comparable_start, "<", version.valid_to)})});
}

} // namespace hevo
