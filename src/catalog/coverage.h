// Coverage: the instants at which a history's versions are what its source held.
//
// What is stored is the rest, as lapses: half-open spans, each with its cause. A history that is only loaded has none
// until it is pruned. One that tracks or follows a table has a first lapse, which ends when that began, and another for
// each time that changes went unrecorded. The present lapse, if there is one, has no end yet.
//
// Two bounds are worked out when they are asked for. A followed table is covered as far as its follow has synced. A
// history that an earlier release tracked or followed has no first lapse, and counts as covered from its last copy of
// the table: the log does not tell what happened between two copies. TRUNCATE forgets the lapses with the log, so after
// it the same rule leaves nothing covered until the next copy.
//
// The functions that write check no rights. They can be called in the midst of DDL, and do nothing for a table that is
// not a history.
#pragma once

#include "core/event.h"
#include "pg/memory.h"

namespace hevo {

struct Lapse {
    enum class Cause {
        NotBegun, // before tracking or following began
        Detached, // hevo.detach, hevo.unfollow, or the table left its publication
        Disabled, // the table's triggers were off
        Gap,      // a follow missed changes
        Pruned,
        NotSynced,  // never stored
        ColumnOnly, // one column's values of that time are elsewhere, or were not kept
    };

    Cause cause;
    Time since;
    Time until;
    int column = -1; // a Column::number, for ColumnOnly

    bool holds(Time instant) const { return since <= instant && (instant < until || until == kNever); }
};

// From `at` on, the versions equal the source. Call it after each full copy. It ends the present lapse, and does
// nothing if there is none. kDawn says that the table was seen being made.
void begin_coverage(Oid history, Time at);

// From `at` on, changes may be missing. Does nothing during a lapse. The cause is Detached, Disabled or Gap.
void end_coverage(Oid history, Lapse::Cause cause, Time at);

// The history's column of this name does not hold the source's values from before `at`.
void begin_column_coverage(Oid history, const char *column, Time at);

void record_prune(Oid history, Time before);

// kDawn if it was never pruned, or is no history.
Time pruned_before(Oid history);

// Raises an error if the history was pruned after the instant.
void check_not_pruned(Oid history, Time instant);

class Coverage {
public:
    explicit Coverage(Oid history);

    // These raise an error that names `subject`, and the nearest instant that would do.
    void check(const char *subject, Time instant) const;
    void check_column(const char *subject, int column, Time instant) const;

    bool covers(Time instant) const { return lapse_at(instant, -1) == nullptr; }
    bool covers_column(int column, Time instant) const { return lapse_at(instant, column) == nullptr; }
    Datum as_multirange() const;

private:
    struct Stretch {
        Time since;
        Time until;
    };

    const Lapse *lapse_at(Time instant, int column) const;
    Vector<Stretch> covered(int column) const;
    void refuse_unless_covered(const char *subject, int column, Time instant) const;

    Oid history_;
    Vector<Lapse> lapses_; // by start
};

} // namespace hevo
