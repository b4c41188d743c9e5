// Every difference between PostgreSQL 15, 16, 17 and 18. Included by server.h.
#pragma once

#if PG_VERSION_NUM < 150000
#error "hevo_history needs PostgreSQL 15 or later"
#elif PG_VERSION_NUM >= 190000
#error "hevo_history is tested with PostgreSQL 15 to 18. It uses server internals that a newer version may have changed"
#endif

#if PG_VERSION_NUM >= 180000
extern "C" {
#include "commands/explain_format.h"
#include "commands/explain_state.h"
}
#endif

#if PG_VERSION_NUM >= 160000
extern "C" {
#include "catalog/pg_foreign_server.h"
#include "nodes/miscnodes.h"
}
#else
// As from 16 on, since we hide every other symbol.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#endif

namespace hevo::compat {

inline bool may_use_schema(Oid schema) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#else
    return pg_namespace_aclcheck(schema, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#endif
}

inline bool may_use_server(Oid server) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ForeignServerRelationId, server, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#else
    return pg_foreign_server_aclcheck(server, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
#endif
}

inline bool owns_table(Oid table) {
#if PG_VERSION_NUM >= 160000
    return object_ownercheck(RelationRelationId, table, GetUserId());
#else
    return pg_class_ownercheck(table, GetUserId());
#endif
}

// One of the server's own settings.
inline config_generic *find_setting(const char *name) {
#if PG_VERSION_NUM >= 160000
    return find_option(name, false, false, ERROR);
#else
    return *std::find_if(get_guc_variables(), get_guc_variables() + GetNumConfigOptions(),
                         [&](const config_generic *setting) { return strcmp(setting->name, name) == 0; });
#endif
}

// Makes `entry` the whole range table. Returns the place where the executor looks for the updated columns.
inline Bitmapset **init_range_table(EState *estate, RangeTblEntry *entry) {
#if PG_VERSION_NUM >= 160000
    List *permissions = NIL;
    RTEPermissionInfo *permission = addRTEPermissionInfo(&permissions, entry);
#if PG_VERSION_NUM >= 180000
    ExecInitRangeTable(estate, lappend(NIL, entry), permissions, bms_make_singleton(1));
#else
    ExecInitRangeTable(estate, lappend(NIL, entry), permissions);
#endif
    return &permission->updatedCols;
#else
    ExecInitRangeTable(estate, lappend(NIL, entry));
    return &entry->updatedCols;
#endif
}

inline TupleConversionMap *root_to_leaf_map(ResultRelInfo *leaf, [[maybe_unused]] EState *estate) {
#if PG_VERSION_NUM >= 160000
    return leaf->ri_RootResultRelInfo != nullptr ? ExecGetRootToChildMap(leaf, estate) : nullptr;
#else
    return leaf->ri_RootToPartitionMap;
#endif
}

inline List *index_new_row(ResultRelInfo *table, TupleTableSlot *row, EState *estate) {
    if (table->ri_NumIndices == 0)
        return NIL;
#if PG_VERSION_NUM >= 160000
    return ExecInsertIndexTuples(table, row, estate, false, false, nullptr, NIL, false);
#else
    return ExecInsertIndexTuples(table, row, estate, false, false, nullptr, NIL);
#endif
}

// Updates the row and the indexes that need it. `recheck` gets the deferred constraints to check again.
inline TM_Result update_row(ResultRelInfo *table, ItemPointer tid, TupleTableSlot *row, EState *estate,
                            List **recheck) {
    TM_FailureData failure;
    LockTupleMode mode;
#if PG_VERSION_NUM >= 160000
    TU_UpdateIndexes indexes;
#else
    bool indexes;
#endif
    const TM_Result result = table_tuple_update(table->ri_RelationDesc, tid, row, estate->es_output_cid,
                                                estate->es_snapshot, InvalidSnapshot, true, &failure, &mode, &indexes);
    *recheck = NIL;
#if PG_VERSION_NUM >= 160000
    if (result == TM_Ok && indexes != TU_None && table->ri_NumIndices > 0)
        *recheck = ExecInsertIndexTuples(table, row, estate, true, false, nullptr, NIL, indexes == TU_Summarizing);
#else
    if (result == TM_Ok && indexes && table->ri_NumIndices > 0)
        *recheck = ExecInsertIndexTuples(table, row, estate, true, false, nullptr, NIL);
#endif
    return result;
}

// The caller has locked the row, so these two never need EvalPlanQual.
inline bool before_update_triggers(EState *estate, ResultRelInfo *table, ItemPointer tid, TupleTableSlot *row) {
    EPQState unused{};
#if PG_VERSION_NUM >= 180000
    return ExecBRUpdateTriggers(estate, &unused, table, tid, nullptr, row, nullptr, nullptr, false);
#elif PG_VERSION_NUM >= 160000
    return ExecBRUpdateTriggers(estate, &unused, table, tid, nullptr, row, nullptr, nullptr);
#else
    return ExecBRUpdateTriggers(estate, &unused, table, tid, nullptr, row, nullptr);
#endif
}

inline bool before_delete_triggers(EState *estate, ResultRelInfo *table, ItemPointer tid) {
    EPQState unused{};
#if PG_VERSION_NUM >= 180000
    return ExecBRDeleteTriggers(estate, &unused, table, tid, nullptr, nullptr, nullptr, nullptr, false);
#elif PG_VERSION_NUM >= 160000
    return ExecBRDeleteTriggers(estate, &unused, table, tid, nullptr, nullptr, nullptr, nullptr);
#else
    return ExecBRDeleteTriggers(estate, &unused, table, tid, nullptr, nullptr);
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
    return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
    return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// Locks the leaf where the key belongs, and returns the way to it. `leaf` is InvalidBuffer if the index is empty.
inline BTStack search_btree([[maybe_unused]] Relation table, Relation index, BTScanInsert key, Buffer *leaf,
                            [[maybe_unused]] Snapshot snapshot) {
#if PG_VERSION_NUM >= 170000
    return _bt_search(index, table, key, leaf, BT_READ);
#elif PG_VERSION_NUM >= 160000
    return _bt_search(index, table, key, leaf, BT_READ, snapshot);
#else
    return _bt_search(index, key, leaf, BT_READ, snapshot);
#endif
}

// For old_snapshot_threshold.
inline void check_snapshot_age([[maybe_unused]] Snapshot snapshot, [[maybe_unused]] Relation relation,
                               [[maybe_unused]] Page page) {
#if PG_VERSION_NUM < 170000
    TestForOldSnapshot(snapshot, relation, page);
#endif
}

inline bool may_execute(Oid function) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
    return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

inline bool walk_expression(Node *node, bool (*walker)(Node *, void *), void *context) {
#if PG_VERSION_NUM >= 160000
    return expression_tree_walker(node, walker, context);
#else
    return expression_tree_walker(node, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker)), context);
#endif
}

