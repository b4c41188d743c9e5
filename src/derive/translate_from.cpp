#include "catalog/rights.h"
#include "derive/stages.h"
#include "derive/subqueries.h"
#include "derive/translate.h"
#include "derive/translator.h"
#include "pg/owner.h"
#include "read/past_table.h"

extern "C" {
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
}

namespace hevo::derive {
namespace {

void check_granted(Oid relation, Oid reader) {
    if (pg_class_aclcheck(relation, reader, ACL_SELECT) != ACLCHECK_OK &&
        pg_attribute_aclcheck_all(relation, reader, ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relation)), get_rel_name(relation));
}

void check_no_policy(Oid relation, Oid role) {
    if (check_enable_rls(relation, role, true) == RLS_ENABLED)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied: row-level security applies to table %s", qualified_name(relation)),
                errdetail("A policy tells which rows role %s may see now, not which it could see in the past.",
                          GetUserNameFromId(role, false)),
                errhint("Use a role that is exempt from the table's policies."));
}

const PastTable &past_table(Oid relation) {
    const std::optional<PastTable> past =
        past_of(relation, [](Oid history, bool &is_suitable) { is_suitable = may_read_every_row(history); });
    if (!past)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a derived history cannot read %s, which has no history", qualified_name(relation)),
                errhint("Give it one with hevo.create_history and hevo.track."));
    if (relation != (past->is_history() ? past->history->table : past->tracked))
        refuse(psprintf("partition %s", qualified_name(relation)), "Read the partitioned table, with a condition.");
    return *make<PastTable>(*past);
}

// The history's column as a value of the table's column, whose type may be narrower.
const char *stored_value(const PastTable &table, const PastColumn &column, ColumnType type) {
    const char *cast = psprintf("::%s%s", type_name(getBaseType(type.oid)), collate_clause(type.collation));
    if (column.attribute == InvalidAttrNumber)
        return psprintf("NULL%s", cast);
    const char *name = psprintf("h.%s", quote_identifier(get_attname(table.versions, column.attribute, false)));
    if (table.is_history() || (column.column->type.oid == type.oid && column.column->type.collation == type.collation))
        return name;
    return psprintf("(%s%s)", name, cast);
}

Input &input_for(Plan &plan, const History &history, bool has_periods) {
    for (Input *input : plan.inputs)
        if (input->history->table == history.table)
            return *input;
    return *plan.inputs.push(make<Input>(Input{&history, has_periods}));
}

Span<ColumnType> types_of(const List *types, const List *typmods, const List *collations) {
    const Span<ColumnType> result = make_array<ColumnType>(list_length(types));
    for (int i = 0; i < result.size(); i++)
        result[i] = {list_nth_oid(types, i), list_nth_int(typmods, i), list_nth_oid(collations, i)};
    return result;
}

void check_timeless(Node *node, const char *place) {
    if (any_node(node, is_subquery_over_time))
        refuse(psprintf("a subquery in %s", place), "Move the subquery into FROM.");
}

} // namespace

Span<ColumnId> Translator::add_attributes(const PastTable &table, Vector<Scan::Attribute> &attributes) {
    const Span<ColumnId> columns = make_array<ColumnId>(table.columns.size());
    for (int i = 0; i < columns.size(); i++) {
        const PastColumn &column = table.columns[i];
        const auto number = static_cast<AttrNumber>(i + 1);
        if (column.kind == PastColumn::Kind::Dropped)
            continue;
        ColumnType type;
        get_atttypetypmodcoll(table.relation, number, &type.oid, &type.typmod, &type.collation);
        const bool is_metadata = column.kind == PastColumn::Kind::Metadata || column.kind == PastColumn::Kind::Id;
        columns[i] = columns_.add(type, is_metadata);
        const auto place = column.column != nullptr ? column.column - table.history->columns.begin() : -1;
        attributes.push({columns[i], stored_value(table, column, type), static_cast<int>(place), &table, number});
    }
    return columns;
}

