#include "sources/following/stream.h"

#include "pg/settings.h"
#include "pg/sql.h"

extern "C" {
#include "libpq/pqformat.h"
#include "replication/logicalproto.h"
}

namespace hevo {
namespace {

// A large load costs less for each change, and a small one shows it sooner. A load also takes all that came during the
// one before, so loads grow for as long as the source is the faster.
constexpr int kGatherBacklogMilliseconds = 250;
constexpr int kGatherLiveMilliseconds = 10;
// Each load adds a row to the log.
constexpr int kBetweenLoadsMilliseconds = 100;
// How often a position with no changes is stored, and a silent source is asked for a sign of life.
constexpr int kIdleMilliseconds = 1000;

constexpr int kKilobytesOfAllBatches = 16384;
constexpr int kLeastKilobytes = 64;

TimestampTz after(int milliseconds) {
    return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
}

bool contains(Span<const Oid> relations, Oid relation) {
    return std::find(relations.begin(), relations.end(), relation) != relations.end();
}

[[noreturn]] void refuse_message(const Connection &connection, const char *what) {
    ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("server \"%s\" sent %s", connection.server(), what));
}

} // namespace

Stream::Stream(Connection &connection, Follow &follow, const SourceCatalog &catalog, Span<FollowedTable> tables)
    : connection_(connection), follow_(follow), catalog_(catalog), received_(follow.checkpoint), commit_due_(DT_NOEND) {
    for (FollowedTable &table : tables)
        batches_.push({table, std::max(kLeastKilobytes, kKilobytesOfAllBatches / tables.size())});
    HASHCTL options{};
    options.keysize = sizeof(Oid);
    options.entrysize = sizeof(Route);
    options.hcxt = context_;
    routes_ = hash_create("hevo routes", tables.size() + 1, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

    connection_.run(psprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names %s)",
                             quote_identifier(follow.slot), spelled_position(received_.position),
                             quoted(quoted(follow.publication, '"'), '\'')));
}

Stream::End Stream::load(XLogRecPtr target, TimestampTz deadline) {
    const bool is_live = target == kEndOfLog;
    gather_milliseconds_ = is_live ? kGatherLiveMilliseconds : kGatherBacklogMilliseconds;
    connection_.expect_answer();
    for (bool is_done = false; !is_done && end_.cause == End::Cause::Reached;) {
        if (ErrorData *error = catch_lasting_error([&] { is_done = gather(target, deadline); })) {
            end_ = {End::Cause::NotReceived, nullptr, error};
            is_broken_ = true;
        }
        commit();
        if (is_live && end_.cause == End::Cause::Reached &&
            std::any_of(batches_.begin(), batches_.end(),
                        [](const ChangeBatch &batch) { return batch.table().is_due_for_copy(); }))
            return {End::Cause::CopyIsDue};
    }
    return end_;
}

// Receives until a commit is due. Returns whether that is the last.
bool Stream::gather(XLogRecPtr target, TimestampTz deadline) {
    while (end_.cause == End::Cause::Reached) {
        if (transaction_ && transaction_->time) {
            receive(DT_NOEND);
            continue;
        }
        const TimestampTz now = GetCurrentTimestamp();
        if (received_.position >= target || now >= deadline)
            break;
        if (now >= commit_due_ && !connection_.has_read_ahead())
            return false;
        receive(std::min(commit_due_, deadline));
    }
    return true;
}

void Stream::finish() {
    if (!is_broken_)
        connection_.finish_sending();
    connection_.close();
}

void Stream::receive(TimestampTz until) {
    const TimestampTz ask_at = after(std::min(kIdleMilliseconds, settings::source_timeout / 4));
    const std::optional<std::string_view> data = connection_.receive(std::min(until, ask_at));
    if (data && data->empty())
        ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
                errmsg("server \"%s\" has ended the stream of changes", connection_.server()),
                errhint("Nothing is lost. Call hevo.sync again once the source is back."));

    in_context(scratch_, [&] {
        if (!data) {
            send_status(true);
            return;
        }
        StringInfoData message{const_cast<char *>(data->data()), static_cast<int>(data->size()), 0, 0};
        const int kind = pq_getmsgbyte(&message);
        if (kind == 'w')
            handle_output(&message);
        else if (kind == 'k')
            handle_keepalive(&message);
    });
    MemoryContextReset(scratch_);
}

