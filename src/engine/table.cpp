#include "engine/table.h"

#include "catalog/soundness.h"
#include "engine/rows.h"
#include "pg/settings.h"

extern "C" {
#include "storage/smgr.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// Having seen it with pages before spares a system call.
bool is_empty(Relation table) {
    const BlockNumber seen = RelationGetSmgr(table)->smgr_cached_nblocks[MAIN_FORKNUM];
    return (seen == 0 || seen == InvalidBlockNumber) && RelationGetNumberOfBlocks(table) == 0;
}

} // namespace

Cursor::Cursor(const History &history, Relation table, const ReadView &view)
    : history_(history), table_(table), view_(view) {
    const int width = history.identity.size();
    if (width == 0 || is_empty(table))
        return;
    index_ = index_open(compat::primary_key_index(table), AccessShareLock);
    keys_ = make_array<ScanKeyData>(width + 1);
    for (int i = 0; i < width; i++)
        ScanKeyEntryInitializeWithInfo(&keys_[i], 0, static_cast<AttrNumber>(i + 1), BTEqualStrategyNumber, InvalidOid,
                                       index_->rd_indcollation[i], &history.identity[i].operations->eq_opr_finfo, 0);
    const auto time = static_cast<AttrNumber>(width + 1);
    ScanKeyInit(&before_, time, BTLessStrategyNumber, F_TIMESTAMP_LT, 0);
    ScanKeyInit(&from_, time, BTGreaterEqualStrategyNumber, F_TIMESTAMP_GE, 0);
    found_ = table_slot_create(table, nullptr);
    copy_ = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsHeapTuple);

    leaves_ = make<LeafReader>(table, index_, view.snapshot());
    leaf_key_ = leaves_->make_key();
    heap_ = table_index_fetch_begin(table);
}

void Cursor::seek_before(const Cell *key, Time time) {
    aim(key, time, before_, BackwardScanDirection);
    read_leaf();
}

void Cursor::seek_from(const Cell *key, Time time) {
    aim(key, time, from_, ForwardScanDirection);
    read_leaf();
}

void Cursor::aim(const Cell *key, Time time, const ScanKeyData &bound, ScanDirection direction) {
    if (index_ == nullptr)
        return;
    for (int i = 0; i < history_.identity.size(); i++)
        keys_[i].sk_argument = key[history_.identity[i].column].value;
    keys_.back() = bound;
    keys_.back().sk_argument = TimestampGetDatum(time);
    direction_ = direction;
    run_ = {};
    tried_ = given_ = 0;
    exhausted_ = is_scanning_ = false;
}

void Cursor::read_leaf() {
    if (exhausted_ || !settings::enable_leaf_reader)
        return;
    for (int i = 0; i < keys_.size(); i++)
        leaf_key_->scankeys[i].sk_argument = keys_[i].sk_argument;
    leaf_key_->keysz = keys_.size();
    if (!leaves_->seek_near(leaf_key_))
        return;
    leaf_key_->keysz = history_.identity.size();
    run_ = leaves_->run_of(leaf_key_, direction_);
    leaves_->release();
}

bool Cursor::fetch_from_run() {
    while (tried_ < run_.count)
        if (fetch_indexed_row(index_, heap_, run_.rows[tried_++], view_.snapshot(), found_)) {
            given_++;
            return true;
        }
    return false;
}

void Cursor::start_scan() {
    if (scan_ == nullptr)
        scan_ = compat::begin_index_scan(table_, index_, view_.snapshot(), keys_.size());
    index_rescan(scan_, keys_.begin(), keys_.size(), nullptr, 0);
    is_scanning_ = true;
}

bool Cursor::fetch_from_scan() {
    if (!is_scanning_)
        start_scan();
    for (; given_ > 0; given_--)
        if (!index_getnext_slot(scan_, direction_, found_))
            return false;
    return index_getnext_slot(scan_, direction_, found_);
}

TupleTableSlot *Cursor::next() {
    CHECK_FOR_INTERRUPTS();
    // A scan that has ended would start again.
    exhausted_ =
        exhausted_ || !in_context(context_, [&] { return fetch_from_run() || (!run_.is_whole && fetch_from_scan()); });
    if (exhausted_)
        return nullptr;
    view_.check_visible(table_, found_);
    ExecStoreHeapTuple(ExecCopySlotHeapTuple(found_), copy_, false);
    slot_getallattrs(copy_);
    return copy_;
}

// Not by the leaf reader, which would lose its place.
void Cursor::prefetch_before(const Cell *key, Time time) {
    aim(key, time, before_, BackwardScanDirection);
    if (std::exchange(exhausted_, true))
        return;
    in_context(context_, [&] {
        start_scan();
        if (ItemPointer row = index_getnext_tid(scan_, direction_))
            PrefetchBuffer(table_, MAIN_FORKNUM, ItemPointerGetBlockNumber(row));
    });
}

void Cursor::close() {
    if (index_ == nullptr)
        return;
    ExecDropSingleTupleTableSlot(copy_);
    ExecDropSingleTupleTableSlot(found_);
    if (scan_ != nullptr)
        index_endscan(scan_);
    table_index_fetch_end(heap_);
    index_close(index_, NoLock);
}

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

void Table::route(const Cell *key) {
    if (!is_partitioned())
        return;
    TupleTableSlot *row = blank_row();
    write_identity(history_, key, *row);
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

TupleTableSlot *Table::fetch(RowHandle handle) {
    if (leaf_->fetched == nullptr)
        leaf_->fetched = in_context(executor_->es_query_cxt,
                                    [&] { return table_slot_create(leaf_->relation(), &executor_->es_tupleTable); });
    ItemPointerData tid = tid_of(handle);
    if (!table_tuple_fetch_row_version(leaf_->relation(), &tid, SnapshotAny, leaf_->fetched))
        elog(ERROR, "could not fetch a row of \"%s\" again", RelationGetRelationName(leaf_->relation()));
    slot_getallattrs(leaf_->fetched);
    return leaf_->fetched;
}

TupleTableSlot *Table::stored_row(RowHandle handle) {
    if (from_leaf(fetch(handle)) != row_) {
        ExecClearTuple(row_);
        std::copy_n(leaf_->fetched->tts_values, leaf_->fetched->tts_nvalid, row_->tts_values);
        std::copy_n(leaf_->fetched->tts_isnull, leaf_->fetched->tts_nvalid, row_->tts_isnull);
        ExecStoreVirtualTuple(row_);
    }
    return row_;
}

TupleTableSlot *Table::from_leaf(TupleTableSlot *row, TupleTableSlot *spare) {
    if (!is_partitioned())
        return row;
    const TupleConversionMap *map =
        in_context(executor_->es_query_cxt, [&] { return ExecGetChildToRootMap(leaf_->info); });
    return map != nullptr ? execute_attr_map_slot(map->attrMap, row, spare) : row;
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

RowHandle Table::handle_of(const ItemPointerData &tid) {
    return static_cast<RowHandle>(ItemPointerGetBlockNumber(&tid)) << kOffsetBits | ItemPointerGetOffsetNumber(&tid);
}

ItemPointerData Table::tid_of(RowHandle handle) {
    ItemPointerData tid;
    ItemPointerSet(&tid, static_cast<BlockNumber>(handle >> kOffsetBits), static_cast<OffsetNumber>(handle));
    return tid;
}

} // namespace hevo
