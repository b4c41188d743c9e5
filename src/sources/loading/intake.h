// What a load of changes and a load of a snapshot have in common: from the request to the entry in the log.
#pragma once

#include "catalog/repeats.h"
#include "engine/merge.h"
#include "sources/feeds/feed_decoder.h"
#include "sources/rows/reader.h"

namespace hevo {

struct Reading {
    OnError on_error = OnError::Stop;
    const char *format_name = nullptr;
    const Format *format = nullptr; // nullptr for rows
    const char *object = nullptr;
    bool is_attached = false; // then each message may be a batch, and most are for other histories
};

struct Request {
    Oid history = InvalidOid;
    Source *source = nullptr;
    Reading reading{};
    std::optional<Time> at{};
    const char *label = nullptr;
    const char *logged_source = nullptr;
    bool is_live = false;
    Tuplestorestate *preview = nullptr; // takes the rows in the history's place
    Decoder *decoder = nullptr;         // for a source that holds neither rows nor JSON messages
    std::optional<Work> meanwhile{};    // see Progress
    bool is_sole_writer = false;        // so it locks the whole history, which costs less than its keys
    // For a snapshot.
    Datum scope = 0;
    std::optional<double> max_deleted{};
};

class Intake {
public:
    // Opens the history, with the columns that the source needs.
    Intake(const Request &request, LoadKind kind);

    const History &history() const { return *history_; }
    const Scope *scope() const { return scope_; } // nullptr unless a snapshot has one
    Reader &reader() const { return *reader_; }
    Progress &progress() { return progress_; }
    LoadEntry &entry() { return entry_; }
    Repeats &repeats() { return repeats_; }

    // Has the batch read and merged, and logs the result.
    LoadEntry run(const Scope *scope, Callback<Tally &> read_and_merge);
    // Stores the fresh markers, which are then due to be merged.
    Merge merge_with(Span<const Marker> markers);

private:
    // Unlike a message, a staged row cannot leave a field out. A live table's columns have rules of their own.
    bool has_staged_rows() const { return request_.reading.format == nullptr && !request_.is_live; }

    const Request &request_;
    LoadEntry entry_;
    Progress progress_;
    Repeats repeats_;
    Source *source_;
    Decoder *decoder_;
    StoredSource *messages_ = nullptr;
    FeedDecoder *feed_ = nullptr;
    const History *history_;
    const Scope *scope_ = nullptr;
    Reader *reader_ = nullptr;
};

} // namespace hevo
