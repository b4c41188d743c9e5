// What the rules are about: events, and the versions that they make.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

namespace hevo {

using Time = std::int64_t; // microseconds since 2000-01-01 UTC, as in PostgreSQL
using LoadId = std::int64_t;
using Sequence = std::optional<std::int64_t>;
using Value = std::uintptr_t; // opaque here: only a Schema can compare two

constexpr Time kMillisecond = 1000;
constexpr Time kEndMarker = 252455615999000000; // 9999-12-31 23:59:59
constexpr Time kDawn = std::numeric_limits<Time>::min();
constexpr Time kNever = std::numeric_limits<Time>::max();
constexpr LoadId kNoLoad = 0;

constexpr Time millisecond_of(Time time) {
    const Time excess = time % kMillisecond;
    return time - (excess < 0 ? excess + kMillisecond : excess);
}

struct Cell {
    enum class State : std::uint8_t { Null, Unchanged, Set };

    Value value = 0;
    State state = State::Null;

    static Cell of(Value value) { return {value, State::Set}; }
    static Cell unchanged() { return {0, State::Unchanged}; }
    bool is_set() const { return state == State::Set; }
    bool is_null() const { return state == State::Null; }
    bool is_unchanged() const { return state == State::Unchanged; }
};

// The letters of these two are stored.
enum class Op : char { Insert = 'I', Update = 'U', Read = 'R', Delete = 'D' };

enum class Origin : char {
    Change = 'c',
    Snapshot = 's',  // the key's row in a snapshot or, as a delete, its absence
    Backdated = 'b', // a snapshot's row again, at the time that the row itself carries
    Rejected = 'a',  // the key's row was rejected, so the snapshot says nothing about it
    Truncate = 't',
    Transfer = 'i',  // values that a record brings along from its former key
    Departure = 'd', // no event, but says that this stored one has moved to another time
    Visit = 'v',     // no event, but a millisecond that must be folded again
};

// The source's log, in which an event's sequence is a position.
struct Log {
    static constexpr std::int64_t kAny = 0;       // its positions compare with those of every log
    static constexpr std::int64_t kNone = -1;     // the loader made the sequence up, so it only breaks ties
    static constexpr std::int64_t kSnapshot = -2; // as kAny, for a row that a connector read for its snapshot

    std::int64_t id = kAny;
    Time skew = 0; // how far the log may move the event's time forward

    bool operator==(const Log &other) const { return id == other.id && skew == other.skew; }

    // A load stores one log for all its versions. Given that, this is the log of one that began with the operation.
    Log for_op(Op op) const {
        if (op == Op::Read)
            return {id == kAny || id == kNone ? kAny : kSnapshot, skew};
        return {id == kSnapshot ? kAny : id, skew};
    }
    // Chooses that one log, an event at a time.
    void adapt_to(const Log &event) {
        if (id == kAny || (id == kSnapshot && event.id > 0))
            *this = event;
    }
};

struct Event {
    Time time = 0; // its own, unless the log has moved it
    Sequence sequence;
    Time ingested_at = 0;
    LoadId load = kNoLoad;
    std::int64_t arrival = 0; // its row in the batch or, once stored, its place in the millisecond
    const Cell *cells = nullptr;
    // What a feed adds, or 0. For an update, the values that it replaced. For a delete, the record's next key, which
    // takes over the columns that the delete marks as unchanged.
    Value annotation = 0;
    Op op = Op::Update;
    Origin origin = Origin::Change;
    bool fresh = false;     // brought by the load that is running
    bool names_row = false; // a delete whose cells are the row that it removes
    Time moved_by = 0;
    Log log{};
    std::string_view subsequence{}; // the rest of a position that does not fit a sequence

    bool is_delete() const { return op == Op::Delete; }
    Time own_time() const { return time - moved_by; }
    std::pair<Sequence, std::string_view> position() const { return {sequence, subsequence}; }
    bool is_in_a_log() const { return sequence && log.id != Log::kNone; }
    bool is_snapshot_row() const { return sequence && log.id == Log::kSnapshot; }
    bool can_move() const { return is_in_a_log() && (origin == Origin::Change || origin == Origin::Transfer); }
    // Whether the two agree in all that a version records of its event, but for the values.
    bool has_stamp_of(const Event &other) const {
        return own_time() == other.own_time() && sequence == other.sequence && load == other.load && op == other.op &&
               ingested_at == other.ingested_at;
    }
};

struct Ending {
    Time valid_to = kEndMarker;
    bool active = true;
    bool deleted = false;

    static Ending replaced_at(Time millisecond) { return {millisecond - kMillisecond, false, false}; }
    static Ending deleted_at(Time millisecond) { return {millisecond, false, true}; }

    // The millisecond in which the version was replaced or deleted.
    Time last_step() const { return active ? kNever : valid_to + (deleted ? 0 : kMillisecond); }
    bool operator==(const Ending &other) const {
        return valid_to == other.valid_to && active == other.active && deleted == other.deleted;
    }
};

struct Version {
    Time valid_from = 0;
    Ending ending;
    Event began; // the event that began it, but with the version's own values as cells

    const Cell *cells() const { return began.cells; }
    bool shows_at(Time millisecond) const { return valid_from <= millisecond && millisecond <= ending.valid_to; }
    // In force once all events of the millisecond have happened.
    bool outlasts(Time millisecond) const { return valid_from <= millisecond && millisecond < ending.last_step(); }
};

} // namespace hevo
