#include "read/column_uses.h"

#include "pg/nodes.h"

extern "C" {
#include "parser/parsetree.h"
}

namespace hevo {
namespace {

enum class Need { PassedOn, Computed };

// A query, and those that its outer references lead to.
struct Level {
    Query *query;
    const Level *outer;

    const Level &up(Index levels) const { return levels == 0 ? *this : outer->up(levels - 1); }
};

class Tracer {
public:
    explicit Tracer(Callback<const ColumnUse &> visit) : visit_(visit) {}

    // What the query evaluates whichever of its outputs are read.
    void trace_clauses(const Level &level);
    // 0 stands for all of them.
    void trace_output(const Level &level, AttrNumber number, Need need);

private:
    struct Walk {
        Tracer *tracer;
        const Level *level;
    };

    static bool walk(Node *node, void *context);
    void trace_expression(const Level &level, Node *expression, Need need);
    void trace_column(const Level &level, Index entry_number, AttrNumber attribute, Need need);
    void trace_set_operation(const Level &level, Node *operation, AttrNumber number, Need need);

    Callback<const ColumnUse &> visit_;
    List *computed_ = NIL; // outputs that are traced already, as nested views would multiply the work
};

List *outputs_of(const Query &query) {
    return query.commandType == CMD_SELECT ? query.targetList : query.returningList;
}

bool is_always_evaluated(const TargetEntry &output) {
    Node *value = as_node(output.expr);
    return output.resjunk || output.ressortgroupref != 0 || expression_returns_set(value) ||
           contain_volatile_functions(value);
}

bool Tracer::walk(Node *node, void *context) {
    if (node == nullptr)
        return false;
    const auto [tracer, level] = *static_cast<const Walk *>(context);
    if (IsA(node, Var)) {
        tracer->trace_expression(*level, node, Need::Computed);
        return false;
    }
    if (IsA(node, Query)) {
        tracer->trace_clauses({castNode(Query, node), level});
        return false;
    }
    if (IsA(node, SubLink) && castNode(SubLink, node)->subLinkType != EXISTS_SUBLINK)
        tracer->trace_output({castNode(Query, castNode(SubLink, node)->subselect), level}, 0, Need::Computed);
    return compat::walk_expression(node, walk, context);
}

void Tracer::trace_clauses(const Level &level) {
    Query clauses = *level.query;
    (clauses.commandType == CMD_SELECT ? clauses.targetList : clauses.returningList) = NIL;
    Walk context{this, &level};
    compat::walk_query(&clauses, walk, &context, QTW_IGNORE_JOINALIASES);
    for (const TargetEntry *output : items<TargetEntry>(outputs_of(*level.query)))
        if (is_always_evaluated(*output))
            trace_output(level, output->resno, Need::Computed);
    if (level.query->setOperations != nullptr)
        trace_set_operation(level, level.query->setOperations, -1, Need::Computed);
}

// With a negative number, only what the operations compare.
void Tracer::trace_set_operation(const Level &level, Node *operation, AttrNumber number, Need need) {
    check_stack_depth();
    if (IsA(operation, RangeTblRef)) {
        if (number >= 0)
            trace_column(level, castNode(RangeTblRef, operation)->rtindex, number, need);
        return;
    }
    const SetOperationStmt *step = castNode(SetOperationStmt, operation);
    if (number < 0 && !(step->op == SETOP_UNION && step->all))
        number = 0;
    trace_set_operation(level, step->larg, number, need);
    trace_set_operation(level, step->rarg, number, need);
}

void Tracer::trace_output(const Level &level, AttrNumber number, Need need) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    const List *outputs = outputs_of(*level.query);
    if (number == 0) {
        for (const TargetEntry *output : items<TargetEntry>(outputs))
            trace_output(level, output->resno, need);
        return;
    }
    TargetEntry *output = get_tle_by_resno(const_cast<List *>(outputs), number);
    if (output == nullptr || list_member_ptr(computed_, output))
        return;
    if (need == Need::Computed)
        computed_ = lappend(computed_, output);
    if (level.query->setOperations != nullptr)
        trace_set_operation(level, level.query->setOperations, number, need);
    else
        trace_expression(level, as_node(output->expr), need);
}

void Tracer::trace_expression(const Level &level, Node *expression, Need need) {
    if (expression != nullptr && IsA(expression, Var)) {
        const Var *column = castNode(Var, expression);
        trace_column(level.up(column->varlevelsup), column->varno, column->varattno,
                     column->varattno == 0 ? Need::Computed : need);
    } else {
        Walk context{this, &level};
        walk(expression, &context);
    }
}

void Tracer::trace_column(const Level &level, Index entry_number, AttrNumber attribute, Need need) {
    const RangeTblEntry *entry = rt_fetch(entry_number, level.query->rtable);
    if (entry->rtekind == RTE_RELATION) {
        visit_({entry, attribute, need == Need::PassedOn});
    } else if (entry->rtekind == RTE_SUBQUERY) {
        trace_output({entry->subquery, &level}, attribute, need);
    } else if (entry->rtekind == RTE_JOIN) {
        trace_expression(
            level, attribute == 0 ? as_node(entry->joinaliasvars) : item(entry->joinaliasvars, attribute - 1), need);
    } else if (entry->rtekind == RTE_CTE) {
        const Level &owner = level.up(entry->ctelevelsup);
        for (const CommonTableExpr *cte : items<CommonTableExpr>(owner.query->cteList))
            if (strcmp(cte->ctename, entry->ctename) == 0)
                trace_output({castNode(Query, cte->ctequery), &owner}, attribute,
                             cte->cterecursive ? Need::Computed : need);
    }
}

} // namespace

void each_column_use(Query *query, Callback<const ColumnUse &> visit) {
    Tracer tracer(visit);
    const Level top{query, nullptr};
    tracer.trace_clauses(top);
    tracer.trace_output(top, 0, Need::PassedOn);
}

} // namespace hevo
