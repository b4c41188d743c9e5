#include "store/stored.h"

#include "pg/scan.h"
#include "pg/settings.h"
#include "store/estimates.h"
#include "store/rows.h"
#include "store/skip_scan.h"

namespace hevo {
namespace {

// A memo of the first millisecond must count as later than this, or only the last of them would be read.
Time instant_before(Window window) {
    return window.first == kDawn ? kDawn : window.first - 1;
}

void with_primary_key(Relation table, Callback<Relation> use) {
    Relation index = index_open(compat::primary_key_index(table), AccessShareLock);
    use(index);
    index_close(index, NoLock);
}

// A table that was never analyzed counts as full of records.
double estimate_records(const History &history) {
    double records = 0;
    each_leaf(history.table, [&](Relation leaf) {
        with_primary_key(leaf, [&](Relation index) {
            if (const std::optional<double> versions = versions_per_record(index))
                records += leaf->rd_rel->reltuples / *versions;
            else
                records += static_cast<double>(RelationGetNumberOfBlocks(leaf)) * MaxHeapTuplesPerPage;
        });
    });
    return records;
}

// `table` is the history or its memo table.
bool skipping_pays(const History &history, Oid table, Window window) {
    if (!settings::enable_skip_scan || history.identity.empty())
        return false;
    // In units of a row that is read in the order of the table.
    constexpr double kCostOfRecord = 25;
    constexpr double kCostOfRow = 4;
    double saved = -kCostOfRecord * estimate_records(history);
    each_leaf(table, [&](Relation leaf) {
        with_primary_key(leaf, [&](Relation index) {
            const AttrNumber time = index->rd_index->indkey.values[history.identity.size()];
            const double share = share_between(RelationGetRelid(leaf), time, instant_before(window), window.last);
            saved += std::max(leaf->rd_rel->reltuples, 0.0F) * (1 - kCostOfRow * share);
        });
    });
    return saved > 0;
}

void skip_through(const History &history, Oid table, Window window, const ReadView &view, RowVisitor visit) {
    Relation root = table_open(table, AccessShareLock);
    elog(DEBUG1, "skipping through table \"%s\"", RelationGetRelationName(root));
    TupleTableSlot *mapped = MakeSingleTupleTableSlot(RelationGetDescr(root), &TTSOpsVirtual);
    MemoryContext per_row = new_context("hevo scanned row");
    each_leaf(table, [&](Relation leaf) {
        TupleConversionMap *to_root = convert_tuples_by_name(RelationGetDescr(leaf), RelationGetDescr(root));
        with_primary_key(leaf, [&](Relation index) {
            SkipScan scan(leaf, index, history.identity.size(), view.snapshot());
            scan.begin(nullptr, instant_before(window), window.last);
            while (TupleTableSlot *row = scan.next()) {
                view.check_visible(leaf, row);
                slot_getallattrs(row);
                in_context(per_row, [&] {
                    visit(to_root != nullptr ? execute_attr_map_slot(to_root->attrMap, row, mapped) : row);
                });
                MemoryContextReset(per_row);
            }
            scan.close();
        });
    });
    MemoryContextDelete(per_row);
    ExecDropSingleTupleTableSlot(mapped);
    table_close(root, NoLock);
}

void scan_latest(const History &history, Oid table, Window window, RowVisitor visit, int width = kAllColumns) {
    const ReadView view = ReadView::latest();
    if (skipping_pays(history, table, window))
        skip_through(history, table, window, view, visit);
    else
        scan_table(table, view, visit, width);
    view.close();
}

} // namespace

bool skips_other_versions(const History &history, Window window) {
    return skipping_pays(history, history.table, window);
}

void scan_versions(const History &history, Window window, Callback<const Version &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    scan_latest(history, history.table, window,
                [&](const TupleTableSlot *row) { visit(read_version(history, *row, cells)); });
}

void scan_periods_and_values(const History &history, Window window, ParallelTableScanDesc shared,
                             Callback<const Version &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    const auto read = [&](const TupleTableSlot *row) { visit(read_period_and_values(history, *row, cells)); };
    if (shared != nullptr)
        scan_share(history.table, shared, read, width_of_period_and_values(history));
    else
        scan_latest(history, history.table, window, read, width_of_period_and_values(history));
}

void scan_memos(const History &history, Window window, Callback<const Memo &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    scan_latest(history, history.memo_table, window, [&](const TupleTableSlot *row) {
        if (const Memo memo = read_memo(history, *row, cells); memo.millisecond != kRetired)
            visit(memo);
    });
}

void read_versions(const History &history, Callback<const Version &, TupleTableSlot &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    const ReadView view = ReadView::of_statement();
    scan_table(history.table, view, [&](TupleTableSlot *row) { visit(read_version(history, *row, cells), *row); });
    view.close();
}

void read_memos(const History &history, Callback<const Memo &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    const ReadView view = ReadView::of_statement();
    scan_table(history.memo_table, view, [&](const TupleTableSlot *row) { visit(read_memo(history, *row, cells)); });
    view.close();
}

} // namespace hevo
