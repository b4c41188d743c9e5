#include "core/chain.h"

#include <algorithm>
#include <array>

#include "core/order.h"

namespace hevo {
namespace {

enum Fit : std::uint8_t {
    kContradicts = 0,
    kAgrees = 1,  // the values that the update replaced are the state's
    kExplains = 2 // and it differs from the state in nothing else
};

Fit fit(const Schema &schema, const Cell *state, const Event &update) {
    if (state == nullptr)
        return kContradicts;
    Fit result = kExplains;
    for (int column = 0; column < schema.width(); column++) {
        if (schema.role(column) != Role::Tracked)
            continue;
        if (const std::optional<bool> replaced = schema.replaced(update.annotation, column, state[column])) {
            if (!*replaced)
                return kContradicts;
        } else if (schema.compare(column, state[column], update.cells[column]) != 0) {
            result = kAgrees;
        }
    }
    return result;
}

// A depth-first search for the order whose steps fit best. It tries good steps first, so that it may stop early.
class ChainSearch {
public:
    using Path = std::array<std::uint8_t, kLongestChain>;

    // fits[from * count + to], where from == count is the state before.
    ChainSearch(const Fit *fits, int count) : fits_(fits), count_(count) {}

    const Path &best() {
        extend(0, count_, 0);
        return best_;
    }

private:
    void extend(int length, int last, int score) {
        if (score + (count_ - length) * kExplains <= best_score_ || --steps_left_ < 0)
            return;
        if (length == count_) {
            best_ = path_;
            best_score_ = score;
            return;
        }
        for (const Fit wanted : {kExplains, kAgrees, kContradicts})
            for (int next = 0; next < count_; next++)
                if (!used_[next] && fits_[last * count_ + next] == wanted) {
                    used_[next] = true;
                    path_[length] = static_cast<std::uint8_t>(next);
                    extend(length + 1, next, score + wanted);
                    used_[next] = false;
                }
    }

    const Fit *fits_;
    int count_;
    int steps_left_ = 200000; // enough to try every order of eight
    int best_score_ = -1;
    Path path_{};
    Path best_{};
    std::array<bool, kLongestChain> used_{};
};

} // namespace

void order_chain(const Schema &schema, Arena &arena, const Cell *before, Span<Event *> updates) {
    std::sort(updates.begin(), updates.end(),
              [&](const Event *left, const Event *right) { return compare_content(schema, *left, *right) < 0; });
    const int count = updates.size();
    if (count > kLongestChain)
        return;

    Vector<Fit> fits(arena);
    for (int from = 0; from <= count; from++)
        for (const Event *update : updates)
            fits.push(fit(schema, from == count ? before : updates[from]->cells, *update));

    std::array<Event *, kLongestChain> sorted{};
    std::copy(updates.begin(), updates.end(), sorted.begin());
    ChainSearch search(fits.begin(), count);
    const ChainSearch::Path &path = search.best();
    for (int place = 0; place < count; place++)
        updates[place] = sorted[path[place]];
}

} // namespace hevo