inline bool walk_query(Query *query, bool (*walker)(Node *, void *), void *context, int flags) {
#if PG_VERSION_NUM >= 160000
    return query_tree_walker(query, walker, context, flags);
#else
    return query_tree_walker(query, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker)), context, flags);
#endif
}

using Mutator = Node *(*)(Node *, void *);

inline Node *mutate_expression(Node *node, Mutator mutator, void *context) {
#if PG_VERSION_NUM >= 160000
    return expression_tree_mutator(node, mutator, context);
#else
    return expression_tree_mutator(node, reinterpret_cast<Node *(*)()>(reinterpret_cast<void (*)()>(mutator)), context);
#endif
}

inline Query *mutate_query(Query *query, Mutator mutator, void *context) {
#if PG_VERSION_NUM >= 160000
    return query_tree_mutator(query, mutator, context, 0);
#else
    return query_tree_mutator(query, reinterpret_cast<Node *(*)()>(reinterpret_cast<void (*)()>(mutator)), context, 0);
#endif
}

// From 18 on, what follows GROUP BY refers to the grouped values by Vars of their own. This writes the values out.
inline Node *with_grouped_values([[maybe_unused]] const Query *query, Node *expression) {
#if PG_VERSION_NUM >= 180000
    if (query->hasGroupRTE)
        return flatten_group_exprs(nullptr, const_cast<Query *>(query), expression);
#endif
    return expression;
}

// From 16 on, JSON_ARRAYAGG and JSON_OBJECTAGG wrap a call of an ordinary aggregate. nullptr for any other node.
inline Node *as_plain_aggregate([[maybe_unused]] Node *node) {
#if PG_VERSION_NUM >= 160000
    auto *call =
        IsA(node, JsonConstructorExpr) ? reinterpret_cast<Node *>(castNode(JsonConstructorExpr, node)->func) : nullptr;
    if (call != nullptr && exprType(node) == BYTEAOID)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a derived history cannot use a JSON aggregate with RETURNING bytea"),
                errhint("Return text, and apply convert_to."));
    if (call != nullptr)
        return coerce_to_target_type(nullptr, call, exprType(call), exprType(node), exprTypmod(node), COERCION_EXPLICIT,
                                     COERCE_EXPLICIT_CAST, -1);