void Stream::handle_keepalive(StringInfo message) {
    const XLogRecPtr sent = pq_getmsgint64(message);
    pq_getmsgint64(message); // the source's clock
    if (!transaction_)
        advance_to(sent);
    // A source that is shutting down waits until all that it has sent is confirmed.
    if (pq_getmsgbyte(message) != 0)
        commit_due_ = 0;
}

void Stream::handle_output(StringInfo message) {
    pq_getmsgbytes(message, 2 * sizeof(XLogRecPtr));
    const TimestampTz sent_at = pq_getmsgint64(message);
    const std::string_view whole(message->data + message->cursor, message->len - message->cursor);
    const Oid described = std::exchange(just_described_, InvalidOid);
    switch (pq_getmsgbyte(message)) {
    case LOGICAL_REP_MSG_BEGIN:
        handle_begin(message, sent_at);
        break;
    case LOGICAL_REP_MSG_ORIGIN:
        transaction().commit.is_replayed = true;
        break;
    case LOGICAL_REP_MSG_COMMIT:
        handle_commit(message);
        break;
    case LOGICAL_REP_MSG_RELATION:
        handle_relation(message);
        break;
    case LOGICAL_REP_MSG_INSERT:
    case LOGICAL_REP_MSG_UPDATE:
    case LOGICAL_REP_MSG_DELETE:
        handle_row(pq_getmsgint(message, sizeof(Oid)), described, whole);
        break;
    case LOGICAL_REP_MSG_TRUNCATE:
        handle_truncate(message, whole);
        break;
    case LOGICAL_REP_MSG_TYPE:
        break;
    default:
        refuse_message(connection_, "a message of an unknown kind");
    }
}

void Stream::handle_begin(StringInfo message, TimestampTz sent_at) {
    LogicalRepBeginData begin;
    logicalrep_read_begin(message, &begin);
    advance_to(begin.final_lsn); // where its commit record starts
    source_clock_lead_ = std::max(source_clock_lead_, sent_at - GetCurrentTimestamp());
    transaction_ = Transaction{catalog_.full_id(begin.xid),
                               {begin.committime, begin.committime == 0},
                               std::max(received_.sequence, static_cast<int64>(begin.final_lsn)),
                               {}};
}

void Stream::handle_commit(StringInfo message) {
    LogicalRepCommitData commit;
    logicalrep_read_commit(message, &commit);
    const Transaction &ended = transaction();
    advance_to(commit.end_lsn);
    if (!ended.commit.is_replayed)
        received_.source_time = std::max(received_.source_time, commit.committime);
    if (ended.time) {
        received_.earliest = *ended.time;
        received_.sequence = ended.sequence;
        unloaded_.push(received_);
        commit_due_ = std::min(commit_due_, std::max(next_load_at_, after(gather_milliseconds_)));
    }
    transaction_.reset();
}

// A relation may have been a table of its own at one time, and a partition at another.
ChangeBatch *Stream::batch_for(Oid relation) const {
    ChangeBatch *best = nullptr;
    int best_rank = 0;
    for (ChangeBatch &batch : batches_) {
        const FollowedTable &table = batch.table();
        const bool has_it = contains(table.parts, relation);
        if (!has_it && !contains(table.earlier_parts, relation))
            continue;
        if (const int rank = 1 + (table.is_streamed ? 2 : 0) + (has_it && !table.is_leaving ? 1 : 0);
            rank > best_rank) {
            best = &batch;
            best_rank = rank;
        }
    }
    return best;
}

