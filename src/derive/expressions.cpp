#include "derive/expressions.h"

#include "derive/stages.h"
#include "pg/text.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "utils/fmgroids.h"
#include "utils/regproc.h"
#include "utils/ruleutils.h"
}

namespace hevo::derive {

void refuse(const char *what, const char *hint) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("a derived history cannot use %s", what),
            errhint("%s", hint));
}

namespace {

FormData_pg_aggregate aggregate_definition(Oid function, bool *has_initial_value = nullptr) {
    HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for aggregate %u", function);
    const FormData_pg_aggregate definition = *reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
    if (has_initial_value != nullptr)
        *has_initial_value = !heap_attisnull(row, Anum_pg_aggregate_agginitval, nullptr);
    ReleaseSysCache(row);
    return definition;
}

bool is_built_in(Oid function) {
    return function < FirstNormalObjectId;
}

// Of PostgreSQL's stable functions, these read the clock, the session or the catalogs. The rest depend only on settings
// that a derived history keeps, such as the time zone.
bool reads_the_present(Oid function) {
    const std::string_view name = get_func_name(function);
    if (name == "pg_typeof" || name == "pg_input_is_valid" || (ends_with(name, "out") && starts_with(name, "reg")))
        return false;
    constexpr std::array prefixes{"pg_",          "has_",          "current_",           "to_reg",
                                  "table_to_xml", "schema_to_xml", "database_to_xml",    "enum_range",
                                  "enum_first",   "enum_last",     "row_security_active"};
    const int arguments = get_func_nargs(function);
    return (arguments == 0 && name.find("_build_") == std::string_view::npos) || ends_with(name, "_description") ||
           (ends_with(name, "age") && arguments == 1) ||
           std::any_of(prefixes.begin(), prefixes.end(), [&](const char *start) { return starts_with(name, start); });
}

bool check_function(Oid function, void * /*context*/) {
    if (!OidIsValid(function))
        return false;
    if (!is_built_in(function) && get_func_prokind(function) == PROKIND_AGGREGATE) {
        const FormData_pg_aggregate aggregate = aggregate_definition(function);
        for (const Oid step : {aggregate.aggtransfn, aggregate.aggfinalfn, aggregate.aggmtransfn,
                               aggregate.aggminvtransfn, aggregate.aggmfinalfn})
            check_function(step, nullptr);
    }
    const char volatility = func_volatile(function);
    if (volatility == PROVOLATILE_IMMUTABLE)
        return false;
    const char *what = psprintf("function %s", format_procedure(function));
    if (starts_with(format_procedure_qualified(function), "hevo.id("))
        return false;
    if (!is_built_in(function))
        refuse(psprintf("%s, which is not immutable", what),
               "If its result depends on its arguments alone, declare it IMMUTABLE. If it reads a table, join that.");
    if (volatility == PROVOLATILE_VOLATILE || reads_the_present(function))
        refuse(what, "Its result could differ at each refresh. Apply it when you read the history.");
    return false;
}

const char *printed_sql(Node *node) {
    return deparse_expression(node, NIL, false, true);
}

bool is_comparison(Oid operation) {
    return op_volatile(operation) == PROVOLATILE_IMMUTABLE && compat::is_btree_comparison(operation);
}

bool may_raise_error(Oid function, void * /*context*/) {
    return !get_func_leakproof(function);
}

bool can_fail(Node *tree) {
    return any_node(tree, can_itself_fail);
}

Oid equality_of(Oid type) {
    return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
}

// Without a cast that changes neither the value nor what it equals, as from varchar to text.
Node *unlabelled(Node *node) {
    if (!IsA(node, RelabelType))
        return node;
    Node *inner = as_node(castNode(RelabelType, node)->arg);
    return equality_of(exprType(inner)) == equality_of(exprType(node)) && exprCollation(inner) == exprCollation(node)
               ? unlabelled(inner)
               : node;
}

// Whether the values that the test takes for equal are those that GROUP BY would, on either side.
bool is_plain_equality(const OpExpr &test, const std::array<Node *, 2> &sides) {
    const auto is_deterministic = [](Oid collation) {
        return !OidIsValid(collation) || get_collation_isdeterministic(collation);
    };
    return op_volatile(test.opno) == PROVOLATILE_IMMUTABLE && std::all_of(sides.begin(), sides.end(), [&](Node *side) {
               const TypeCacheEntry *type = lookup_type_cache(exprType(side), TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);
               return OidIsValid(type->lt_opr) && exprType(side) != RECORDOID &&
                      get_op_opfamily_strategy(test.opno, type->btree_opf) == BTEqualStrategyNumber &&
                      same_name(operator_name(test.opno), operator_name(type->eq_opr)) &&
                      (exprCollation(side) == test.inputcollid ||
                       (is_deterministic(exprCollation(side)) && is_deterministic(test.inputcollid)));
           });
}

} // namespace

