#include "schema/live_columns.h"

#include "catalog/renames.h"
#include "schema/definition.h"

namespace hevo {

Span<const LiveColumn> live_columns(const History &history, Oid live) {
    using State = LiveColumn::State;
    const Names live_names = names_of(attributes_of(live));
    const Names names = names_in_history(history, live, live_names);
    const Span<LiveColumn> columns = make_array<LiveColumn>(names.size());
    for (int i = 0; i < names.size(); i++) {
        if (live_names[i] == nullptr)
            continue;
        if (const int fed = position_fed_by(history.column_names, names, i); fed >= 0)
            columns[i] = {history.roles[fed] == Role::Untracked ? State::Untracked : State::Recorded,
                          &history.columns[fed]};
        else if (names[i] == nullptr || is_reserved(names[i]) || find_name(history.ignored, names[i]) >= 0)
            columns[i] = {State::Excluded};
        else
            columns[i] = {State::NotYetRecorded};
    }
    return columns;
}

} // namespace hevo
