// From PostgreSQL's expression trees to a plan's text. In the trees here a Param stands for a column of the plan.
#pragma once

#include "derive/plan.h"
#include "pg/nodes.h"

namespace hevo::derive {

// Raises an error with SQLSTATE 0A000. `what` completes "a derived history cannot use".
[[noreturn]] void refuse(const char *what, const char *hint);

// Refuses a node whose value could differ from one refresh to the next. It does not look inside the node.
void check_repeatable(Node *node);
// Whether the node may raise an error once its arguments are known.
bool can_itself_fail(Node *node);

Node *reference(ColumnId column, ColumnType type);
ColumnId referenced_column(const Node *node); // kNoColumn unless that is all it is
ColumnType type_of(const Node *node);
ColumnSet columns_in(Node *node);

Expression expression_of(Node *node);
Condition condition_of(Node *node);
Span<Node *> conjuncts_of(Node *condition); // none for nullptr or true

// An item of an ORDER BY list.
const char *ordering(ColumnId column, const SortGroupClause &clause);
// Refuses a grouping by another equality than the type's own, or by a type that cannot be sorted.
void check_grouping(const Node *value, const SortGroupClause &clause);

// `is_real` is as in Group.
Aggregate aggregate_of(Columns &columns, const Aggref &call, ColumnId is_real);
Expression call_of(const WindowFunc &call);
const char *frame_of(const WindowClause &window);

// Rebuilds a tree from the top down. `replace` gets each node, and how many subqueries lie around it. It returns the
// node's replacement, or nullptr to go on inside it.
template <typename Replace> Node *rewritten(Node *tree, Replace replace) {
    struct Rewriter {
        Replace &replace;
        Index depth;

        static Node *visit(Node *node, void *context) {
            auto &self = *static_cast<Rewriter *>(context);
            if (node == nullptr)
                return nullptr;
            if (Node *replacement = self.replace(node, self.depth))
                return replacement;
            if (!IsA(node, Query))
                return compat::mutate_expression(node, visit, context);
            Rewriter inner{self.replace, self.depth + 1};
            return as_node(compat::mutate_query(castNode(Query, node), visit, &inner));
        }
    } rewriter{replace, 0};
    return Rewriter::visit(tree, &rewriter);
}

// Whether `test` holds for a node of the tree, subqueries included.
template <typename Test> bool any_node(Node *tree, Test test) {
    struct Walker {
        static bool visit(Node *node, void *context) {
            if (node == nullptr)
                return false;
            return (*static_cast<Test *>(context))(node) ||
                   (IsA(node, Query) ? compat::walk_query(castNode(Query, node), visit, context, 0)
                                     : compat::walk_expression(node, visit, context));
        }
    };
    return Walker::visit(tree, &test);
}

} // namespace hevo::derive
