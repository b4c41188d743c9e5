#include "derive/guards.h"

#include "derive/translator.h"
#include "read/conditions.h"

namespace hevo::derive {
namespace {

// A guard is nullptr if it always holds.
Node *narrowed(Node *guard, Node *condition) {
    return any_node(condition, is_subquery_over_time) ? guard : make_and_qual(guard, condition);
}

bool needs_guard(Node *node, Index depth) {
    // CASE cannot give a set, or tell the columns of a record.
    if (!(IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, CoerceViaIO)) || !can_itself_fail(node) ||
        expression_returns_set(node) || exprType(node) == RECORDOID)
        return false;
    const auto is_of_outer_row = [&](Node *part) {
        return referenced_column(part) != kNoColumn || (IsA(part, Var) && castNode(Var, part)->varlevelsup >= depth);
    };
    // These have a meaning only directly under the node that gives them their value.
    const auto is_placeholder = [](Node *part) {
        return IsA(part, CaseTestExpr) || (IsA(part, Param) && referenced_column(part) == kNoColumn);
    };
    return any_node(node, is_of_outer_row) && !any_node(node, is_placeholder);
}

// The parts of a guarded expression are guarded too, so that a GROUP BY item reads the same wherever it occurs.
Node *with_guarded_parts(Node *whole, Node *guard, Index depth) {
    return rewritten(whole, [&](Node *part, Index further) -> Node * {
        if (part == whole || !needs_guard(part, depth + further))
            return nullptr;
        return choice_of(guard, with_guarded_parts(part, guard, depth + further), null_like(part));
    });
}

Node *guarded(Node *expression, Node *guard);

Node *guarded_case(const CaseExpr &original, Node *guard) {
    CaseExpr *choice = copy_of(&original);
    choice->arg = as_expr(guarded(as_node(original.arg), guard));
    for (CaseWhen *branch : items<CaseWhen>(choice->args)) {
        Node *condition = rewritten(as_node(branch->expr), [&](Node *node, Index /*depth*/) -> Node * {
            if (IsA(node, CaseExpr) || IsA(node, ArrayCoerceExpr))
                return node; // any placeholder there is its own
            return IsA(node, CaseTestExpr) ? as_node(original.arg) : nullptr;
        });
        branch->expr = as_expr(guarded(as_node(branch->expr), guard));
        branch->result = as_expr(guarded(as_node(branch->result), narrowed(guard, condition)));
        guard = narrowed(guard, truth_test(condition, IS_NOT_TRUE));
    }
    choice->defresult = as_expr(guarded(as_node(choice->defresult), guard));
    return as_node(choice);
}

// For arguments of which each is reached only if `goes_on` holds for those before it.
template <typename GoesOn> List *guarded_in_turn(const List *arguments, Node *guard, GoesOn goes_on) {
    List *result = NIL;
    for (Node *argument : items(arguments)) {
        result = lappend(result, guarded(argument, guard));
        guard = narrowed(guard, goes_on(argument));
    }
    return result;
}

Node *guarded(Node *expression, Node *guard) {
    return rewritten(expression, [&](Node *node, Index /*depth*/) -> Node * {
        if (!any_node(node, is_subquery_over_time))
            return node;
        if (is_subquery_over_time(node))
            return guard != nullptr ? with_guarded_parts(node, guard, 0) : node;
        if (IsA(node, CaseExpr))
            return guarded_case(*castNode(CaseExpr, node), guard);
        if (IsA(node, BoolExpr)) {
            auto *copy = make<BoolExpr>(*castNode(BoolExpr, node));
            copy->args = guarded_in_turn(copy->args, guard, [&](Node *argument) {
                return truth_test(argument, is_orclause(node) ? IS_NOT_TRUE : IS_NOT_FALSE);
            });
            return as_node(copy);
        }
        if (IsA(node, CoalesceExpr)) {
            auto *copy = make<CoalesceExpr>(*castNode(CoalesceExpr, node));
            copy->args = guarded_in_turn(copy->args, guard, is_null);
            return as_node(copy);
        }
        return nullptr;
    });
}

} // namespace

Node *with_guarded_subqueries(Node *expression) {
    return guarded(expression, nullptr);
}

} // namespace hevo::derive
