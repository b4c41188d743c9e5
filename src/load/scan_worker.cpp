#include "load/version_images.h"

#include "load/image_records.h"
#include "store/stored.h"

extern "C" {
#include "optimizer/paths.h"

PGDLLEXPORT void hevo_version_worker(dsm_segment *segment, shm_toc *contents);
}

namespace hevo {

// The shared scan follows it.
struct VersionJob {
    Time at;
    Oid table;
    int width;
    Parts::Shape shape; // no parts if the worker is to send its share
    SharedFileSet files;

    ParallelTableScanDesc scan() { return reinterpret_cast<ParallelTableScanDesc>(this + 1); }
};

namespace {

using Entry = VersionTable::Entry;

// A packet is entries end to end, each aligned.
void pack(const History &history, Time at, int width, ParallelTableScanDesc shared, Callback<std::string_view> take) {
    constexpr int kPacketBytes = 16 << 10;
    StringInfoData packet;
    initStringInfo(&packet);
    const auto pass_on = [&] { take({packet.data, static_cast<std::size_t>(std::exchange(packet.len, 0))}); };
    scan_periods_and_values(history, shared, [&](const Version &version) {
        if (version.outlasts(at))
            append_record(history, Entry{0, 0, VersionTable::kUnmatched}, version.cells(), width, packet);
        if (packet.len >= kPacketBytes)
            pass_on();
    });
    pass_on();
}

void unpack(std::string_view packet, VersionImages::Visitor visit) {
    visit_records<Entry>(packet, [&](Span<const Entry *> entries) {
        for (const Entry *entry : entries)
            visit(*entry);
    });
}

// A worker cannot check rows against the transaction's snapshot, or evaluate a default that is not parallel safe.
bool is_worth_sharing(Relation table) {
    const TupleConstr *constraints = RelationGetDescr(table)->constr;
    const bool has_defaults = constraints != nullptr && constraints->num_defval > 0;
    return Worker::may_work_on(table) && !IsolationUsesXactSnapshot() && !has_defaults &&
           RelationGetNumberOfBlocks(table) >= static_cast<BlockNumber>(min_parallel_table_scan_size);
}

void send_share(const History &history, VersionJob &job, shm_mq_handle *queue) {
    pack(history, job.at, job.width, job.scan(), [&](std::string_view packet) {
        if (shm_mq_send(queue, packet.size(), packet.data(), false, true) != SHM_MQ_SUCCESS)
            elog(ERROR, "the load that asked for the versions has gone");
    });
}

void spill_share(const History &history, VersionJob &job, dsm_segment *segment) {
    SharedFileSetAttach(&job.files, segment);
    Parts parts(job.shape, &job.files);
    pack(history, job.at, job.width, job.scan(),
         [&](std::string_view packet) { unpack(packet, [&](const Entry &entry) { parts.write(entry); }); });
    parts.finish_writing();
}

} // namespace

bool VersionImages::start_worker() {
    Relation table = table_open(history_.table, NoLock);
    if (is_worth_sharing(table)) {
        Snapshot snapshot = view_.emplace(ReadView::latest()).snapshot();
        worker_.start("hevo_version_worker", Worker::Flow::FromWorker,
                      sizeof(VersionJob) + table_parallelscan_estimate(table, snapshot), [&](void *place) {
                          job_ = new (place) VersionJob{at_, history_.table, width_, shape_, {}};
                          table_parallelscan_initialize(table, job_->scan(), snapshot);
                          if (is_spilling())
                              SharedFileSetInit(&job_->files, worker_.segment());
                      });
        if (worker_.queue() == nullptr)
            close();
    }
    table_close(table, NoLock);
    return worker_.is_started();
}

bool VersionImages::start_spilling(Parts::Shape shape) {
    shape_ = shape;
    if (!start_worker())
        shape_ = {};
    return is_spilling();
}

void VersionImages::scan(Visitor visit) {
    const bool is_shared = is_spilling() || start_worker();
    const auto receive = [&](bool only_if_ready) {
        Size bytes = 0;
        void *packet = nullptr;
        while (is_shared && shm_mq_receive(worker_.queue(), &bytes, &packet, only_if_ready) == SHM_MQ_SUCCESS)
            unpack({static_cast<const char *>(packet), bytes}, visit);
    };
    pack(history_, at_, width_, is_shared ? job_->scan() : nullptr, [&](std::string_view packet) {
        unpack(packet, visit);
        receive(true);
    });
    receive(false);
    if (is_spilling())
        worker_.wait();
    else
        close();
}

Spill VersionImages::spilled_part(int part) const {
    Spill file(shape_.block_bytes);
    if (is_spilling())
        file.open_shared(job_->files, part);
    return file;
}

void VersionImages::close() {
    if (!worker_.is_started())
        return;
    worker_.stop();
    view_->close();
}

} // namespace hevo

void hevo_version_worker(dsm_segment *segment, shm_toc *contents) {
    using namespace hevo;
    Worker::serve(segment, contents, Worker::Flow::FromWorker, [&](void *place, shm_mq_handle *queue) {
        VersionJob &job = *static_cast<VersionJob *>(place);
        Relation table = table_open(job.table, AccessShareLock);
        if (job.shape.count > 0)
            spill_share(*describe_history(table), job, segment);
        else
            send_share(*describe_history(table), job, queue);
        table_close(table, AccessShareLock);
    });
}
