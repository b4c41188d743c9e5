#include "pg/scan.h"

namespace hevo {
namespace {

// Ends the scan.
template <typename Visit> void each_row(TableScanDesc scan, int width, Visit visit) {
    MemoryContext per_row = new_context("hevo scanned row");
    TupleTableSlot *row = table_slot_create(scan->rs_rd, nullptr);
    while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
        CHECK_FOR_INTERRUPTS();
        prefetch_later_rows(row);
        slot_getsomeattrs(row, std::min(width, row->tts_tupleDescriptor->natts));
        in_context(per_row, [&] { visit(row); });
        MemoryContextReset(per_row);
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
    MemoryContextDelete(per_row);
}

void scan_leaves(Oid table, Snapshot snapshot, int width,
                 Callback<Relation, TupleTableSlot *, TupleTableSlot *> visit) {
    Relation root = table_open(table, AccessShareLock);
    TupleTableSlot *mapped = MakeSingleTupleTableSlot(RelationGetDescr(root), &TTSOpsVirtual);
    each_leaf(table, [&](Relation leaf) {
        TupleConversionMap *to_root = convert_tuples_by_name(RelationGetDescr(leaf), RelationGetDescr(root));
        each_row(table_beginscan(leaf, snapshot, 0, nullptr), width, [&](TupleTableSlot *row) {
            visit(leaf, row, to_root != nullptr ? execute_attr_map_slot(to_root->attrMap, row, mapped) : row);
        });
    });
    ExecDropSingleTupleTableSlot(mapped);
    table_close(root, NoLock);
}

} // namespace

ReadView ReadView::latest() {
    CommandCounterIncrement();
    Snapshot transaction = IsolationUsesXactSnapshot() ? GetTransactionSnapshot() : nullptr;
    return {GetLatestSnapshot(), transaction};
}

void ReadView::check_visible(Relation table, TupleTableSlot *row) const {
    if (transaction_ != nullptr && !is_own_row(row) && !table_tuple_satisfies_snapshot(table, row, transaction_))
        raise_serialization_failure(table);
}

void ReadView::close() const {
    UnregisterSnapshot(transaction_);
    UnregisterSnapshot(snapshot_);
}

bool is_own_row(TupleTableSlot *row) {
    bool is_null;
    return TransactionIdIsCurrentTransactionId(
        DatumGetTransactionId(slot_getsysattr(row, MinTransactionIdAttributeNumber, &is_null)));
}

void raise_serialization_failure(Relation table) {
    ereport(
        ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
        errmsg("could not serialize access due to a concurrent change of table \"%s\"", RelationGetRelationName(table)),
        errhint("Retry the transaction."));
}

void each_leaf(Oid table, Callback<Relation> visit) {
    List *tree = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE
                     ? find_all_inheritors(table, AccessShareLock, nullptr)
                     : lappend_oid(NIL, table);
    for (int i = 0; i < list_length(tree); i++) {
        if (get_rel_relkind(list_nth_oid(tree, i)) == RELKIND_PARTITIONED_TABLE)
            continue;
        Relation leaf = table_open(list_nth_oid(tree, i), NoLock);
        if (leaf->rd_tableam == nullptr)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("\"%s\" is not a plain table", RelationGetRelationName(leaf)));
        visit(leaf);
        table_close(leaf, NoLock);
    }
}

void scan_table(Oid table, const ReadView &view, RowVisitor visit, int width) {
    scan_leaves(table, view.snapshot(), width, [&](Relation leaf, TupleTableSlot *stored, TupleTableSlot *row) {
        view.check_visible(leaf, stored);
        row->tts_tableOid = stored->tts_tableOid;
        row->tts_tid = stored->tts_tid;
        visit(row);
    });
}

void scan_share(Oid table, ParallelTableScanDesc shared, RowVisitor visit, int width) {
    Relation relation = table_open(table, NoLock);
    each_row(table_beginscan_parallel(relation, shared), width, visit);
    table_close(relation, NoLock);
}

uint64 stored_size(Oid table) {
    uint64 bytes = 0;
    each_leaf(table, [&](Relation leaf) { bytes += table_relation_size(leaf, MAIN_FORKNUM); });
    return bytes;
}

void check_table_is_current(Oid table) {
    if (!IsolationUsesXactSnapshot())
        return;
    const ReadView view = ReadView::latest();
    scan_table(
        table, view, [](TupleTableSlot * /*row*/) {}, 0);
    scan_leaves(table, GetTransactionSnapshot(), 0,
                [&](Relation leaf, TupleTableSlot *stored, TupleTableSlot * /*row*/) {
                    if (!table_tuple_satisfies_snapshot(leaf, stored, view.snapshot()))
                        raise_serialization_failure(leaf);
                });
    view.close();
}

} // namespace hevo
