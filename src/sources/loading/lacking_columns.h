// What a batch may lack. A column that is missing by mistake looks like a change in every record, so a load is refused
// where that would do harm. A batch that only repeats stored events does none.
#pragma once

#include "catalog/load_log.h"
#include "catalog/values.h"
#include "core/watchers.h"
#include "sources/rows/source.h"

namespace hevo {

// Refuses an event that would replace a value for lack of its column.
class LackingColumns final : public ValueWatcher {
public:
    // nullptr if the batch lacks only optional columns. It has been read.
    static LackingColumns *of(const History &history, const Source &source, const LoadEntry &entry);
    LackingColumns(const History &history, const Source &source, const LoadEntry &entry, Span<const int> columns);

    void follows(const Event &fresh, const Cell *before, bool is_late) override;

private:
    [[noreturn]] void refuse(const Event &event, int column) const;

    const History &history_;
    HistorySchema schema_;
    const Source &source_;
    const LoadEntry &entry_;
    Span<const int> columns_;
};

// For a batch of changes without the history's op_column or sequence_column.
[[noreturn]] void refuse_lacking_control(const History &history, const Source &source, Control control);

// For a batch that has more than repeats: a name that a renamed column has given up may mean another column by now.
void check_no_former_names(const History &history, const Source &source);

// An excluded column that the source has renamed would be stored from now on. Comes before the rows are read.
void check_no_renamed_exclusion(const History &history, const Source &source, const LoadEntry &entry);

// A batch of bare deletes does not tell which columns the source has, so the next is compared with the one before it.
void carry_over_exclusions(const History &history, LoadEntry &entry);

// Comes before the load is logged.
void report_lacking_columns(const History &history, const Source &source, Names added, Names missing);

} // namespace hevo
