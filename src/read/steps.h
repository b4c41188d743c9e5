// What each transaction did to each record of an audited history.
//
// A version shows only the outcome of its millisecond. The events that it overtook are memos, so folding them one
// transaction at a time gives every state in between. Indexes on the transaction and the time tell which records and
// milliseconds to look at; without them the tables are scanned.
#pragma once

#include "catalog/history.h"
#include "pg/guard.h"

namespace hevo {

// One transaction's net change of one record. Events that name no transaction count as one for each actor and
// millisecond. What it points to lasts until the visitor returns.
struct Step {
    Event last;         // its last event: the time, the key, the actor and the transaction
    const Cell *before; // nullptr where the record did not exist
    const Cell *after;

    bool is_update() const { return before != nullptr && after != nullptr; }
};

bool changes_column(const History &history, const Step &step, int column);

struct StepFilter {
    Time since = kDawn;
    Time until = kNever;
    Cell transaction{}; // any, unless it is set
    // Tells apart transactions that have one id, as those before and after a restore may.
    std::optional<Time> ingested_at{};
};

// These read what the running statement sees, and leave out the steps that changed nothing.

// The steps that name an actor or a transaction.
void each_step(const History &history, const StepFilter &filter, Callback<const Step &> visit);
// The same, and after each step all later ones of its record, whoever made them, even updates that changed no tracked
// column.
void each_step(const History &history, const StepFilter &filter, Callback<const Step &> visit,
               Callback<const Step &, const Step &> visit_later);
// The steps that share their millisecond with another of their record: of one record or, with nullptr, of all.
void each_shared_step(const History &history, const Cell *record, Time since, Time until, Callback<const Step &> visit);

// The time and the ingestion time of each event of a transaction.
void each_time_of(const History &history, Datum transaction, Callback<Time, Time> visit);

} // namespace hevo