#endif
    return nullptr;
}

// A Var for each column, and a constant for a dropped one.
inline List *columns_of(RangeTblEntry *entry) {
    List *columns = NIL;
#if PG_VERSION_NUM >= 180000
    expandRTE(entry, 1, 0, VAR_RETURNING_DEFAULT, -1, true, nullptr, &columns);
#else
    expandRTE(entry, 1, 0, -1, true, nullptr, &columns);
#endif
    return columns;
}

inline void run_to_end(QueryDesc *query) {
#if PG_VERSION_NUM >= 180000
    ExecutorRun(query, ForwardScanDirection, 0);
#else
    ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

// Whether the operator is one of a B-tree's comparisons, or the negator of its equality.
inline bool is_btree_comparison(Oid operation) {
#if PG_VERSION_NUM >= 180000
    return get_op_index_interpretation(operation) != NIL;
#else
    return get_op_btree_interpretation(operation) != NIL;
#endif
}

// The grants that a query needs on one of its tables.
#if PG_VERSION_NUM >= 160000
using Rights = RTEPermissionInfo;
inline Rights &rights_of(const Query &query, RangeTblEntry *table) {
    return *getRTEPermissionInfo(query.rteperminfos, table);
}
inline Rights &rights_of(const PlannedStmt &plan, RangeTblEntry *table) {
    return *getRTEPermissionInfo(plan.permInfos, table);
}
#else
using Rights = RangeTblEntry;
template <typename Statement> Rights &rights_of(const Statement & /*statement*/, RangeTblEntry *table) {
    return *table;
}
#endif

// Appends a table to the query's range table. `role` is InvalidOid for the present one.
inline void add_table(Query &query, RangeTblEntry *table, AclMode needed, Oid role, Bitmapset *columns) {
    query.rtable = lappend(query.rtable, table);
#if PG_VERSION_NUM >= 160000
    table->perminfoindex = 0;
    addRTEPermissionInfo(&query.rteperminfos, table);
#endif
    Rights &rights = rights_of(query, table);
    rights.requiredPerms = needed;
    rights.checkAsUser = role;
    rights.selectedCols = columns;
}

inline Datum make_range(Oid type, RangeBound *lower, RangeBound *upper, bool is_empty) {
    TypeCacheEntry *range = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
#if PG_VERSION_NUM >= 160000
    return PointerGetDatum(::make_range(range, lower, upper, is_empty, nullptr));
#else
    return PointerGetDatum(::make_range(range, lower, upper, is_empty));
#endif
}

// Makes a varlena attribute keep its full header, and start where any type could.
inline void keep_aligned(TupleDesc layout, int position) {
    TupleDescAttr(layout, position)->attalign = TYPALIGN_DOUBLE;
    TupleDescAttr(layout, position)->attstorage = TYPSTORAGE_PLAIN;
#if PG_VERSION_NUM >= 180000
    populate_compact_attribute(layout, position);
#endif
}

// A deferrable primary key counts as none.
inline Oid primary_key_index(Relation table) {
#if PG_VERSION_NUM >= 180000
    return RelationGetPrimaryKeyIndex(table, false);
#else
    const Oid index = RelationGetPrimaryKeyIndex(table);
#if PG_VERSION_NUM >= 170000
    if (table->rd_ispkdeferrable)
        return InvalidOid;
#endif
    return index;
#endif
}

// Whether this transaction made the table's storage.
inline bool has_own_storage(Relation table) {
#if PG_VERSION_NUM >= 160000
    return table->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
#else
    return table->rd_firstRelfilenodeSubid != InvalidSubTransactionId;
#endif
}

inline bool has_virtual_columns([[maybe_unused]] TupleDesc layout) {
#if PG_VERSION_NUM >= 180000
    return layout->constr != nullptr && layout->constr->has_generated_virtual;
#else
    return false;
#endif
}

// Returns 0, or a negative code where timestamp input would raise an error.
inline int decode_date_time(char **fields, int *kinds, int count, pg_tm *parts) {
    int kind;
    fsec_t fraction;
    int zone;
#if PG_VERSION_NUM >= 160000
    DateTimeErrorExtra extra;
    return DecodeDateTime(fields, kinds, count, &kind, parts, &fraction, &zone, &extra);
#else
    return DecodeDateTime(fields, kinds, count, &kind, parts, &fraction, &zone);
#endif
}

} // namespace hevo::compat
