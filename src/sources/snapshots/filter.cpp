#include "sources/snapshots/filter.h"

#include "pg/settings.h"
#include "sources/snapshots/parts.h"

namespace hevo {
namespace {

// The rest of maintenance_work_mem is for the versions.
int sort_kilobytes() {
    return maintenance_work_mem / 4;
}

std::size_t table_bytes() {
    return static_cast<std::size_t>(maintenance_work_mem - sort_kilobytes()) * 1024;
}

// An id that is not the identity makes no difference.
int compared_width(const History &history) {
    return history.id_column < 0 || history.is_identified_by_id() ? history.columns.size() : history.id_column;
}

using Entry = VersionTable::Entry;

} // namespace

SnapshotFilter::SnapshotFilter(const History &history, const Scope *scope, Time at, LoadId load, SortedEvents &changes)
    : history_(history), schema_(history), scope_(scope), at_(at), load_(load), changes_(changes),
      version_cells_(make_array<Cell>(history.columns.size())), row_cells_(make_array<Cell>(history.columns.size())) {
    initStringInfo(&queue_);
}

void SnapshotFilter::pass_everything() {
    scan_version_images(history_, scope_, at_, compared_width(history_), nullptr, [&](const Entry &entry) {
        versions_in_force_++;
        pass_absence(entry.image());
    });
}

void SnapshotFilter::read_versions(const Reader &rows) {
    // Past this size, reading both sides at once into files beats reading one after the other into memory.
    constexpr uint64 kLargeBytes = 128 << 20;
    const uint64 stored_bytes = stored_size(history_.table);
    const Parts::Shape shape = Parts::shape_for(stored_bytes, table_bytes());
    // An image takes about half of a version's bytes.
    if (scope_ == nullptr && settings::enable_spill &&
        stored_bytes > std::min<uint64>(kLargeBytes, 2 * table_bytes()) && rows.is_parallel_safe())
        worker_.start(history_, at_, compared_width(history_), shape);

    if (worker_.is_running()) {
        spill(shape);
    } else {
        scan_version_images(history_, scope_, at_, compared_width(history_), nullptr, [&](const Entry &entry) {
            if (settings::enable_spill && !spilled_versions_.is_in_use() && table_.bytes() > table_bytes())
                spill(shape);
            if (spilled_versions_.is_in_use())
                spilled_versions_.write(entry);
            else
                keep_version(entry);
        });
        spilled_versions_.finish_writing();
    }
    if (!table_.is_empty() || spilled_versions_.is_in_use())
        changes_.limit_memory(sort_kilobytes());
    if (!table_.is_empty())
        table_.index();
}

void SnapshotFilter::keep_version(const Entry &entry) {
    versions_in_force_++;
    if (table_.bytes() <= table_bytes()) {
        table_.add(entry);
    } else {
        changes_.limit_memory(sort_kilobytes());
        pass_absence(entry.image());
    }
}

void SnapshotFilter::spill(Parts::Shape shape) {
    elog(DEBUG1, "spilling a snapshot's join in %d parts", shape.count);
    in_context(context_, [&] {
        spilled_versions_ = Parts(shape);
        spilled_rows_ = Parts(shape);
    });
    table_.each([&](const Entry &entry) { spilled_versions_.write(entry); });
    versions_in_force_ = 0; // they are counted again as they are read back
    table_.clear();
}

void SnapshotFilter::add(const Event &row) {
    if (table_.is_empty() && !spilled_rows_.is_in_use()) {
        changes_.add(row);
        return;
    }
    const Row &queued = enqueue(row);
    constexpr int kMostQueuedBytes = 64 << 10;
    if (spilled_rows_.is_in_use()) {
        spilled_rows_.write(queued);
        resetStringInfo(&queue_);
    } else if (++queued_count_ == kLargestGroup || queue_.len > kMostQueuedBytes) {
        match_queued();
    }
}

const SnapshotFilter::Row &SnapshotFilter::enqueue(const Event &row) {
    const Stamp stamp{row.time, row.ingested_at, row.op, row.origin};
    if (!usual_stamp_)
        usual_stamp_ = stamp;
    const bool has_stamp = !(stamp == *usual_stamp_);
    const int start = queue_.len;
    append_record(history_, Row{0, 0, row.arrival, has_stamp}, row.cells, history_.columns.size(), queue_);
    if (has_stamp)
        appendBinaryStringInfo(&queue_, reinterpret_cast<const char *>(&stamp), sizeof(Stamp));
    return *reinterpret_cast<const Row *>(queue_.data + start);
}

const SnapshotFilter::Stamp &SnapshotFilter::stamp_of(const Row &row) const {
    return row.has_stamp ? *reinterpret_cast<const Stamp *>(row.bytes().data() + row.stamp_offset()) : *usual_stamp_;
}

void SnapshotFilter::match_queued() {
    visit_records<Row>(std::string_view(queue_.data, queue_.len), [&](Span<const Row *> rows) { match_group(rows); });
    resetStringInfo(&queue_);
    queued_count_ = 0;
}

void SnapshotFilter::match_group(Span<const Row *> rows) {
    for (const Row *row : rows)
        __builtin_prefetch(table_.first_slot(row->hash));
    for (const Row *row : rows)
        if (const void *entry = table_.likely_entry(row->hash))
            prefetch_row(entry);
    for (const Row *row : rows)
        match(*row);
}

void SnapshotFilter::match(const Row &row) {
    Cell *values = row_cells_.begin();
    Cell *version = version_cells_.begin();
    bool is_same = false;
    Entry *entry = table_.find(row.hash, [&](const Entry &candidate) {
        is_same = starts_with(row.image(), candidate.image());
        if (is_same)
            return true;
        read_image(history_, row.image(), values);
        read_image(history_, candidate.image(), version);
        is_same = schema_.same_row(version, values);
        return same_identity(history_, version, values);
    });
    const Stamp &stamp = stamp_of(row);
    const bool is_first = entry != nullptr && entry->match == VersionTable::kUnmatched;
    matched_count_ += static_cast<int>(is_first);
    if (is_first && is_same && stamp.op != Op::Delete) {
        entry->match = row.arrival;
        return;
    }

    read_image(history_, row.image(), values);
    changes_.add({stamp.time, {}, stamp.ingested_at, load_, row.arrival, values, 0, stamp.op, stamp.origin});
    if (entry == nullptr)
        return;
    // A second row for the key must be judged with the first.
    if (const int64 skipped = std::exchange(entry->match, VersionTable::kPassedOn); skipped >= 0) {
        read_image(history_, entry->image(), version);
        changes_.add({stamp.time, {}, stamp.ingested_at, load_, skipped, version, 0, Op::Read, Origin::Snapshot});
    }
}

void SnapshotFilter::pass_absence(std::string_view image) {
    read_image(history_, image, version_cells_.begin());
    changes_.add({at_, {}, at_, load_, 0, version_cells_.begin(), 0, Op::Delete, Origin::Snapshot});
}

void SnapshotFilter::pass_unmatched() {
    if (std::exchange(matched_count_, 0) < table_.count())
        table_.each([&](const Entry &entry) {
            if (entry.match == VersionTable::kUnmatched)
                pass_absence(entry.image());
        });
    table_.clear();
}

void SnapshotFilter::join_part(int part) {
    const auto keep_versions = [&](Spill &file) {
        drain_records<Entry>(file, queue_, [&](Span<const Entry *> entries) {
            for (const Entry *entry : entries)
                keep_version(*entry);
        });
    };
    if (worker_.is_running()) {
        Spill of_worker = worker_.spilled_part(part);
        keep_versions(of_worker);
    }
    keep_versions(spilled_versions_[part]);
    table_.index();
    drain_records<Row>(spilled_rows_[part], queue_, [&](Span<const Row *> rows) { match_group(rows); });
    pass_unmatched();
}

void SnapshotFilter::finish() {
    match_queued();
    pass_unmatched();
    spilled_rows_.finish_writing();
    if (worker_.is_running()) {
        scan_version_images(history_, scope_, at_, compared_width(history_), worker_.shared_scan(),
                            [&](const Entry &entry) { spilled_versions_.write(entry); });
        spilled_versions_.finish_writing();
    }
    for (int part = 0; part < spilled_versions_.count(); part++)
        join_part(part);
    worker_.stop();
}

} // namespace hevo
