#include "schema/live_columns.h"

#include "catalog/renames.h"

namespace hevo {

Span<const LiveColumn> live_columns(const History &history, Oid live) {
    using State = LiveColumn::State;
    const Names live_names = present_column_names(live);
    const Names names = names_in_history(history, live, live_names);
    const Span<LiveColumn> columns = make_array<LiveColumn>(names.size());
    for (int i = 0; i < names.size(); i++) {
        if (live_names[i] == nullptr)
            continue;
        if (const Column *column = names[i] != nullptr ? column_fed_by(history, names, i) : nullptr)
            columns[i] = {column->role == Role::Untracked ? State::Untracked : State::Recorded, column};
        else if (names[i] == nullptr || is_reserved(names[i]) || find_name(history.ignored, names[i]) >= 0)
            columns[i] = {State::Excluded};
        else
            columns[i] = {State::NotYetRecorded};
    }
    return columns;
}

} // namespace hevo