bool can_itself_fail(Node *node) {
    switch (nodeTag(node)) {
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
        return !is_comparison(reinterpret_cast<OpExpr *>(node)->opno) &&
               check_functions_in_node(node, may_raise_error, nullptr);
    case T_ScalarArrayOpExpr:
        return !is_comparison(castNode(ScalarArrayOpExpr, node)->opno);
    case T_FuncExpr:
        return check_functions_in_node(node, may_raise_error, nullptr);
    case T_ArrayExpr:
        return castNode(ArrayExpr, node)->multidims;
    case T_Param:
    case T_Const:
    case T_List:
    case T_TargetEntry:
    case T_RelabelType:
    case T_CollateExpr:
    case T_BoolExpr:
    case T_NullTest:
    case T_BooleanTest:
    case T_CoalesceExpr:
    case T_CaseExpr:
    case T_CaseWhen:
    case T_CaseTestExpr:
        return false;
    default:
        return true;
    }
}

void check_repeatable(Node *node) {
    if (IsA(node, SQLValueFunction))
        refuse(printed_sql(node), "Its value could differ at each refresh. Apply it when you read the history.");
    if (IsA(node, Aggref) && castNode(Aggref, node)->agglevelsup > 0)
        refuse("an aggregate inside a subquery that belongs to the outer query",
               "Compute the aggregate in a subquery in FROM.");
    if (IsA(node, FieldSelect) && exprType(as_node(castNode(FieldSelect, node)->arg)) == RECORDOID &&
        IsA(castNode(FieldSelect, node)->arg, Var))
        refuse("a field of a column of type record", "Select the field in the subquery that makes the record.");
    check_functions_in_node(node, check_function, nullptr);
}

Node *reference(ColumnId column, ColumnType type) {
    auto *parameter = makeNode(Param);
    parameter->paramkind = PARAM_EXTERN;
    parameter->paramid = column;
    parameter->paramtype = type.oid;
    parameter->paramtypmod = type.typmod;
    parameter->paramcollid = type.collation;
    parameter->location = -1;
    return as_node(parameter);
}

ColumnId referenced_column(const Node *node) {
    const auto *parameter = reinterpret_cast<const Param *>(node);
    return IsA(node, Param) && parameter->paramkind == PARAM_EXTERN ? parameter->paramid : kNoColumn;
}

ColumnType type_of(const Node *node) {
    return {exprType(node), exprTypmod(node), exprCollation(node)};
}

ColumnSet columns_in(Node *node) {
    ColumnSet columns;
    any_node(node, [&](Node *part) {
        if (const ColumnId column = referenced_column(part); column != kNoColumn)
            columns.add(column);
        return false;
    });
    return columns;
}

Expression expression_of(Node *node) {
    if (const ColumnId column = referenced_column(node); column != kNoColumn)
        return Expression::of(column);
    return {psprintf("(%s)", printed_sql(node)), columns_in(node), can_fail(node)};
}

Condition condition_of(Node *node) {
    Condition condition{expression_of(node)};
    if (!IsA(node, OpExpr) || list_length(castNode(OpExpr, node)->args) != 2)
        return condition;
    const std::array sides{unlabelled(get_leftop(node)), unlabelled(get_rightop(node))};
    if (is_plain_equality(*castNode(OpExpr, node), sides)) {
        condition.sides = {expression_of(sides[0]), expression_of(sides[1])};
        condition.types = {type_of(sides[0]), type_of(sides[1])};
    }
    return condition;
}