Result Translator::relation(const RangeTblEntry &entry, const Scope &scope) {
    LockRelationOid(entry.relid, AccessShareLock);
    check_granted(entry.relid, scope.reader);
    const char *name = qualified_name(entry.relid);
    if (get_rel_persistence(entry.relid) == RELPERSISTENCE_TEMP)
        refuse(psprintf("%s, which is temporary", name), "Read histories, tracked tables and lasting views of them.");
    if (get_rel_relkind(entry.relid) == RELKIND_VIEW)
        return view(entry.relid);
    const PastTable &table = past_table(entry.relid);
    if (entry.tablesample != nullptr)
        refuse("TABLESAMPLE", "Filter by a hash of the key.");
    const bool is_partitioned = get_rel_relkind(entry.relid) == RELKIND_PARTITIONED_TABLE;
    if (is_partitioned ? !entry.inh : entry.inh && find_inheritance_children(entry.relid, NoLock) != NIL)
        refuse(psprintf("table %s in this way", name), "Read a partitioned table whole, and a parent with ONLY.");
    // A view may show its reader the present, but the past is the history's to grant.
    check_may_read(table.history->table);
    check_no_policy(entry.relid, scope.reader);
    check_no_policy(entry.relid, GetUserId());
    check_no_policy(table.history->table, GetUserId());

    Scan prototype{};
    Vector<Scan::Attribute> attributes = make_vector<Scan::Attribute>();
    const Span<ColumnId> columns = add_attributes(table, attributes);
    for (const Query *period : items<Query>(periods_)) {
        const PastTable &stated = past_table(input_of(*period));
        if (stated.history->table != table.history->table)
            continue;
        const Scope own{period, nullptr, scope.reader};
        const Scope::Entry row{stated.relation == table.relation ? columns : add_attributes(stated, attributes)};
        std::fill(own.entries.begin(), own.entries.end(), row);
        Node *range = resolved(as_node(item<TargetEntry>(period->targetList, 0)->expr), own);
        check_timeless(range, "a period");
        prototype.period = expression_of(range);
        prototype.period_is_of_dates = getBaseType(exprType(range)) == DATERANGEOID;
    }
    prototype.attributes = attributes;
    prototype.source = &input_for(plan_, *table.history, prototype.period.has_value());
    prototype.source->is_tracked |= !table.is_history();
    Operator *rows = scan(prototype);
    plan_.scans.push(&rows->as<Scan>());
    return {rows, columns};
}

Result Translator::view(Oid view) {
    if (std::count(views_.begin(), views_.end(), view) > 0)
        refuse(psprintf("view %s, which reads itself", qualified_name(view)), "Correct the view.");
    Relation relation = table_open(view, NoLock);
    Query *definition = copy_of(get_view_query(relation));
    const Oid reader = RelationHasSecurityInvoker(relation) ? GetUserId() : owner_of(view);
    table_close(relation, NoLock);
    AcquireRewriteLocks(definition, true, false);

    views_.push(view);
    const Result result = query(definition, nullptr, reader);
    views_.shrink(views_.size() - 1);
    return result;
}

Result Translator::common_table(const RangeTblEntry &entry, const Scope &scope) {
    const Scope *owner = &scope;
    for (Index level = 0; level < entry.ctelevelsup; level++)
        owner = owner->parent;
    for (const CommonTableExpr *table : items<CommonTableExpr>(owner->query->cteList))
        if (same_name(table->ctename, entry.ctename))
            return query(castNode(Query, table->ctequery), owner, owner->reader);
    elog(ERROR, "could not find CTE \"%s\"", entry.ctename);
}

Result Translator::source_of(const char *call, Span<ColumnType> types, ColumnSet uses) {
    Vector<ColumnId> present = make_vector<ColumnId>();
    const Span<ColumnId> columns = make_array<ColumnId>(types.size());
    for (int i = 0; i < types.size(); i++)
        if (OidIsValid(types[i].oid))
            columns[i] = present.push(columns_.add(types[i]));
    SqlList names;
    add_names(names, ColumnSet::of(present));
    return {source(psprintf(names.empty() ? "%s x%s" : "%s x (%s)", call, names.sql()), ColumnSet::of(present), uses),
            columns};
}

