#include "core/version_writer.h"

#include <utility>

namespace hevo {

void VersionWriter::begin(const Version &version, const StoredVersion *row) {
    if (row == nullptr) {
        const bool fits = spare_ != nullptr && spare_->shows_at(version.valid_from) &&
                          schema_.same_tracked(spare_->cells(), version.cells());
        open_row_ = fits ? std::exchange(spare_, nullptr) : nullptr;
    } else if (!store_.has_own_columns() || schema_.same_tracked(row->cells(), version.cells())) {
        open_row_ = row;
    } else {
        drop_spare(std::nullopt);
        spare_ = row;
    }
}

void VersionWriter::give_up(const StoredVersion &row, const std::optional<Version> &open) {
    if (!store_.has_own_columns()) {
        remove(row);
    } else if (open && open_row_ == nullptr && schema_.same_tracked(open->cells(), row.cells())) {
        open_row_ = &row;
    } else {
        drop_spare(open);
        spare_ = &row;
    }
}

// A version that begins in its millisecond, and has found no row of its own values, takes it after all.
void VersionWriter::drop_spare(const std::optional<Version> &open) {
    const StoredVersion *spare = std::exchange(spare_, nullptr);
    if (spare == nullptr)
        return;
    const bool is_awaited = waiting_ && waiting_->valid_from == spare->valid_from;
    if (is_awaited && waiting_row_ == nullptr)
        waiting_row_ = spare;
    else if (open && open->valid_from == spare->valid_from && open_row_ == nullptr)
        open_row_ = spare;
    else
        remove(*spare);
    if (is_awaited)
        write_over(waiting_row_, *std::exchange(waiting_, std::nullopt));
}

void VersionWriter::write(const Version &version) {
    const StoredVersion *row = std::exchange(open_row_, nullptr);
    if (spare_ != nullptr && spare_->valid_from == version.valid_from) {
        waiting_ = version;
        waiting_row_ = row;
        return;
    }
    write_over(row, version);
    if (waiting_ && row != nullptr && row->valid_from == waiting_->valid_from)
        write_over(waiting_row_, *std::exchange(waiting_, std::nullopt));
}

void VersionWriter::write_over(const StoredVersion *row, const Version &version) {
    if (row == nullptr) {
        store_.add_version(version);
        tally_.added++;
    } else if (row->valid_from != version.valid_from || !(row->ending == version.ending) ||
               !row->began.has_stamp_of(version.began) || !schema_.same_row(row->cells(), version.cells())) {
        store_.change_version(*row, version);
        tally_.changed++;
    }
    if (version.ending.deleted && (row == nullptr || !(row->ending == version.ending)))
        tally_.deleted++;
}

void VersionWriter::remove(const StoredVersion &row) {
    store_.remove_version(row);
    tally_.removed++;
}

void VersionWriter::preserve() {
    if (waiting_)
        store_.preserve(waiting_->began);
    else
        waiting_row_ = nullptr;
    for (const StoredVersion **row : {&open_row_, &spare_, &waiting_row_})
        preserve_version(store_, *row);
}

} // namespace hevo
