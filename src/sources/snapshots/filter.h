// Spares a snapshot's unchanged rows the sort and the merge, and finds the keys that it lacks.
//
// This is a hash join of the rows with the versions in force. It only skips work: whatever it cannot match, it passes
// on for the rules to judge. So a version without a row comes out as a delete, even if a row for its key comes out too.
#pragma once

#include "catalog/values.h"
#include "engine/sorted_events.h"
#include "sources/rows/reader.h"
#include "sources/snapshots/scan_worker.h"

namespace hevo {

class SnapshotFilter {
public:
    SnapshotFilter(const History &history, const Scope *scope, Time at, LoadId load, SortedEvents &changes);

    // One of these comes first. A worker may still be reading the versions while `rows` is read.
    void read_versions(const Reader &rows);
    void pass_everything();

    void add(const Event &row);
    void finish();
    // Within the scope. Known after finish().
    int64 versions_in_force() const { return versions_in_force_; }

private:
    // What a row has besides its values. Most often, all rows have the same.
    struct Stamp {
        Time time;
        Time ingested_at;
        Op op;
        Origin origin;

        bool operator==(const Stamp &other) const {
            return time == other.time && ingested_at == other.ingested_at && op == other.op && origin == other.origin;
        }
    };
    static_assert(sizeof(Stamp) == MAXALIGN(sizeof(Stamp)));

    // A row as it waits in memory or on disk. Its image follows it, and then its stamp, unless that is the usual one.
    struct Row {
        uint32 hash;
        uint32 size;
        int64 arrival : 63;
        bool has_stamp : 1;

        std::string_view image() const { return {reinterpret_cast<const char *>(this + 1), size}; }
        std::size_t stamp_offset() const { return MAXALIGN(sizeof(Row) + size); }
        std::string_view bytes() const {
            return {reinterpret_cast<const char *>(this), stamp_offset() + (has_stamp ? sizeof(Stamp) : 0)};
        }
    };

    void keep_version(const VersionTable::Entry &entry);
    void spill(Parts::Shape shape);
    void join_part(int part);

    const Row &enqueue(const Event &row);
    const Stamp &stamp_of(const Row &row) const;
    void match_queued();
    void match_group(Span<const Row *> rows);
    void match(const Row &row);
    void pass_unmatched();
    void pass_absence(std::string_view image);

    const History &history_;
    HistorySchema schema_;
    const Scope *scope_; // or nullptr
    Time at_;
    LoadId load_;
    SortedEvents &changes_;
    Span<Cell> version_cells_;
    Span<Cell> row_cells_;
    ScanWorker worker_;
    VersionTable table_;
    std::size_t matched_count_ = 0;
    int64 versions_in_force_ = 0;

    std::optional<Stamp> usual_stamp_; // the first row's
    StringInfoData queue_{};
    int queued_count_ = 0;

    // Where the versions outgrow memory, both sides go to disk.
    Parts spilled_versions_;
    Parts spilled_rows_;
    MemoryContext context_ = CurrentMemoryContext;
};

} // namespace hevo