// Functions and VALUES.
Result Translator::constant_rows(const RangeTblEntry &entry, const Scope &scope) {
    ColumnSet uses;
    const auto text_of = [&](Node *node) {
        check_timeless(node, "VALUES or in the arguments of a function in FROM");
        const Expression expression = expression_of(resolved(node, scope));
        uses |= expression.uses;
        return expression.sql;
    };
    // A call must not be in parentheses.
    const auto call_text = [&](Node *node) {
        const std::string_view text = text_of(node);
        const bool is_call = IsA(node, TableFunc) ||
                             (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcformat == COERCE_EXPLICIT_CALL);
        return is_call ? c_string(text.substr(1, text.size() - 2)) : psprintf("coalesce(%s)", text.data());
    };
    SqlList list;
    for (const List *row : items<List>(entry.values_lists)) {
        SqlList values;
        for (Node *value : items(row))
            values.add("%s", text_of(value));
        list.add("(%s)", values.sql());
    }
    for (const RangeTblFunction *function : items<RangeTblFunction>(entry.functions)) {
        const Span<ColumnType> types =
            types_of(function->funccoltypes, function->funccoltypmods, function->funccolcollations);
        SqlList declared;
        for (int i = 0; i < types.size(); i++)
            declared.add("%s %s%s", quote_identifier(strVal(item(function->funccolnames, i))),
                         type_name(types[i].oid, types[i].typmod), collate_clause(types[i].collation));
        list.add(declared.empty() ? "%s%s" : "%s AS (%s)", call_text(function->funcexpr), declared.sql());
    }
    const char *call = entry.rtekind == RTE_VALUES ? psprintf("(VALUES %s)", list.sql())
                       : entry.rtekind == RTE_FUNCTION
                           ? psprintf("ROWS FROM (%s)%s", list.sql(), entry.funcordinality ? " WITH ORDINALITY" : "")
                           : call_text(as_node(entry.tablefunc));

    const List *variables = compat::columns_of(const_cast<RangeTblEntry *>(&entry));
    const Span<ColumnType> types = make_array<ColumnType>(list_length(variables));
    for (int i = 0; i < types.size(); i++)
        if (IsA(item(variables, i), Var)) // a dropped column is a constant
            types[i] = type_of(item(variables, i));
    return source_of(call, types, uses);
}

// Adds a column that is the row as one value. It costs nothing unless it is used.
ColumnId Translator::whole_row(Result &result, const RangeTblEntry &entry) {
    SqlList values;
    SqlList named;
    ColumnSet uses;
    for (int i = 0; i < result.columns.size(); i++) {
        if (result.columns[i] == kNoColumn)
            continue;
        uses.add(result.columns[i]);
        values.add("$%d", result.columns[i]);
        if (i < list_length(entry.eref->colnames))
            named.add("$%d AS %s", result.columns[i], quote_identifier(strVal(item(entry.eref->colnames, i))));
    }
    const Oid type = entry.rtekind == RTE_RELATION ? get_rel_type_id(entry.relid) : RECORDOID;
    const char *row = type != RECORDOID ? psprintf("ROW(%s)::%s", values.sql(), type_name(type))
                                        : psprintf("(SELECT __row FROM (SELECT %s) __row)", named.sql());
    return define(columns_, result.rows, {row, uses}, {type});
}

Result Translator::entry(const RangeTblEntry &entry, const Scope &scope) {
    switch (entry.rtekind) {
    case RTE_RELATION:
        return relation(entry, scope);
    case RTE_SUBQUERY:
        return query(entry.subquery, &scope, scope.reader);
    case RTE_CTE:
        return common_table(entry, scope);
    case RTE_FUNCTION:
    case RTE_TABLEFUNC:
    case RTE_VALUES:
        return constant_rows(entry, scope);
    default:
        refuse(entry.eref->aliasname, "Read histories, tracked tables and views of them.");
    }
}

Operator *Translator::join(const JoinExpr &join, Scope &scope) {
    Operator *left = from_item(join.larg, scope).rows;
    Operator *right = from_item(join.rarg, scope).rows;
    const Span<Node *> conditions = conjuncts_of(resolved(join.quals, scope));
    if (join.jointype == JOIN_INNER)
        return where(joined_subquery(columns_, Join::Type::Inner, left, right, {}), conditions, scope);
    if (join.jointype == JOIN_RIGHT)
        std::swap(left, right);

    Vector<Condition> plain = make_vector<Condition>();
    for (Node *&condition : conditions) {
        if (!any_node(condition, is_subquery_over_time))
            plain.push(condition_of(condition));
        else if (join.jointype == JOIN_FULL)
            check_timeless(condition, "the condition of a full join");
        else
            right = where(right, {&condition, 1}, scope);
    }
    return joined_subquery(columns_, join.jointype == JOIN_FULL ? Join::Type::Full : Join::Type::Left, left, right,
                           plain);
}

