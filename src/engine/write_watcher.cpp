#include "engine/write_watcher.h"

#include "engine/rows.h"

namespace hevo {
namespace {

bool has_same_values(const History &history, const TupleTableSlot &left, const TupleTableSlot &right) {
    return std::all_of(history.columns.begin(), history.columns.end(), [&](const Column &column) {
        const Cell one = cell_at(left, column.history_attribute - 1);
        const Cell other = cell_at(right, column.history_attribute - 1);
        return one.state == other.state && (!one.is_set() || one.value == other.value ||
                                            datum_image_eq(one.value, other.value, column.by_value, column.length));
    });
}

// The first instant at which the row is in force, and the first after that at which it is not.
std::pair<Time, Time> span_of(const History &history, const TupleTableSlot &row) {
    const Version version = read_period(history, row);
    return {version.valid_from, version.ending.last_step()};
}

} // namespace

WriteWatcher *(*write_watcher_hook)(const History &history) = nullptr;

VersionWrite VersionWrite::of(const History &history, const TupleTableSlot *former, const TupleTableSlot *present) {
    const auto [start, end] = span_of(history, former != nullptr ? *former : *present);
    if (former == nullptr || present == nullptr)
        return {former, present, start, end};
    const auto [new_start, new_end] = span_of(history, *present);
    if (start == new_start && has_same_values(history, *former, *present))
        return {former, present, std::min(end, new_end), std::max(end, new_end)};
    return {former, present, std::min(start, new_start), std::max(end, new_end)};
}

void report_anything_changed(const History &history) {
    if (WriteWatcher *watcher = watcher_for(history)) {
        watcher->note_anything_changed();
        watcher->finish();
    }
}

} // namespace hevo
