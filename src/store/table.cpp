#include "store/table.h"

#include "catalog/soundness.h"

namespace hevo {
namespace {

constexpr int kOffsetBits = 16;

} // namespace

Table::Table(const History &history, Oid table, const ReadView &view)
    : history_(history), view_(view), executor_(CreateExecutorState()), leaves_(make_vector<Leaf *>()) {
    executor_->es_snapshot = view.snapshot();
    in_context(executor_->es_query_cxt, [&] {
        Relation relation = table_open(table, NoLock);
        auto *entry = makeNode(RangeTblEntry);
        entry->rtekind = RTE_RELATION;
        entry->relid = table;
        entry->relkind = relation->rd_rel->relkind;
        entry->rellockmode = RowExclusiveLock;
        updated_columns_ = compat::init_range_table(executor_, entry);
        root_ = makeNode(ResultRelInfo);
        InitResultRelInfo(root_, relation, 1, nullptr, 0);
        executor_->es_opened_result_relations = lappend(NIL, root_);
        row_ = ExecInitExtraTupleSlot(executor_, RelationGetDescr(relation), &TTSOpsVirtual);

        if (entry->relkind != RELKIND_PARTITIONED_TABLE) {
            leaf_ = open_leaf(root_);
            return;
        }
        statement_ = makeNode(ModifyTableState);
        statement_->ps.state = executor_;
        statement_->operation = CMD_INSERT;
        statement_->mt_nrels = 1;
        statement_->resultRelInfo = statement_->rootResultRelInfo = root_;
        routing_ = ExecSetupPartitionTupleRouting(executor_, relation);
    });
}

Leaf *Table::open_leaf(ResultRelInfo *info) {
    check_plain_storage(info->ri_RelationDesc);
    Leaf *leaf = make<Leaf>(Leaf{info, nullptr, nullptr, nullptr, make_vector<TupleTableSlot *>()});
    // The executor keeps this field for COPY, which finds its state of a partition the same way.
    info->ri_CopyMultiInsertBuffer = reinterpret_cast<CopyMultiInsertBuffer *>(leaf);
    return leaves_.push(leaf);
}

void Table::route(TupleTableSlot *row) {
    in_context(executor_->es_query_cxt, [&] {
        ResultRelInfo *info = ExecFindPartition(statement_, root_, routing_, row, executor_);
        leaf_ = info->ri_CopyMultiInsertBuffer != nullptr ? reinterpret_cast<Leaf *>(info->ri_CopyMultiInsertBuffer)
                                                          : open_leaf(info);
    });
    ResetPerTupleExprContext(executor_);
}

Cursor &Table::cursor() {
    if (leaf_->cursor == nullptr)
        leaf_->cursor =
            in_context(executor_->es_query_cxt, [&] { return make<Cursor>(history_, leaf_->relation(), view_); });
    return *leaf_->cursor;
}

TupleTableSlot *Table::blank_row() {
    return ExecStoreAllNullTuple(row_);
}

TupleTableSlot *Table::stored_row(RowHandle handle) {
    if (leaf_->fetched == nullptr)
        leaf_->fetched = in_context(executor_->es_query_cxt,
                                    [&] { return table_slot_create(leaf_->relation(), &executor_->es_tupleTable); });
    ItemPointerData tid = tid_of(handle);
    if (!table_tuple_fetch_row_version(leaf_->relation(), &tid, SnapshotAny, leaf_->fetched))
        elog(ERROR, "could not fetch a row of \"%s\" again", RelationGetRelationName(leaf_->relation()));
    slot_getallattrs(leaf_->fetched);
    if (from_leaf(leaf_->fetched) != row_) {
        ExecClearTuple(row_);
        std::copy_n(leaf_->fetched->tts_values, leaf_->fetched->tts_nvalid, row_->tts_values);
        std::copy_n(leaf_->fetched->tts_isnull, leaf_->fetched->tts_nvalid, row_->tts_isnull);
        ExecStoreVirtualTuple(row_);
    }
    return row_;
}

TupleTableSlot *Table::from_leaf(TupleTableSlot *row) {
    if (!is_partitioned())
        return row;
    const TupleConversionMap *map =
        in_context(executor_->es_query_cxt, [&] { return ExecGetChildToRootMap(leaf_->info); });
    return map != nullptr ? execute_attr_map_slot(map->attrMap, row, row_) : row;
}

TupleTableSlot *Table::to_leaf(TupleTableSlot *row) {
    const TupleConversionMap *map = compat::root_to_leaf_map(leaf_->info, executor_);
    if (map == nullptr)
        return row;
    if (leaf_->written == nullptr)
        leaf_->written = in_context(executor_->es_query_cxt, [&] {
            return ExecInitExtraTupleSlot(executor_, RelationGetDescr(leaf_->relation()), &TTSOpsVirtual);
        });
    return execute_attr_map_slot(map->attrMap, row, leaf_->written);
}

void Table::close() {
    for (Leaf *leaf : leaves_)
        if (leaf->cursor != nullptr)
            leaf->cursor->close();
    ExecResetTupleTable(executor_->es_tupleTable, false);
    if (routing_ != nullptr)
        ExecCleanupTupleRouting(statement_, routing_);
    ExecCloseResultRelations(executor_);
    table_close(root_->ri_RelationDesc, NoLock);
    FreeExecutorState(executor_);
}

RowHandle Table::handle_of(const TupleTableSlot &row) {
    return static_cast<RowHandle>(ItemPointerGetBlockNumber(&row.tts_tid)) << kOffsetBits |
           ItemPointerGetOffsetNumber(&row.tts_tid);
}

ItemPointerData Table::tid_of(RowHandle handle) {
    ItemPointerData tid;
    ItemPointerSet(&tid, static_cast<BlockNumber>(handle >> kOffsetBits), static_cast<OffsetNumber>(handle));
    return tid;
}

} // namespace hevo