Result Translator::from_item(Node *item, Scope &scope) {
    check_stack_depth();
    if (IsA(item, JoinExpr))
        return {join(*castNode(JoinExpr, item), scope)};
    const int index = castNode(RangeTblRef, item)->rtindex;
    const RangeTblEntry &table = *rt_fetch(index, scope.query->rtable);
    Result result = entry(table, scope);
    scope.entries[index - 1] = {result.columns, whole_row(result, table)};
    return result;
}

Result Translator::from_list(const FromExpr &from, Scope &scope) {
    Vector<Operator *> waiting = make_vector<Operator *>();
    Result result{source(nullptr, {}, {})};
    for (Node *item : items(from.fromlist))
        waiting.push((result = from_item(item, scope)).rows);
    const Span<Node *> conditions = conjuncts_of(resolved(from.quals, scope));
    if (waiting.size() > 1)
        result = {waiting[0]};

    // An item that a condition links to those before it goes first, so that no join is a product without need.
    const auto is_linked = [&](const Operator *item) {
        const ColumnSet both = result.rows->columns | item->columns;
        return item->outer.is_within(result.rows->columns) &&
               std::any_of(conditions.begin(), conditions.end(), [&](Node *condition) {
                   const ColumnSet uses = columns_in(condition);
                   return uses.is_within(both) && uses.overlaps(item->columns) && !uses.is_within(item->columns);
               });
    };
    for (int next = 1; next < waiting.size(); next++) {
        if (Operator **linked = std::find_if(&waiting[next], waiting.end(), is_linked); linked != waiting.end())
            std::rotate(&waiting[next], linked, linked + 1);
        result.rows = joined_subquery(columns_, Join::Type::Inner, result.rows, waiting[next], {});
    }
    result.rows = where(result.rows, conditions, scope);
    return result;
}

// INTERSECT and EXCEPT, from how often each row is on either side.
Operator *Translator::counted_set(const SetOperationStmt &operation, Operator *both, ColumnSet outputs,
                                  std::array<ColumnId, 2> sides) {
    Group group{};
    group.groups = outputs;
    group.aggregates = make_array<Aggregate>(2);
    for (const int side : {0, 1}) {
        const Measure total{columns_.add({INT8OID}), Expression::of(sides[side]), F_INT8PL};
        group.aggregates[side] = {columns_.add({INT8OID}),
                                  {psprintf("sum($%d)::bigint", sides[side]), ColumnSet::of(sides[side])},
                                  make_array<Measure>(1, total),
                                  name_of(total.column)};
    }
    const ColumnId left = group.aggregates[0].column;
    const ColumnId right = group.aggregates[1].column;
    const ColumnSet counts = ColumnSet::of(left) | ColumnSet::of(right);
    const bool is_except = operation.op == SETOP_EXCEPT;
    if (!operation.all)
        return filtered(columns_, grouped(both, group),
                        {{psprintf("($%d > 0 AND $%d %s 0)", left, right, is_except ? "=" : ">"), counts}});
    const Expression copies{
        psprintf(is_except ? "generate_series(1, $%d - $%d)" : "generate_series(1, least($%d, $%d))", left, right),
        counts};
    return extended(grouped(both, group), make_array<Definition>(1, Definition{columns_.add({INT8OID}), copies}), true);
}

