// What is stored about a derived history, besides its inputs and notes.
//
// The query and its periods are the actions of a rule on the table, which is disabled and never runs. As with a view,
// PostgreSQL then follows renames, guards what the query needs against being dropped, and dumps it; unlike a view, the
// rule goes with the table, has its owner, and takes no name in the user's schema. A second rule only reads the
// histories of tracked inputs, which the query does not name. The rest is a row of table `derivations`.
#pragma once

#include "derive/plan.h"
#include "pg/guard.h"

namespace hevo::derive {

constexpr const char *kQueryRule = "hevo_query";
constexpr const char *kInputsRule = "hevo_inputs";

struct Request {
    const char *name;
    const char *query;
    Names key;
    Datum periods; // jsonb
    bool replace;
};

// Makes or changes the table, and stores the query. The history is left stale.
Oid declare(const Request &request);

struct Derivation {
    const Query *query = nullptr; // nullptr once CASCADE has dropped it
    const List *periods = NIL;
    Datum settings = 0;
    Span<int> numbers{}; // the Column::number that takes each of the plan's outputs
};

// The caller has the table locked.
Derivation read_derivation(const History &history);
bool has_query(Oid table);
Span<Oid> all_derived_histories();

// Runs the work as REFRESH MATERIALIZED VIEW would: as the owner, restricted, and here with the settings of
// hevo.derive.
void run_as_deriver(Oid table, const Derivation &derivation, Work work);

// Which of the history's columns takes which of the plan's.
struct Target {
    int place; // in History::columns
    ColumnId column;
};
Span<const Target> targets_of(const History &history, const Derivation &derivation, const Plan &plan);

// Gives the table's columns the types that the query now has. Returns false if they have them.
bool follow_types(const History &history, Span<const Target> targets, const Plan &plan);
void check_is_not_own_input(Oid table, const Plan &plan);
// Writes the second rule, so that what the query reads of a tracked table's history cannot be dropped.
void guard_tracked_inputs(Oid table, const Plan &plan);

void record_refresh(const History &history, LoadId load);
// Above READ COMMITTED, raises a serialization failure if a refresh has committed that the transaction does not see.
void check_sees_last_refresh(const History &history);

// Prints one of the two rules and defines it anew from that text, as the table's owner.
void parse_rule_again(Oid table, const char *name);

} // namespace hevo::derive
