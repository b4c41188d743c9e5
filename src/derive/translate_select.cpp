#include "derive/guards.h"
#include "derive/stages.h"
#include "derive/subqueries.h"
#include "derive/translator.h"
#include "read/conditions.h"

extern "C" {
#include "parser/parsetree.h"
}

namespace hevo::derive {

bool is_subquery_over_time(Node *node) {
    return IsA(node, SubLink) && any_node(castNode(SubLink, node)->subselect, [](Node *part) {
               const Span<RangeTblEntry *> entries =
                   items<RangeTblEntry>(IsA(part, Query) ? castNode(Query, part)->rtable : NIL);
               return std::any_of(entries.begin(), entries.end(), [](const RangeTblEntry *entry) {
                   return entry->rtekind == RTE_RELATION || entry->rtekind == RTE_CTE;
               });
           });
}

namespace {

// The same subquery, with another test of its rows.
Node *with_test(const SubLink &link, Node *test) {
    auto *copy = make<SubLink>(link);
    copy->testexpr = test;
    return as_node(copy);
}

int place_of(const SortGroupClause &clause, const Query &query) {
    return get_sortgroupref_tle(clause.tleSortGroupRef, query.targetList)->resno - 1;
}

Span<Node *> targets_of(const List *clauses, Span<Node *> targets, const Query &query) {
    Vector<Node *> chosen = make_vector<Node *>();
    for (const SortGroupClause *clause : items<SortGroupClause>(clauses))
        chosen.push(targets[place_of(*clause, query)]);
    return chosen;
}

// These two take targets that have become columns.
ColumnSet grouping_of(const List *clauses, Span<Node *> targets, const Query &query) {
    ColumnSet columns;
    for (const SortGroupClause *clause : items<SortGroupClause>(clauses)) {
        check_grouping(targets[place_of(*clause, query)], *clause);
        columns.add(referenced_column(targets[place_of(*clause, query)]));
    }
    return columns;
}

Expression order_of(const List *clauses, Span<Node *> targets, const Query &query) {
    SqlList list;
    ColumnSet uses;
    for (const SortGroupClause *clause : items<SortGroupClause>(clauses)) {
        const ColumnId column = referenced_column(targets[place_of(*clause, query)]);
        list.add("%s", ordering(column, *clause));
        uses.add(column);
    }
    return {list.sql(), uses};
}

std::optional<int64> constant_in(Node *expression) {
    const Node *value = expression != nullptr ? eval_const_expressions(nullptr, expression) : nullptr;
    if (value == nullptr || !IsA(value, Const) || reinterpret_cast<const Const *>(value)->constisnull)
        return std::nullopt;
    return DatumGetInt64(reinterpret_cast<const Const *>(value)->constvalue);
}

void check_supported(const Query &query) {
    if (query.commandType != CMD_SELECT || query.utilityStmt != nullptr || query.hasModifyingCTE)
        refuse("a statement that writes", "Write a plain SELECT.");
    if (query.hasRecursive)
        refuse("WITH RECURSIVE", "Write out the levels as joins.");
    if (query.rowMarks != NIL)
        refuse("FOR UPDATE or FOR SHARE", "Leave it out.");
    if (query.groupingSets != NIL ||
        any_node(as_node(query.targetList), [](Node *node) { return IsA(node, GroupingFunc); }))
        refuse("ROLLUP, CUBE or GROUPING SETS", "Write each grouping as a query, and join them with UNION ALL.");
}

// The column that a full join has for a pair of columns that it compares, if the expression is their COALESCE.
ColumnId merged_column(const Operator &rows, Node *expression) {
    const List *pair = IsA(expression, CoalesceExpr) ? castNode(CoalesceExpr, expression)->args : NIL;
    if (list_length(pair) != 2)
        return kNoColumn;
    for (const Operator *top = &rows; !top->inputs.empty(); top = &top->input())
        for (const Join::Equality &equality :
             top->kind == Operator::Kind::Join ? top->as<Join>().equalities : Span<Join::Equality>())
            if (equality.left == referenced_column(item(pair, 0)) &&
                equality.right == referenced_column(item(pair, 1)) && rows.columns.has(equality.either))
                return equality.either;
    return kNoColumn;
}

} // namespace

Node *Translator::column_of(const Var &variable, const Scope &scope) const {
    const RangeTblEntry *entry = rt_fetch(variable.varno, scope.query->rtable);
    const Scope::Entry &columns = scope.entries[variable.varno - 1];
    if (variable.varattno < 0)
        refuse(psprintf("system column %s", get_attname(entry->relid, variable.varattno, false)), "Leave it out.");
    if (variable.varattno == 0) {
        if (columns.whole_row == kNoColumn || columns_[columns.whole_row].type.oid != variable.vartype)
            refuse(psprintf("the whole row of %s", entry->eref->aliasname), "Name its columns.");
        return reference_to(columns.whole_row);
    }
    if (entry->rtekind == RTE_JOIN)
        return resolved(item(entry->joinaliasvars, variable.varattno - 1), scope);
    return reference(columns.columns[variable.varattno - 1], type_of(reinterpret_cast<const Node *>(&variable)));
}

Node *Translator::resolved(Node *expression, const Scope &scope) const {
    return rewritten(expression, [&](Node *node, Index depth) -> Node * {
        check_repeatable(node);
        if (Node *call = depth == 0 ? compat::as_plain_aggregate(node) : nullptr)
            return resolved(call, scope);
        if (is_subquery_over_time(node))
            return with_test(*castNode(SubLink, node), resolved(castNode(SubLink, node)->testexpr, scope));
        if (!IsA(node, Var) || castNode(Var, node)->varlevelsup < depth)
            return nullptr;
        const Scope *owner = &scope;
        for (Index level = depth; level < castNode(Var, node)->varlevelsup; level++)
            owner = owner->parent;
        return column_of(*castNode(Var, node), *owner);
    });
}

Node *Translator::lowered(Node *expression, Operator *&rows, const Scope &scope) {
    return rewritten(with_guarded_subqueries(expression), [&](Node *node, Index /*depth*/) -> Node * {
        if (const ColumnId merged = merged_column(*rows, node); merged != kNoColumn)
            return reference_to(merged);
        return is_subquery_over_time(node) ? value_of_subquery(*castNode(SubLink, node), rows, scope) : nullptr;
    });
}

Span<ColumnId> Translator::defined(Span<Node *> expressions, Operator *&rows, const Scope &scope) {
    const Span<ColumnId> columns = make_array<ColumnId>(expressions.size());
    Vector<Definition> plain = make_vector<Definition>();
    Vector<Definition> sets = make_vector<Definition>(); // they advance together
    for (int i = 0; i < expressions.size(); i++) {
        Node *value = lowered(expressions[i], rows, scope);
        columns[i] = referenced_column(value);
        if (rows->columns.has(columns[i]))
            continue;
        columns[i] = columns_.add(type_of(value));
        (expression_returns_set(value) ? sets : plain).push({columns[i], expression_of(value)});
    }
    rows = extended(extended(rows, sets, true), plain);
    return columns;
}

Operator *Translator::matching(Join::Type type, Operator *rows, Operator *inner, Node *test, ColumnId mark) {
    Vector<Condition> conditions = make_vector<Condition>();
    for (Node *conjunct : conjuncts_of(test))
        conditions.push(condition_of(conjunct));
    return joined_subquery(columns_, type, rows, inner, conditions, mark);
}

Node *Translator::has_match(Operator *&rows, Operator *inner, Node *test) {
    const ColumnId mark = columns_.add({BOOLOID});
    rows = matching(Join::Type::Mark, rows, inner, test, mark);
    return reference_to(mark);
}

Result Translator::subquery(const SubLink &link, const Scope &scope) {
    auto *inner = make<Query>(*castNode(Query, link.subselect));
    if (link.subLinkType == EXISTS_SUBLINK && inner->limitOffset == nullptr && constant_in(inner->limitCount) > 0)
        inner->limitCount = nullptr;
    return query(inner, &scope, scope.reader);
}

// The test of IN, ANY or ALL, on the subquery's columns. nullptr for EXISTS.
Node *Translator::test_of(const SubLink &link, const Result &inner, Operator *&rows, const Scope &scope) {
    return rewritten(lowered(link.testexpr, rows, scope), [&](Node *node, Index /*depth*/) -> Node * {
        if (IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_SUBLINK)
            return reference(inner.columns[castNode(Param, node)->paramid - 1], type_of(node));
        return IsA(node, SubLink) ? node : nullptr;
    });
}

// Whether the test is NULL for some row of the subquery.
Node *Translator::may_match(const SubLink &link, Operator *&rows, const Scope &scope) {
    const Result inner = subquery(link, scope);
    Node *test = test_of(link, inner, rows, scope);
    if (!IsA(test, OpExpr) || condition_of(test).sides[0].sql == nullptr || !op_strict(castNode(OpExpr, test)->opno))
        return has_match(rows, inner.rows, is_null(test));
    // Only a NULL makes an equality NULL, so no pair of rows need be compared.
    Node *has_null = has_match(rows, inner.rows, is_null(get_rightop(test)));
    Node *has_any = has_match(rows, subquery(link, scope).rows, nullptr);
    return any_of({has_null, all_of({is_null(get_leftop(test)), has_any})});
}

Node *Translator::scalar(const SubLink &link, Operator *&rows, const Scope &scope) {
    const Result inner = subquery(link, scope);
    const ColumnId value = inner.columns[0];
    const Query &query = *castNode(Query, link.subselect);
    if ((query.hasAggs && query.groupClause == NIL && !query.hasTargetSRFs) ||
        (constant_in(query.limitCount) == 1 && query.limitOption != LIMIT_OPTION_WITH_TIES)) {
        rows = joined_subquery(columns_, Join::Type::Left, rows, inner.rows, {});
        return reference_to(value);
    }
    Window counted{};
    const ColumnId count = columns_.add({INT8OID});
    const ColumnId place = columns_.add({INT8OID});
    counted.functions = make_array<Definition>(2, Definition{count, {"count(*)"}});
    counted.functions[1] = {place, {"row_number()"}};
    const Condition is_first{{psprintf("($%d = 1)", place), ColumnSet::of(place)}};
    rows = joined_subquery(columns_, Join::Type::Left, rows,
                           filtered(columns_, windowed(inner.rows, counted), is_first), {});
    // A second row is an error only where the value is used. PostgreSQL then raises its own.
    const Expression only{
        psprintf("CASE WHEN $%1$d > 1 THEN (SELECT $%2$d FROM generate_series(1, 2)) ELSE $%2$d END", count, value),
        ColumnSet::of(count) | ColumnSet::of(value), true};
    return reference_to(define(columns_, rows, only, columns_[value].type));
}

Node *Translator::value_of_subquery(const SubLink &link, Operator *&rows, const Scope &scope) {
    if (link.subLinkType == EXPR_SUBLINK)
        return scalar(link, rows, scope);
    if (link.subLinkType == ARRAY_SUBLINK)
        refuse("ARRAY with a subquery", "Select array_agg in the subquery.");
    if (link.subLinkType == ROWCOMPARE_SUBLINK)
        refuse("a comparison of a row with a subquery", "Use IN, or join the subquery.");

    const Result inner = subquery(link, scope);
    Node *test = test_of(link, inner, rows, scope);
    const bool is_all = link.subLinkType == ALL_SUBLINK;
    Node *decided = has_match(rows, inner.rows, is_all ? negation(test) : test);
    if (link.subLinkType == EXISTS_SUBLINK)
        return decided;
    Node *any = any_of({decided, all_of({may_match(link, rows, scope), makeBoolConst(false, true)})});
    return is_all ? negation(any) : any;
}

Operator *Translator::where(Operator *rows, Span<Node *> conditions, const Scope &scope) {
    // Plain conditions come first, so that they reach the joins below.
    for (Node *condition : conditions)
        if (!any_node(condition, is_subquery_over_time))
            rows = filtered(columns_, rows, condition_of(condition));
    for (Node *condition : conditions) {
        if (!any_node(condition, is_subquery_over_time))
            continue;
        const bool is_negated = is_notclause(condition);
        Node *tested = is_negated ? as_node(get_notclausearg(condition)) : condition;
        const SubLink *link = is_subquery_over_time(tested) ? castNode(SubLink, tested) : nullptr;
        if (link != nullptr &&
            (link->subLinkType == EXISTS_SUBLINK || (link->subLinkType == ANY_SUBLINK && !is_negated))) {
            const Result inner = subquery(*link, scope);
            Node *test = test_of(*link, inner, rows, scope);
            rows = matching(is_negated ? Join::Type::Anti : Join::Type::Semi, rows, inner.rows, test);
        } else {
            const Condition plain = condition_of(lowered(condition, rows, scope));
            rows = filtered(columns_, rows, plain);
        }
    }
    return rows;
}

// Replaces the targets by expressions of the groups and the aggregates.
Operator *Translator::aggregate(Result from, Span<Node *> targets, const Scope &scope) {
    const Query &query = *scope.query;
    Operator *rows = from.rows;
    const Span<Node *> keys = targets_of(query.groupClause, targets, query);
    const Span<ColumnId> key_columns = defined(keys, rows, scope);
    for (int i = 0; i < keys.size(); i++)
        check_grouping(keys[i], *item<SortGroupClause>(query.groupClause, i));
    Group group{};
    group.groups = ColumnSet::of(key_columns);
    if (keys.empty())
        group.is_real = define(columns_, rows, {"true"}, {BOOLOID});

    Vector<Aggregate> aggregates = make_vector<Aggregate>();
    const auto regroup = [&](Node *node, Index depth) -> Node * {
        // A subquery's own constant must not become a reference to the outer row.
        for (int i = 0; i < keys.size(); i++)
            if (equal(node, keys[i]) && (depth == 0 || !columns_in(node).empty()))
                return reference(key_columns[i], type_of(node));
        if (IsA(node, Aggref) && depth == 0) {
            const Aggregate &added =
                aggregates.push(aggregate_of(columns_, *castNode(Aggref, lowered(node, rows, scope)), group.is_real));
            if (added.from_measures == nullptr)
                group.arrival = from.order;
            return reference_to(added.column);
        }
        // Any other column depends on a grouped primary key.
        if (from.rows->columns.has(referenced_column(node))) {
            if (!OidIsValid(lookup_type_cache(exprType(node), TYPECACHE_LT_OPR)->lt_opr))
                refuse(psprintf("an ungrouped column of type %s", format_type_be(exprType(node))),
                       "Join its table after grouping.");
            group.groups.add(referenced_column(node));
        }
        return nullptr;
    };
    for (Node *&target : targets)
        target = rewritten(target, regroup);
    Node *having = rewritten(resolved(compat::with_grouped_values(&query, query.havingQual), scope), regroup);
    group.aggregates = aggregates;
    return where(grouped(rows, group), conjuncts_of(having), scope);
}

// Replaces the window's functions in the targets by their columns.
Operator *Translator::window(Result input, const WindowClause &clause, Span<Node *> targets, const Scope &scope) {
    const Query &query = *scope.query;
    Operator *rows = input.rows;
    const List *keys = list_concat_copy(clause.partitionClause, clause.orderClause);
    const Span<ColumnId> key_columns = defined(targets_of(keys, targets, query), rows, scope);
    for (int i = 0; i < key_columns.size(); i++)
        targets[place_of(*item<SortGroupClause>(keys, i), query)] = reference_to(key_columns[i]);

    Window window{};
    window.partition = grouping_of(clause.partitionClause, targets, query);
    window.order = order_of(clause.orderClause, targets, query);
    window.arrival = input.order;
    window.frame = frame_of(clause);
    Vector<Definition> functions = make_vector<Definition>();
    for (Node *&target : targets)
        target = rewritten(target, [&](Node *node, Index depth) -> Node * {
            if (depth > 0 || !IsA(node, WindowFunc) || castNode(WindowFunc, node)->winref != clause.winref)
                return nullptr;
            const Expression call = call_of(*castNode(WindowFunc, lowered(node, rows, scope)));
            return reference_to(functions.push({columns_.add(type_of(node)), call}).column);
        });
    window.functions = functions;
    return functions.empty() ? rows : windowed(rows, window);
}

Operator *Translator::limited(Result input, const Expression &arrival, const Scope &scope) {
    const Query &query = *scope.query;
    const bool with_ties = query.limitOption == LIMIT_OPTION_WITH_TIES;
    if (query.limitCount == nullptr && (query.limitOffset == nullptr || constant_in(query.limitOffset) == 0))
        return input.rows;
    if (with_ties && query.limitOffset != nullptr)
        refuse("OFFSET together with WITH TIES", "Filter by a window function, such as rank.");
    Window window{};
    window.order = input.order;
    window.arrival = arrival;
    window.keeps_first = !with_ties && query.limitOffset == nullptr && constant_in(query.limitCount) == 1;
    if (window.keeps_first)
        return windowed(input.rows, window);

    const auto number = [&](Node *given, const char *if_absent) {
        return given != nullptr ? expression_of(lowered(resolved(given, scope), input.rows, scope))
                                : Expression{if_absent};
    };
    const Expression offset = number(query.limitOffset, "0");
    const Expression count = number(query.limitCount, "NULL::bigint");
    const ColumnId place = columns_.add({INT8OID});
    window.functions = make_array<Definition>(1, Definition{place, {with_ties ? "rank()" : "row_number()"}});
    const char *test =
        psprintf("(($%d - coalesce(%s, 0) BETWEEN 1 AND %s) IS NOT FALSE)", place, offset.sql, count.sql);
    return filtered(columns_, windowed(input.rows, window), {{test, ColumnSet::of(place) | offset.uses | count.uses}});
}

Result Translator::query(const Query *query, const Scope *parent, Oid reader) {
    check_stack_depth();
    check_supported(*query);
    Scope scope{query, parent, reader};
    Result input{};
    if (query->setOperations == nullptr) {
        input = from_list(*query->jointree, scope);
    } else {
        input = set_operation(query->setOperations, scope);
        // The targets name the columns of the first operand.
        for (Scope::Entry &entry : scope.entries)
            entry.columns = input.columns;
    }

    const Span<TargetEntry *> entries = items<TargetEntry>(query->targetList);
    const Span<Node *> targets = make_array<Node *>(entries.size());
    for (int i = 0; i < entries.size(); i++)
        targets[i] = resolved(compat::with_grouped_values(query, as_node(entries[i]->expr)), scope);
    if (query->hasAggs || query->groupClause != NIL || query->havingQual != nullptr)
        input = {aggregate(input, targets, scope)};
    for (const WindowClause *clause : items<WindowClause>(query->windowClause))
        input.rows = window(input, *clause, targets, scope);

    Result result{input.rows};
    const Span<ColumnId> columns = defined(targets, result.rows, scope);
    Vector<ColumnId> outputs = make_vector<ColumnId>();
    for (int i = 0; i < entries.size(); i++) {
        targets[i] = reference_to(columns[i]);
        if (!entries[i]->resjunk)
            outputs.push(columns[i]);
    }
    result.columns = outputs;
    result.order = order_of(query->sortClause, targets, *query);
    if (query->hasDistinctOn) {
        Window first{};
        first.partition = grouping_of(query->distinctClause, targets, *query);
        first.order = result.order;
        first.arrival = input.order;
        first.keeps_first = true;
        result.rows = windowed(result.rows, first);
    } else if (query->distinctClause != NIL) {
        result.rows = distinct(result.rows, grouping_of(query->distinctClause, targets, *query));
        input.order = {""};
    }
    result.rows = limited(result, input.order, scope);
    if (query->sortClause == NIL)
        result.order = input.order;
    return result;
}

} // namespace hevo::derive