Result Translator::set_operation(Node *node, const Scope &scope) {
    check_stack_depth();
    if (IsA(node, RangeTblRef))
        return entry(*rt_fetch(castNode(RangeTblRef, node)->rtindex, scope.query->rtable), scope);
    const SetOperationStmt &operation = *castNode(SetOperationStmt, node);
    const Span<ColumnType> types = types_of(operation.colTypes, operation.colTypmods, operation.colCollations);
    const int width = types.size();
    const int flags = operation.op == SETOP_UNION ? 0 : 2; // one for each side, which is 1 in that side's rows
    const Span<Operator *> inputs = make_array<Operator *>(2);
    const Span<Span<ColumnId>> sources = make_array<Span<ColumnId>>(2);
    for (const int side : {0, 1}) {
        const Result arm = set_operation(side == 0 ? operation.larg : operation.rarg, scope);
        inputs[side] = arm.rows;
        sources[side] = make_array<ColumnId>(width + flags);
        for (int i = 0; i < width; i++)
            sources[side][i] = converted(inputs[side], arm.columns[i], types[i]);
        for (int flag = 0; flag < flags; flag++)
            sources[side][width + flag] =
                define(columns_, inputs[side], {flag == side ? "1::bigint" : "0::bigint"}, {INT8OID});
    }
    const Span<ColumnId> outputs = make_array<ColumnId>(width + flags);
    for (int i = 0; i < outputs.size(); i++)
        outputs[i] = i >= width ? columns_.add({INT8OID})
                                : columns_.add(types[i], columns_[sources[0][i]].is_metadata &&
                                                             columns_[sources[1][i]].is_metadata);
    Result result{united(inputs, sources, outputs), outputs.part(0, width)};
    for (int i = 0; i < list_length(operation.groupClauses); i++)
        check_grouping(reference_to(outputs[i]), *item<SortGroupClause>(operation.groupClauses, i));
    if (flags > 0)
        result.rows =
            counted_set(operation, result.rows, ColumnSet::of(result.columns), {outputs[width], outputs[width + 1]});
    else if (!operation.all)
        result.rows = distinct(result.rows, ColumnSet::of(result.columns));
    return result;
}

ColumnId Translator::converted(Operator *&rows, ColumnId column, ColumnType type) {
    if (columns_[column].type.oid == type.oid && columns_[column].type.collation == type.collation)
        return column;
    const char *value = psprintf("($%d::%s%s)", column, type_name(type.oid), collate_clause(type.collation));
    return define(columns_, rows, {value, ColumnSet::of(column), true}, type);
}

namespace {

// Now that the plan is settled, it is known which columns of the inputs it needs.
void check_scans(const Plan &plan) {
    for (const Scan *scan : plan.scans) {
        const ColumnSet needed = scan->period ? scan->needed | scan->period->uses : scan->needed;
        for (const Scan::Attribute &attribute : scan->attributes) {
            if (!needed.has(attribute.column))
                continue;
            if (!scan->period || attribute.table->columns[attribute.number - 1].kind != PastColumn::Kind::Untracked)
                check_has_past(*attribute.table, attribute.number);
            if (!attribute.table->is_history() && attribute.place >= 0)
                scan->source->read_live.add(attribute.place);
        }
    }
}

bool is_metadata_name(const Plan &plan, const char *name) {
    return is_reserved(name) || std::any_of(plan.scans.begin(), plan.scans.end(), [&](const Scan *scan) {
               return std::any_of(scan->attributes.begin(), scan->attributes.end(), [&](const Scan::Attribute &one) {
                   return plan.columns[one.column].is_metadata &&
                          same_name(get_attname(one.table->relation, one.number, false), name);
               });
           });
}

} // namespace

Oid input_of(const Query &period) {
    return rt_fetch(item<RangeTblRef>(period.jointree->fromlist, 0)->rtindex, period.rtable)->relid;
}

Plan &translate(const Query *query, const List *periods) {
    Plan &plan = *make<Plan>();
    with_plan_syntax([&] {
        const Result result = Translator(plan, periods).query(query, nullptr, GetUserId());
        plan.root = result.rows;
        ColumnSet wanted;
        for (int i = 0; i < result.columns.size(); i++) {
            const char *name = item<TargetEntry>(query->targetList, i)->resname;
            if (plan.columns[result.columns[i]].is_metadata && is_metadata_name(plan, name))
                continue;
            wanted.add(plan.outputs.push({name, result.columns[i], i}).column);
        }
        if (plan.root->is_correlated())
            refuse("a subquery that reads an ungrouped column", "Add the column to GROUP BY.");
        settle(*plan.root, wanted);
        check_scans(plan);
    });
    return plan;
}

} // namespace hevo::derive