Span<Node *> conjuncts_of(Node *condition) {
    Vector<Node *> conjuncts = make_vector<Node *>();
    if (!is_andclause(condition) && condition != nullptr && !equal(condition, makeBoolConst(true, false)))
        conjuncts.push(condition);
    for (Node *part : items(is_andclause(condition) ? castNode(BoolExpr, condition)->args : NIL))
        for (Node *conjunct : conjuncts_of(part))
            conjuncts.push(conjunct);
    return conjuncts;
}

const char *ordering(ColumnId column, const SortGroupClause &clause) {
    return psprintf("%s USING %s NULLS %s", name_of(column), operator_name(clause.sortop),
                    clause.nulls_first ? "FIRST" : "LAST");
}

void check_grouping(const Node *value, const SortGroupClause &clause) {
    if (!OidIsValid(clause.sortop) || clause.eqop != equality_of(exprType(value)))
        refuse(psprintf("this grouping of values of type %s", format_type_be(exprType(value))),
               "Cast them to a type that can be sorted, and group them by its own equality.");
}

namespace {

struct Sum {
    Oid aggregate;
    Oid average;
    Oid type; // of the total
    Oid add;
};

constexpr std::array<Sum, 7> kSums{{
    {F_SUM_INT2, F_AVG_INT2, INT8OID, F_INT8PL},
    {F_SUM_INT4, F_AVG_INT4, INT8OID, F_INT8PL},
    {F_SUM_INT8, F_AVG_INT8, NUMERICOID, F_NUMERIC_ADD},
    {F_SUM_NUMERIC, F_AVG_NUMERIC, NUMERICOID, F_NUMERIC_ADD},
    {InvalidOid, F_AVG_FLOAT4, FLOAT8OID, F_FLOAT8PL},
    {F_SUM_FLOAT8, F_AVG_FLOAT8, FLOAT8OID, F_FLOAT8PL},
    {F_SUM_INTERVAL, F_AVG_INTERVAL, INTERVALOID, F_INTERVAL_PL},
}};

// The function with which an aggregate such as min or bool_or takes in both a value and another result, if it has one.
Oid own_combiner(const Aggref &call) {
    bool has_initial_value = false;
    const FormData_pg_aggregate definition = aggregate_definition(call.aggfnoid, &has_initial_value);
    // A function named *_transfn refuses to run outside an aggregate, or depends on the order of its arguments.
    const bool is_simple = is_built_in(call.aggfnoid) && definition.aggcombinefn == definition.aggtransfn &&
                           !OidIsValid(definition.aggfinalfn) && !has_initial_value &&
                           !ends_with(get_func_name(definition.aggtransfn), "_transfn");
    return is_simple ? definition.aggtransfn : InvalidOid;
}

void add_measures(Columns &columns, const Aggref &call, Aggregate &aggregate) {
    const bool counts_distinct = call.aggfnoid == F_COUNT_ANY && call.aggdistinct != NIL && call.aggorder == NIL;
    if (call.aggkind != AGGKIND_NORMAL || (call.aggdistinct != NIL && !counts_distinct))
        return;
    const char *argument = call.aggstar ? "1" : expression_of(as_node(item<TargetEntry>(call.args, 0)->expr)).sql;
    if (call.aggfilter != nullptr)
        argument = psprintf("CASE WHEN %s THEN %s END", printed_sql(as_node(call.aggfilter)), argument);
    Vector<Measure> measures = make_vector<Measure>();
    const auto measure = [&](const char *value, Oid type, Oid combine) {
        return name_of(measures.push({columns.add({type}), {value}, combine}).column);
    };
    const auto count = [&] { return measure(psprintf("num_nonnulls(%s)::bigint", argument), INT8OID, F_INT8PL); };

    const Sum *sum = std::find_if(kSums.begin(), kSums.end(), [&](const Sum &one) {
        return one.aggregate == call.aggfnoid || one.average == call.aggfnoid;
    });
    if (counts_distinct) {
        aggregate.from_measures = psprintf("coalesce(%s, 0)", measure(argument, INT8OID, F_INT8PL));
        measures.back().counts_distinct = true;
    } else if (call.aggfnoid == F_COUNT_ || call.aggfnoid == F_COUNT_ANY) {
        aggregate.from_measures = psprintf("coalesce(%s, 0)", count());
    } else if (sum != kSums.end()) {
        const char *total = measure(psprintf("(%s)::%s", argument, type_name(sum->type)), sum->type, sum->add);
        aggregate.from_measures = call.aggfnoid == sum->aggregate
                                      ? total
                                      : psprintf("%s::%s / nullif(%s, 0)", total, type_name(call.aggtype), count());
    } else if (const Oid combine = own_combiner(call); OidIsValid(combine)) {
        aggregate.from_measures = measure(argument, call.aggtype, combine);
    }
    aggregate.measures = measures;
}

} // namespace

