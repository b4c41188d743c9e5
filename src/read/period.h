// When a version is in force. All readers go by this, some through its spelling as comparisons in predicates.h.
#pragma once

#include "core/event.h"
#include "pg/memory.h"

namespace hevo {

// Half-open. It is empty if the version was deleted in the millisecond in which it began.
struct Period {
    Time start;
    Time end; // kNever while the version is active

    // A timestamp column holds UTC, so its values are those of timestamptz.
    static Period of(Time valid_from, Time valid_to, bool marked_deleted) {
        return {valid_from, Ending{valid_to, valid_to >= kEndMarker, marked_deleted}.last_step()};
    }

    // Other tools and hand-made tables leave an open end NULL. None if there is no start, as after an outer join.
    static std::optional<Period> of(NullableDatum valid_from, NullableDatum valid_to, NullableDatum marked_deleted) {
        if (valid_from.isnull)
            return {};
        return of(DatumGetTimestamp(valid_from.value), valid_to.isnull ? kEndMarker : DatumGetTimestamp(valid_to.value),
                  !marked_deleted.isnull && DatumGetBool(marked_deleted.value));
    }

    bool ends_after(Time instant) const { return end == kNever || end > instant; }
    Datum as_range() const;
};

// Where a row has the columns that give its period. It may be the row of a view or a subquery.
struct PeriodColumns {
    AttrNumber valid_from;
    AttrNumber valid_to;
    AttrNumber marked_deleted;
    AttrNumber is_active; // InvalidAttrNumber if the row lacks it, as valid_to tells the same

    // Raises an error if one is missing, ambiguous or of another type.
    static PeriodColumns of(TupleDesc row);

    std::optional<Period> read(HeapTupleHeader row) const;
};

} // namespace hevo
