#include "sources/loading/intake.h"

#include "catalog/cache.h"
#include "catalog/markers.h"
#include "sources/loading/evolve.h"
#include "sources/loading/lacking_columns.h"
#include "sources/rows/row_decoder.h"

namespace hevo {
namespace {

LoadEntry entry_for(const Request &request, LoadKind kind) {
    LoadEntry entry = LoadEntry::begin(kind);
    entry.label = request.label;
    entry.source = request.logged_source;
    entry.omits_unchanged = request.reading.format != nullptr && request.reading.format->omits_unchanged();
    entry.format = request.reading.format_name;
    return entry;
}

} // namespace

Intake::Intake(const Request &request, LoadKind kind)
    : request_(request), entry_(entry_for(request, kind)), progress_(request.history, kNoLoad, request.meanwhile),
      source_(request.source), decoder_(request.decoder) {
    progress_.enter(Progress::Phase::Reading);
    if (const Format *format = request.reading.format) {
        message_column(source_->name(), source_->layout());
        source_ = messages_ = make<StoredSource>(*source_);
        decoder_ = feed_ = make<FeedDecoder>(*format, request.reading.object, *messages_);
    } else if (decoder_ == nullptr) {
        decoder_ = make<RowDecoder>(*source_);
    }

    const Evolved evolved =
        (request.preview == nullptr ? open_and_evolve : open_for_preview)(request.history, *source_, *decoder_);
    if (has_staged_rows())
        check_holds_no_versions(*source_);
    history_ = &evolved.history;
    entry_.columns_added = evolved.added;
    entry_.id = request.preview == nullptr ? next_load_id(*history_) : kNoLoad;
    progress_.set_load(entry_.id);
}

Merge Intake::merge_with(Span<const Marker> markers) {
    if (request_.preview == nullptr)
        write_markers(*history_, markers);
    for (const Marker &marker : markers)
        if (marker.status == Marker::Status::Fresh && !entry_.oldest)
            entry_.oldest = millisecond_of(marker.time);
    const Preview *preview = request_.preview != nullptr ? make<Preview>(Preview{request_.preview}) : nullptr;
    Merge merge{*history_, progress_, entry_.started_at, preview, markers, Unloading(), 0, entry_.id, entry_.log};
    merge.watchers = {&repeats_, has_staged_rows() ? LackingColumns::of(*history_, *source_, entry_) : nullptr};
    return merge;
}

LoadEntry Intake::run(const Scope *scope, Callback<Tally &> read_and_merge) {
    scope_ = scope;
    const Batch batch{entry_.kind == LoadKind::Snapshot ? Purpose::Snapshot : Purpose::Changes,
                      entry_.id,
                      entry_.started_at,
                      request_.at,
                      request_.is_live,
                      scope};
    reader_ = make<Reader>(*history_, batch, request_.reading.on_error, *source_, *decoder_, entry_, progress_);
    if (has_staged_rows())
        check_no_renamed_exclusion(*history_, *source_, entry_);
    Tally tally;
    keep_in_use(*history_, [&] { read_and_merge(tally); });
    if (feed_ != nullptr) {
        messages_->discard();
        feed_->finish(entry_, request_.reading.is_attached);
    }
    entry_.finish(tally);
    // Only now is it known whether the batch has anything but repeats.
    if (const std::optional<Control> control = reader_->lacking_control(); control && entry_.oldest)
        refuse_lacking_control(*history_, *source_, *control);
    if (has_staged_rows() && entry_.oldest)
        check_no_former_names(*history_, *source_);
    if (request_.preview == nullptr) {
        if (has_staged_rows())
            carry_over_exclusions(*history_, entry_);
        report_columns(*history_, *request_.source, entry_.columns_added, entry_.columns_missing);
        repeats_.log(*history_, entry_.id);
        // Where several histories are attached to one table, most batches are for the others.
        if (!request_.reading.is_attached || entry_.skipped < entry_.staged || !entry_.columns_added.empty())
            log_load(*history_, entry_);
    }
    progress_.finish();
    return entry_;
}

} // namespace hevo