// Comes before the first change of a relation, and again after its DDL.
void Stream::handle_relation(StringInfo message) {
    const Oid relation = pq_getmsgint(message, sizeof(Oid));
    just_described_ = relation;
    Layout layout = in_context(context_, [&] { return Layout::read(message); });
    const bool is_newer = !catalog_.has_seen(transaction().id);
    ChangeBatch *batch = batch_for(relation);
    Route &route = *static_cast<Route *>(hash_search(routes_, &relation, HASH_ENTER, nullptr));
    route.batch = nullptr;
    if (batch == nullptr) {
        // Histories are never followed, nor the extension's own tables, so no catalog would show those.
        if (is_newer && !catalog_.is_this_database && !same_name(layout.schema, "hevo_internal"))
            end_ = {End::Cause::CatalogIsOld};
        return;
    }

    const FollowedTable &table = batch->table();
    const bool has_next_name = table.next_name != nullptr && same_name(layout.name, table.next_name);
    if (has_next_name && !table.is_replaced)
        end_ = {End::Cause::MigrationIsDue, &table};
    if (has_next_name || !table.is_streamed)
        return;

    layout.match_with(table, relation != table.relation);
    const bool is_exact = layout.match == Layout::Match::Exact;
    const bool has_other_name = relation == table.relation && !same_name(layout.name, table.name);
    if (!is_exact && !table.problem.is_null())
        end_ = {End::Cause::TableIsStopped, &table};
    else if (is_newer && (!is_exact || (has_other_name && table.problem.is_null())))
        end_ = {End::Cause::CatalogIsOld};
    else if (table.awaits_types && std::any_of(layout.columns.begin(), layout.columns.end(),
                                               [](const SentColumn &sent) { return sent.has_other_type(); }))
        end_ = {End::Cause::MigrationIsDue, &table};
    else if (layout.match == Layout::Match::Guessed)
        batch->ask_for_copy("its columns or their replica identity changed more than once");
    route.batch = batch;
    route.layout = batch->add_layout(layout);
}

// Under publish_via_partition_root, a change names the root, but the first of each partition follows its description.
void Stream::handle_row(Oid relation, Oid described, std::string_view whole) {
    const Route &route = route_of(relation);
    if (route.batch != nullptr && OidIsValid(described) && described != relation &&
        !contains(route.batch->table().parts, described))
        for (ChangeBatch *batch : {route.batch, batch_for(described)})
            if (batch != nullptr)
                batch->ask_for_copy("its partitions have changed");
    add_change(route, whole);
}

// A truncate of only some partitions does not tell which rows they had.
void Stream::handle_truncate(StringInfo message, std::string_view whole) {
    bool cascades = false;
    bool restarts_sequences = false;
    const List *relations = logicalrep_read_truncate(message, &cascades, &restarts_sequences);
    List *done = NIL;
    for (int i = 0; i < list_length(relations); i++) {
        const Route &route = route_of(list_nth_oid(relations, i));
        if (route.batch == nullptr || list_member_ptr(done, route.batch))
            continue;
        done = lappend(done, route.batch);
        const FollowedTable &table = route.batch->table();
        if (list_member_oid(relations, table.relation) ||
            std::all_of(table.leaves.begin(), table.leaves.end(),
                        [&](Oid leaf) { return list_member_oid(relations, leaf); }))
            add_change(route, whole.substr(0, 1));
        else
            route.batch->ask_for_copy("a partition was truncated");
    }
}

const Stream::Route &Stream::route_of(Oid relation) const {
    const auto *route = static_cast<const Route *>(hash_search(routes_, &relation, HASH_FIND, nullptr));
    if (route == nullptr)
        refuse_message(connection_, "a change with no table");
    return *route;
}

Stream::Transaction &Stream::transaction() {
    if (!transaction_)
        refuse_message(connection_, "a change with no transaction");
    return *transaction_;
}

