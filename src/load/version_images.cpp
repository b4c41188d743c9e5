#include "load/version_images.h"

#include "load/image_records.h"
#include "pg/scan.h"
#include "pg/worker.h"
#include "store/stored.h"

extern "C" {
#include "optimizer/paths.h"

PGDLLEXPORT void hevo_version_worker(dsm_segment *segment, shm_toc *contents);
}

namespace hevo {
namespace {

using Entry = VersionTable::Entry;

// The shared scan follows it.
struct Job {
    Time at;
    Oid table;
    int width;

    ParallelTableScanDesc scan() { return reinterpret_cast<ParallelTableScanDesc>(this + 1); }
};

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

void unpack(std::string_view packet, Callback<const Entry &> visit) {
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

void share(const History &history, Relation table, const Job &wanted, Callback<const Entry &> visit) {
    const ReadView view = ReadView::latest();
    Job *job = nullptr;
    Worker worker;
    worker.start("hevo_version_worker", Worker::Flow::FromWorker,
                 sizeof(Job) + table_parallelscan_estimate(table, view.snapshot()), [&](void *place) {
                     job = new (place) Job(wanted);
                     table_parallelscan_initialize(table, job->scan(), view.snapshot());
                 });
    const auto receive = [&](bool only_if_ready) {
        Size bytes = 0;
        void *packet = nullptr;
        while (worker.queue() != nullptr &&
               shm_mq_receive(worker.queue(), &bytes, &packet, only_if_ready) == SHM_MQ_SUCCESS)
            unpack({static_cast<const char *>(packet), bytes}, visit);
    };
    pack(history, job->at, job->width, job->scan(), [&](std::string_view packet) {
        unpack(packet, visit);
        receive(true);
    });
    receive(false);
    worker.stop();
    view.close();
}

} // namespace

void scan_version_images(const History &history, Time at, int width, Callback<const Entry &> visit) {
    Relation table = table_open(history.table, NoLock);
    if (is_worth_sharing(table))
        share(history, table, {at, history.table, width}, visit);
    else
        pack(history, at, width, nullptr, [&](std::string_view packet) { unpack(packet, visit); });
    table_close(table, NoLock);
}

} // namespace hevo

void hevo_version_worker(dsm_segment *segment, shm_toc *contents) {
    using namespace hevo;
    Job &job = *static_cast<Job *>(Worker::job_in(contents));
    shm_mq_handle *queue = Worker::queue_in(segment, contents, Worker::Flow::FromWorker);
    Relation table = table_open(job.table, AccessShareLock);
    pack(*describe_history(table), job.at, job.width, job.scan(), [&](std::string_view packet) {
        if (shm_mq_send(queue, packet.size(), packet.data(), false, true) != SHM_MQ_SUCCESS)
            elog(ERROR, "the load that asked for the versions has gone");
    });
    table_close(table, AccessShareLock);
}
