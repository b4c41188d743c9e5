// PostgreSQL's lists and expression trees, without a cast at each step.
#pragma once

#include "pg/memory.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace hevo {

template <typename T> Node *as_node(T *node) {
    return reinterpret_cast<Node *>(node);
}

template <typename T> Expr *as_expr(T *node) {
    return reinterpret_cast<Expr *>(node);
}

template <typename T> T *copy_of(const T *node) {
    return static_cast<T *>(copyObjectImpl(node));
}

template <typename T = Node> T *item(const List *list, int index) {
    return static_cast<T *>(list_nth(list, index));
}

template <typename T = Node> Span<T *> items(const List *list) {
    const Span<T *> result = make_array<T *>(list_length(list));
    for (int i = 0; i < result.size(); i++)
        result[i] = item<T>(list, i);
    return result;
}

inline List *list_of(std::initializer_list<void *> pointers) {
    List *list = NIL;
    for (void *pointer : pointers)
        list = lappend(list, pointer);
    return list;
}

} // namespace hevo
