// Builds SQL's logical expressions as trees.
#pragma once

#include "pg/nodes.h"

namespace hevo {

inline Node *all_of(std::initializer_list<void *> conditions) {
    return as_node(make_andclause(list_of(conditions)));
}

inline Node *any_of(std::initializer_list<void *> conditions) {
    return as_node(make_orclause(list_of(conditions)));
}

inline Node *negation(Node *condition) {
    return as_node(make_notclause(as_expr(copy_of(condition))));
}

inline Node *is_null(Node *value) {
    NullTest *test = makeNode(NullTest);
    test->arg = as_expr(copy_of(value));
    test->nulltesttype = IS_NULL;
    test->location = -1;
    return as_node(test);
}

// IS NOT TRUE and its like.
inline Node *truth_test(Node *condition, BoolTestType type) {
    BooleanTest *test = makeNode(BooleanTest);
    test->arg = as_expr(condition);
    test->booltesttype = type;
    test->location = -1;
    return as_node(test);
}

// CASE WHEN condition THEN value ELSE otherwise END
inline Node *choice_of(Node *condition, Node *value, Node *otherwise) {
    auto *branch = makeNode(CaseWhen);
    branch->expr = as_expr(condition);
    branch->result = as_expr(value);
    auto *choice = makeNode(CaseExpr);
    choice->casetype = exprType(value);
    choice->casecollid = exprCollation(value);
    choice->args = list_of({branch});
    choice->defresult = as_expr(otherwise);
    branch->location = choice->location = -1;
    return as_node(choice);
}

inline Node *null_like(const Node *value) {
    return as_node(makeNullConst(exprType(value), exprTypmod(value), exprCollation(value)));
}

} // namespace hevo
