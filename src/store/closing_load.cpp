#include "store/closing_load.h"

#include "catalog/markers.h"
#include "catalog/scope.h"
#include "store/cursor.h"
#include "store/rows.h"

namespace hevo {
namespace {

// The first of the deletes with which the version's last millisecond ends.
std::optional<LoadId> remembered_delete(const History &history, const Version &version) {
    const ReadView view = ReadView::of_statement();
    Relation table = table_open(history.memo_table, NoLock);
    Cursor cursor(history, table, view);
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    std::optional<LoadId> load;
    cursor.seek_from(version.cells(), version.ending.valid_to);
    while (const TupleTableSlot *row = cursor.next()) {
        const Memo memo = read_memo(history, *row, cells);
        if (memo.millisecond != version.ending.valid_to)
            break;
        if (!memo.event.is_delete() || memo.event.time < version.began.time)
            load.reset();
        else if (!load && memo.event.origin != Origin::Rejected)
            load = memo.event.load;
    }
    cursor.close();
    table_close(table, NoLock);
    view.close();
    return load;
}

} // namespace

std::optional<LoadId> closing_load(const History &history, const Version &version) {
    if (const std::optional<LoadId> load = remembered_delete(history, version))
        return load;
    const Vector<Marker> markers = read_markers(history, version.ending.valid_to, version.ending.valid_to);
    for (const Marker &marker : markers)
        if (marker.scope == 0 || Scope(history, marker.scope).holds(version.cells()))
            return marker.load;
    return {};
}

} // namespace hevo