// A transaction that would be dated ahead of the source's clock waits for it. That allows only a thousand in a second,
// so in the end they share its millisecond instead. Times that are far ahead already, as in a history that was loaded
// with the future, cannot be helped.
Time Stream::time_for(const CommitClock::Commit &commit) {
    constexpr int kMostPauses = 1000;
    constexpr Time kFarAhead = 100 * kMillisecond;
    const auto source_clock = [&] { return GetCurrentTimestamp() + source_clock_lead_; };
    const Time time = clock_.time_for(commit, received_.earliest, source_clock());
    if (time == commit.time || time > source_clock() + kFarAhead)
        return time;
    for (; time > source_clock() && pauses_for_clock_ < kMostPauses; pauses_for_clock_++)
        pause_for(1);
    return std::max(received_.earliest, std::min(time, source_clock()));
}

void Stream::add_change(const Route &route, std::string_view message) {
    if (route.batch == nullptr || !route.batch->table().is_streamed)
        return;
    Transaction &present = transaction();
    if (!present.time)
        present.time = time_for(present.commit);
    route.batch->add({{*present.time, present.sequence + 1, present.id}, route.layout, message});
    present.sequence += 2;
}

void Stream::advance_to(XLogRecPtr position) {
    received_.position = std::max(received_.position, position);
    if (commit_due_ == DT_NOEND && received_.position > follow_.checkpoint.position)
        commit_due_ = after(kIdleMilliseconds);
}

// The changes of a transaction that has not been received whole are dropped.
void Stream::commit() {
    next_load_at_ = after(kBetweenLoadsMilliseconds);
    if (received_.position >= expected_.position)
        received_.source_time = std::max(received_.source_time, expected_.time);
    // What the histories show of the time that they have reached must not change any more.
    received_.earliest = std::max(received_.earliest, received_.source_time);
    in_context(scratch_, [&] {
        in_transaction([&] {
            load_transactions();
            for (ChangeBatch &batch : batches_)
                batch.conclude(follow_);
            follow_.store_checkpoint();
        });
        connection_.expect_answer();
        if (!is_broken_)
            send_status(false);
    });
    // An error that is to be raised lies there.
    if (end_.error == nullptr)
        MemoryContextReset(scratch_);
    unloaded_.shrink(0);
    commit_due_ = DT_NOEND;
}

// Moves the follow's checkpoint past all transactions, or up to the first that cannot be loaded. That one is found by
// halving, so that no more than it and its successors wait, or are given up.
void Stream::load_transactions() {
    for (int loaded = 0, step = unloaded_.size(); loaded < unloaded_.size();) {
        step = std::min(step, unloaded_.size() - loaded);
        const Checkpoint &goal = unloaded_[loaded + step - 1];
        const FollowedTable *table = nullptr;
        ErrorData *error = catch_lasting_error([&] {
            for (ChangeBatch &batch : batches_) {
                table = &batch.table();
                MemoryContext work = new_context("hevo load", CurTransactionContext);
                in_context(work, [&] { batch.load(follow_, goal.sequence, [&] { connection_.read_ahead(); }); });
                MemoryContextDelete(work);
            }
            // A deferred constraint of a history must fail here, and not at the commit. It may be any table's.
            table = nullptr;
            run_sql("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED");
        });
        if (error == nullptr) {
            follow_.checkpoint = goal;
            loaded += step;
        } else if ((step /= 2) == 0) {
            end_ = {End::Cause::NotLoaded, table, error};
            return;
        }
    }
    follow_.checkpoint = received_;
}

void Stream::send_status(bool wants_answer) {
    StringInfoData message;
    initStringInfo(&message);
    pq_sendbyte(&message, 'r');
    for (int i = 0; i < 3; i++) // written, flushed and applied
        pq_sendint64(&message, follow_.checkpoint.position);
    pq_sendint64(&message, GetCurrentTimestamp());
    pq_sendbyte(&message, wants_answer ? 1 : 0);
    connection_.send({message.data, static_cast<std::size_t>(message.len)});
}

} // namespace hevo