Aggregate aggregate_of(Columns &columns, const Aggref &call, ColumnId is_real) {
    Aggref *filtered = copy_of(&call);
    if (is_real != kNoColumn)
        filtered->aggfilter = as_expr(make_and_qual(reference(is_real, {BOOLOID}), as_node(call.aggfilter)));
    Aggregate aggregate{columns.add(type_of(as_node(filtered))), expression_of(as_node(filtered))};
    aggregate.call.can_fail = !is_built_in(call.aggfnoid) || can_fail(as_node(call.aggdirectargs)) ||
                              can_fail(as_node(call.args)) || can_fail(as_node(call.aggfilter));
    if (call.aggfnoid == F_COUNT_ || call.aggfnoid == F_COUNT_ANY)
        aggregate.of_nothing = Aggregate::OfNothing::Zero;
    else if (is_built_in(call.aggfnoid) && call.aggkind != AGGKIND_HYPOTHETICAL && call.aggfnoid != F_REGR_COUNT)
        aggregate.of_nothing = Aggregate::OfNothing::Null;
    add_measures(columns, call, aggregate);
    return aggregate;
}

Expression call_of(const WindowFunc &call) {
    SqlList arguments;
    for (Node *argument : items(call.args))
        arguments.add("%s", printed_sql(argument));
    const char *name =
        quote_qualified_identifier(get_namespace_name(get_func_namespace(call.winfnoid)), get_func_name(call.winfnoid));
    const char *filter =
        call.aggfilter != nullptr ? psprintf(" FILTER (WHERE %s)", printed_sql(as_node(call.aggfilter))) : "";
    return {psprintf("%s(%s)%s", name, arguments.sql(call.winstar ? "*" : ""), filter),
            columns_in(as_node(call.args)) | columns_in(as_node(call.aggfilter)),
            !is_built_in(call.winfnoid) || can_fail(as_node(call.args)) || can_fail(as_node(call.aggfilter))};
}

const char *frame_of(const WindowClause &window) {
    const auto has = [&](int option) { return (window.frameOptions & option) != 0; };
    if (!has(FRAMEOPTION_NONDEFAULT))
        return "";
    const auto bound = [&](Node *offset, int current_row, int preceding) -> const char * {
        if (any_node(offset, [](Node *node) { return check_repeatable(node), IsA(node, Var) || IsA(node, SubLink); }))
            refuse("a window frame whose size is not a constant", "Write the size as a number or an interval.");
        return has(current_row) ? "CURRENT ROW"
                                : psprintf("%s %s", offset != nullptr ? expression_of(offset).sql : "UNBOUNDED",
                                           has(preceding) ? "PRECEDING" : "FOLLOWING");
    };
    const char *unit = has(FRAMEOPTION_ROWS) ? "ROWS" : "RANGE";
    const char *exclusion = has(FRAMEOPTION_EXCLUDE_TIES) ? "TIES" : "NO OTHERS";
    if (has(FRAMEOPTION_EXCLUDE_CURRENT_ROW | FRAMEOPTION_EXCLUDE_GROUP))
        exclusion = has(FRAMEOPTION_EXCLUDE_GROUP) ? "GROUP" : "CURRENT ROW";
    return psprintf("%s BETWEEN %s AND %s EXCLUDE %s", has(FRAMEOPTION_GROUPS) ? "GROUPS" : unit,
                    bound(window.startOffset, FRAMEOPTION_START_CURRENT_ROW,
                          FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_START_OFFSET_PRECEDING),
                    bound(window.endOffset, FRAMEOPTION_END_CURRENT_ROW, FRAMEOPTION_END_OFFSET_PRECEDING), exclusion);
}

} // namespace hevo::derive
