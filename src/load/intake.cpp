#include "load/intake.h"

#include "catalog/in_use.h"
#include "catalog/markers.h"
#include "input/row_decoder.h"
#include "input/scope_argument.h"
#include "load/evolve.h"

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
    : request_(request), entry_(entry_for(request, kind)), progress_(request.history, kNoLoad) {
    progress_.enter(Progress::Phase::Reading);
    Source *source = request.source;
    Decoder *decoder = request.decoder;
    if (const Format *format = request.reading.format) {
        message_column(source->name(), source->layout());
        source = messages_ = make<StoredSource>(*source);
        decoder = feed_ = make<FeedDecoder>(*format, request.reading.object, *messages_);
    } else if (decoder == nullptr) {
        decoder = make<RowDecoder>(*source);
    }

    const Evolved evolved =
        (request.preview == nullptr ? open_and_evolve : open_and_imagine)(request.history, *source, *decoder);
    history_ = &evolved.history;
    entry_.columns_added = evolved.added;
    entry_.id = request.preview == nullptr ? next_load_id(*history_) : kNoLoad;
    progress_.set_load(entry_.id);
    if (request.scope != 0)
        scope_ = read_scope(*history_, request.scope, *request.at);
    const Batch batch{kind == LoadKind::Snapshot ? Purpose::Snapshot : Purpose::Changes,
                      entry_.id,
                      entry_.started_at,
                      request.at,
                      request.is_live,
                      scope_};
    reader_ = make<Reader>(*history_, batch, request.reading.on_error, *source, *decoder, entry_, progress_);
}

Merge Intake::merge_with(Span<const Marker> markers) {
    if (request_.preview == nullptr)
        write_markers(*history_, markers);
    for (const Marker &marker : markers)
        if (marker.status == Marker::Status::Fresh && !entry_.oldest)
            entry_.oldest = millisecond_of(marker.time);
    const Preview *preview = request_.preview != nullptr ? make<Preview>(Preview{request_.preview}) : nullptr;
    return {*history_, progress_, entry_.started_at, preview, markers, Unloading(), 0, entry_.id, entry_.log};
}

LoadEntry Intake::run(Callback<Tally &> read_and_merge) {
    Tally tally;
    keep_in_use(*history_, [&] { read_and_merge(tally); });
    if (feed_ != nullptr) {
        messages_->discard();
        feed_->report_no_match(request_.reading.is_attached);
    }
    entry_.finish(tally);
    if (request_.preview == nullptr) {
        report_columns(*history_, *request_.source, entry_.columns_added, entry_.columns_missing);
        // Where several histories are attached to one table, most batches are for the others.
        if (!request_.reading.is_attached || entry_.skipped < entry_.staged || !entry_.columns_added.empty())
            log_load(*history_, entry_);
    }
    progress_.finish();
    return entry_;
}

} // namespace hevo
