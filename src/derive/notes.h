// What writes to an input leave for the histories that are derived from it.
//
// Each write inserts one note for each such history, in its own transaction: the span of time that it changed and,
// unless they are many, the versions as they were and as they are. A refresh deletes exactly the notes that its
// snapshot sees, and reads the inputs with that snapshot. So a write counts once, whenever it commits, and no watermark
// is needed. A derived history is stale while it has a note.
//
// A writer must not miss a history that is being derived, though that has not committed. So writers read the list of
// dependents with a dirty snapshot, and set_inputs() waits for those that read it earlier. If the deriving fails, their
// notes are left with no history, until an erasure drops them.
#pragma once

#include "derive/stages.h"

namespace hevo::derive {

void install_note_taking();

// Has the inputs leave notes of their traced columns from now on. Returns false if they do so already.
bool set_inputs(const History &derived, Span<Input *const> inputs);
// Whether this transaction has called set_inputs(), so that its first snapshot may be older than the first note.
bool has_new_inputs(const History &derived);

// As of the latest commit.
Span<Oid> inputs_of(Oid derived);
// Waits for the transactions that are adding one.
Span<Oid> dependents_of(Oid input, bool with_periods);

// The next refresh will be a rebuild.
void make_stale(Oid derived);
bool has_notes(Oid derived);
void drop_notes(const History &derived);
// Drops the input's notes for histories whose deriving failed.
void drop_unclaimed_notes(const History &input);

struct InputChanges {
    const Input *input;
    Time since;
    Time until;
    const Stage *rows; // the traced columns, __since and __until; nullptr if any row may have changed in the span
};

// The notes that the active snapshot sees.
class Notes {
public:
    explicit Notes(const History &derived);

    bool empty() const { return count_ == 0; }
    bool ask_for_rebuild() const { return ask_for_rebuild_; }
    Span<const InputChanges> read(Span<Input *const> inputs, Stages &stages) const;
    void remove() const;

private:
    const History &derived_;
    int64 count_ = 0;
    bool ask_for_rebuild_ = false;
};

} // namespace hevo::derive
