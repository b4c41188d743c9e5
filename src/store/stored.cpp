#include "store/stored.h"

#include "pg/scan.h"
#include "store/rows.h"

namespace hevo {
namespace {

void scan_latest(Oid table, RowVisitor visit, int width = kAllColumns) {
    const ReadView view = ReadView::latest();
    scan_table(table, view, visit, width);
    view.close();
}

} // namespace

void scan_versions(const History &history, Callback<const Version &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    scan_latest(history.table, [&](const TupleTableSlot *row) { visit(read_version(history, *row, cells)); });
}

void scan_periods_and_values(const History &history, ParallelTableScanDesc shared, Callback<const Version &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    const auto read = [&](const TupleTableSlot *row) { visit(read_period_and_values(history, *row, cells)); };
    if (shared != nullptr)
        scan_share(history.table, shared, read, width_of_period_and_values(history));
    else
        scan_latest(history.table, read, width_of_period_and_values(history));
}

void scan_memos(const History &history, Callback<const Memo &> visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    scan_latest(history.memo_table, [&](const TupleTableSlot *row) { visit(read_memo(history, *row, cells)); });
}

} // namespace hevo
