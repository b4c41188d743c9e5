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

// As the planner has it: an index that was built over broken HOT chains does not serve older snapshots.
bool is_usable(Relation index) {
    return !index->rd_index->indcheckxmin ||
           TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data), TransactionXmin);
}

// A B-tree that begins with the column, and orders it as a catalog's would. InvalidOid if there is none.
Oid index_on(Relation table, AttrNumber column) {
    const Oid family =
        lookup_type_cache(get_atttype(RelationGetRelid(table), column), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    const List *indexes = RelationGetIndexList(table);
    Oid found = InvalidOid;
    for (int i = 0; i < list_length(indexes) && !OidIsValid(found); i++) {
        Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
        if (index->rd_index->indisvalid && is_usable(index) && index->rd_index->indkey.values[0] == column &&
            index->rd_opfamily[0] == family && RelationGetIndexPredicate(index) == NIL &&
            (!OidIsValid(index->rd_indcollation[0]) || index->rd_indcollation[0] == C_COLLATION_OID))
            found = RelationGetRelid(index);
        index_close(index, NoLock);
    }
    return found;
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

void search_table(Oid table, const ReadView &view, const char *column, std::initializer_list<Comparison> comparisons,
                  RowVisitor visit) {
    Relation root = table_open(table, AccessShareLock);
    TupleTableSlot *mapped = MakeSingleTupleTableSlot(RelationGetDescr(root), &TTSOpsVirtual);
    MemoryContext per_row = new_context("hevo scanned row");
    each_leaf(table, [&](Relation leaf) {
        const AttrNumber attribute = get_attnum(RelationGetRelid(leaf), column);
        std::array<ScanKeyData, 2> keys{};
        int count = 0;
        for (const Comparison &comparison : comparisons)
            ScanKeyInit(&keys[count++], attribute, comparison.strategy, comparison.function, comparison.value);
        TupleConversionMap *to_root = convert_tuples_by_name(RelationGetDescr(leaf), RelationGetDescr(root));
        const Oid index = index_on(leaf, attribute);
        SysScanDesc scan = systable_beginscan(leaf, index, OidIsValid(index), view.snapshot(), count, keys.data());
        while (systable_getnext(scan) != nullptr) {
            CHECK_FOR_INTERRUPTS();
            slot_getallattrs(scan->slot);
            in_context(per_row, [&] {
                visit(to_root != nullptr ? execute_attr_map_slot(to_root->attrMap, scan->slot, mapped) : scan->slot);
            });
            MemoryContextReset(per_row);
        }
        systable_endscan(scan);
    });
    MemoryContextDelete(per_row);
    ExecDropSingleTupleTableSlot(mapped);
    table_close(root, NoLock);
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
