// How the tests write events and versions down.
//
// A row is three characters: two tracked columns and an untracked one. '-' is NULL and '?' is unchanged.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "core/event.h"

namespace hevo::test {

constexpr int kTrackedColumns = 2;
constexpr int kColumns = 3;

constexpr Time ms(Time count) {
    return count * kMillisecond;
}

struct Change {
    Time time = 0;
    std::string row; // empty for a delete
    Sequence sequence{};
    Time ingested_at = 0;
    Origin origin = Origin::Change;
    const char *replaced = nullptr; // a row with '?' where the feed does not say what the update replaced
    Log log{};
    const char *subsequence = "";
    std::optional<Op> op{};      // Op::Delete with a row is a delete that names that row
    const char *scope = nullptr; // of a snapshot: the letters that the first column may have

    std::string tracked() const { return row.substr(0, kTrackedColumns); }
};

using Batch = std::vector<Change>;

inline Change deletion(Time time, Sequence sequence = {}) {
    return {time, "", sequence};
}

inline Change truncation(Time time, Sequence sequence = {}) {
    return {time, "", sequence, time, Origin::Truncate};
}

// With an empty row, a snapshot that lacks the record.
inline Change snapshot(Time time, const std::string &row) {
    return {time, row, {}, time, Origin::Snapshot};
}

// A snapshot in which the record's row was rejected.
inline Change rejection(Time time) {
    return {time, "", {}, time, Origin::Rejected};
}

inline Change scoped(const char *scope, Change snapshot) {
    snapshot.scope = scope;
    return snapshot;
}

inline bool holds(const char *scope, const std::string &row) {
    return !row.empty() && std::string(scope).find(row[0]) != std::string::npos;
}

inline Change with_op(Op op, Change change) {
    change.op = op;
    return change;
}

inline Change logged(Change change, std::int64_t log, Time skew) {
    change.log = {log, skew};
    return change;
}

inline Change linked(Time time, const char *replaced, const std::string &row) {
    return {time, row, {}, 0, Origin::Change, replaced};
}

inline std::ostream &operator<<(std::ostream &out, const Change &change) {
    return out << static_cast<char>(change.origin) << ' ' << (change.row.empty() ? "delete" : change.row) << " at "
               << change.time << " sequence " << change.sequence.value_or(-1) << change.subsequence << " ingested "
               << change.ingested_at << " log " << change.log.id << " skew " << change.log.skew << " scope "
               << (change.scope != nullptr ? change.scope : "all");
}

// Each is "ab 1..4", "ab 1..5 deleted" or, while active, "ab 1..": the tracked values, and the period in milliseconds.
using Periods = std::vector<std::string>;

inline std::string period(const std::string &row, Time valid_from, const Ending &ending) {
    return row.substr(0, kTrackedColumns) + " " + std::to_string(valid_from / kMillisecond) + ".." +
           (ending == Ending{} ? "" : std::to_string(ending.valid_to / kMillisecond)) +
           (ending.deleted ? " deleted" : "");
}

} // namespace hevo::test
