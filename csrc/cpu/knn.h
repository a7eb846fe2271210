// The k nearest neighbours, as a join of two trees that skips what cannot matter.
//
// A pair is dropped only when a lower bound on its distance exceeds the k-th distance so far; any
// other is measured in float32. So the result depends on neither the order nor the threads.

// For each slot, its k best candidates so far, in order.
//
// A candidate is one double whose bits are the squared distance, then the index. Such keys sort
// like the pairs, so minima and maxima insert one without a branch.
class Nearest {
public:
    // The index of a candidate whose distance is only an upper bound.
    static constexpr int UNMEASURED = std::numeric_limits<int>::max();

    Buffer<float> worst;  // the k-th squared distance

    Nearest(const std::vector<int>& ids, Size k)
        : worst(ids.size(), 0.f), k_(k), stride_(round_up(k, LANES / 2)),
          keys_(ids.size() * stride_) {
        for (Size slot = 0; slot < Size(ids.size()); ++slot) {
            if (ids[slot] < 0) continue;
            std::fill_n(keys_ + slot * stride_, stride_, key(INF, 0));
            worst[slot] = INF;
        }
    }

    INLINE void offer(Size slot, float square, int index) {
        const Doubles entry = key(square, index) - Doubles{};
        double* list = keys_ + slot * stride_;
        Doubles before{};
        for (Size at = 0, stop = stride_; at < stop; at += LANES / 2) {
            const Doubles here = load<Doubles>(list + at);
            store(list + at, lesser(here, greater(shift_in(before, here), entry)));
            before = here;
        }
    }

    void drop_unmeasured(Size slot) {
        double *list = keys_ + slot * stride_, *end = list + stride_;
        auto is_bound = [](double key) { return int(load<std::uint64_t>(&key)) == UNMEASURED; };
        std::fill(std::remove_if(list, end, is_bound), end, key(INF, 0));
    }

    // Brings `worst` up to date after offers.
    INLINE void settle(Size slot) { worst[slot] = square(slot, k_ - 1); }

    INLINE float square(Size slot, Size rank) const {
        const std::uint32_t bits =
            (load<std::uint64_t>(keys_ + slot * stride_ + rank) - NORMAL) >> 32;
        return load<float>(&bits);
    }
    int index(Size slot, Size rank) const {
        return int(load<std::uint64_t>(keys_ + slot * stride_ + rank));
    }
    int last_index(Size slot) const { return index(slot, k_ - 1); }

private:
    static constexpr std::uint64_t NORMAL = std::uint64_t(1) << 52;  // no key is a denormal

    static INLINE double key(float square, int index) {
        const std::uint64_t bits =
            (std::uint64_t(load<std::uint32_t>(&square)) << 32 | index) + NORMAL;
        return load<double>(&bits);
    }

    Size k_, stride_;
    Buffer<double> keys_;
};

template <class Number>
class Search {
public:
    Nearest nearest;

    Search(const Tree<Number>& queries, const Tree<Number>& data, Size k)
        : nearest(queries.ids, k), queries_(queries), data_(data),
          assigning_(k == 1 && &queries != &data), slack_(1 + 1e-6f + 1.2e-7f * data.points.width),
          node_worst_(2 * queries.filled.size(), INF), node_last_(node_worst_.size()),
          put_off_(data.filled.size()),
          room_(sizeof(Number) == 2 && data.points.width >= 256
                    ? std::min<Size>(8 * k * LEAF, (1 << 21) / put_off_.size())
                    : 0) {}

    // Every pair of rows once, for the benefit of both.
    void join_self(int threads) {
        // Large inputs get many parts, so that Ctrl-C is soon seen.
        const auto parts =
            data_.split(std::max(threads > 1 ? 4 * threads : 1, int(data_.ids.size() >> 13)));
        parallel_pairs(parts.size(), threads,
                       [&](Size a, Size b) { join<true>(parts[a], parts[b]); });
        if (room_) measure_put_off(threads);
    }

    void join_queries(int threads) {
        const auto parts = queries_.split(std::max(4 * threads, int(queries_.ids.size() >> 10)));
        parallel_for(parts.size(), threads,
                     [&](Size n, int) { join<false>(parts[n], data_.root()); });
    }

private:
    static constexpr bool EXACT = Coded<Number>::EXACT;

    struct Offer {
        int slot, index;
        float square;
    };

    struct Pair {
        int row, column;  // slots
        float square;
    };

    INLINE float measure(int row, int column) const {
        return squared_distance(queries_.points[queries_.ids[row]], data_.points[data_.ids[column]],
                                data_.points.stride);
    }

    // Most early candidates are pushed out later, and wide rows are slow to measure. So while
    // there is room, a close upper bound holds a pair's place, which this returns.
    INLINE float put_off(Pair estimated) {
        const auto [row, column, square] = estimated;
        const auto& coded = data_.coded;
        put_off_[column / LEAF].push_back(estimated);
        const float rounding = 3e-6f * (coded.norm[row] + coded.norm[column]);
        const float length = std::sqrt(std::max(square + rounding, 0.f));
        const float bound = (length + coded.error[row] + coded.error[column]) * slack_;
        return bound * bound;
    }

    void measure_put_off(int threads) {
        const float *worst = nearest.worst, *error = data_.coded.error;
        parallel_for(put_off_.size(), threads, [&](Size leaf, int) {
            for (auto& [row, column, square] : put_off_[leaf]) {
                const float reach = std::sqrt(std::max(worst[row], worst[column])) * slack_ +
                                    (error[row] + error[column]);
                square = square <= reach * reach ? measure(row, column) : INF;
            }
            for (Size slot = leaf * LEAF; slot < (leaf + 1) * LEAF; ++slot)
                if (data_.ids[slot] >= 0) nearest.drop_unmeasured(slot);
        });
        for (const auto& pairs : put_off_)
            for (const auto [row, column, square] : pairs) {
                if (square <= worst[row]) nearest.offer(row, square, data_.ids[column]);
                if (square <= worst[column]) nearest.offer(column, square, data_.ids[row]);
            }
    }

    // The squared distance between two boxes.
    float gap(Node a, Node b) const {
        const float *a_low = queries_.low(a), *a_high = queries_.high(a);
        const float *b_low = data_.low(b), *b_high = data_.high(b);
        return accumulate(data_.points.stride, [=](Floats& total, Size at, Size) {
            const Floats apart = greater(Floats{}, greater(load(a_low + at) - load(b_high + at),
                                                           load(b_low + at) - load(a_high + at)));
            total += apart * apart;
        });
    }

    template <bool MUTUAL>
    void join(Node a, Node b) {
        const float needed = std::max(node_worst_[a.id], MUTUAL ? node_worst_[b.id] : 0);
        if (gap(a, b) > needed * slack_) return;
        // Among equal rows, only a lower index can still make a difference.
        if (needed == 0 && data_.lowest_id[b.id] > node_last_[a.id] &&
            (!MUTUAL || data_.lowest_id[a.id] > node_last_[b.id]))
            return;
        if (a.leaves() == 1 && b.leaves() == 1) {
            join_leaves<MUTUAL>(a, b);
        } else if (MUTUAL && a.id == b.id) {
            join<true>(a.left(), a.left());
            join<true>(a.right(), a.right());
            join<true>(a.left(), a.right());
        } else if (a.leaves() > (MUTUAL ? b.leaves() : 1)) {
            Node near = a.left(), far = a.right();
            if (EXACT && gap(near, b) > gap(far, b)) std::swap(near, far);
            join<MUTUAL>(near, b);
            join<MUTUAL>(far, b);
        } else {
            Node near = b.left(), far = b.right();
            if (gap(a, near) > gap(a, far)) std::swap(near, far);
            join<MUTUAL>(a, near);
            join<MUTUAL>(a, far);
        }
        refresh(a);
        if (MUTUAL) refresh(b);
    }

    void refresh(Node node) {
        if (node.leaves() > 1) {
            const Size left = node.left().id, right = node.right().id;
            node_worst_[node.id] = std::max(node_worst_[left], node_worst_[right]);
            node_last_[node.id] = std::max(node_last_[left], node_last_[right]);
            return;
        }
        const Size base = node.first * LEAF;
        Floats most{};
        for (int at = 0; at < LEAF; at += LANES)
            most = greater(most, load(nearest.worst + base + at));
        if ((node_worst_[node.id] = largest(most)) > 0) return;
        int last = 0;
        for (Size slot = base; slot < base + LEAF && queries_.ids[slot] >= 0; ++slot)
            last = std::max(last, nearest.last_index(slot));
        node_last_[node.id] = last;
    }

    template <bool MUTUAL>
    void join_leaves(Node a, Node b) {
        std::uint64_t wanted = queries_.filled[a.first];
        if constexpr (EXACT) {  // Narrow rows are often far from the other box, each on its own.
            const Size width = data_.points.width;
            const float *low = data_.low(b), *high = data_.high(b);
            Floats squares[LEAF / LANES] = {};
            for (Size axis = 0; axis < width; ++axis) {
                UNROLL for (int v = 0; v < LEAF / LANES; ++v) {
                    const Floats x =
                        load(queries_.coded.panels + (a.first * width + axis) * LEAF + v * LANES);
                    const Floats apart =
                        x - lesser(greater(x, splat(low[axis])), splat(high[axis]));
                    squares[v] += apart * apart;
                }
            }
            std::uint64_t near = 0;
            UNROLL for (int v = 0; v < LEAF / LANES; ++v) {
                const Floats needed = greater(load(nearest.worst + a.first * LEAF + v * LANES),
                                              splat(MUTUAL ? node_worst_[b.id] : 0));
                near |= at_most(squares[v], needed * slack_) << v * LANES;
            }
            wanted &= near;
        }
        int slots[LEAF], count = 0;
        for (; wanted; wanted &= wanted - 1)
            slots[count++] = a.first * LEAF + __builtin_ctzll(wanted);
        compare<MUTUAL>(slots, count, b.first);
    }

    // A reach that surely takes in the leaf's nearest row, judged from the estimates.
    INLINE float nearest_reach(int slot, Size leaf, const float* squares) const {
        Floats least = load(squares);
        UNROLL for (int c = LANES; c < LEAF; c += LANES)
            least = lesser(least, load(squares + c));
        const float square = -largest(-least);
        if (EXACT) return square;
        Floats errors{}, norms{};
        UNROLL for (int c = 0; c < LEAF; c += LANES) {
            errors = greater(errors, load(data_.coded.error + leaf * LEAF + c));
            norms = greater(norms, load(data_.coded.norm + leaf * LEAF + c));
        }
        const float rounding = 3e-6f * (queries_.coded.norm[slot] + largest(norms));
        return (std::sqrt(std::max(square + rounding, 0.f)) + queries_.coded.error[slot] +
                largest(errors)) *
               slack_ * slack_;
    }

    // Offers a leaf's rows to up to LEAF query slots, and with MUTUAL those to the leaf's rows.
    // The steps are separate loops, which keeps unpredictable branches out of them. Inlined, its
    // arrays would sit in every frame of `join`.
    template <bool MUTUAL>
    __attribute__((noinline)) void compare(const int* slots, Size count, Size leaf) {
        const Size base = leaf * LEAF;
        const bool same_rows = &queries_ == &data_;
        const float* worst = nearest.worst;
        // How far each row reaches: squared for floats, else as a length with the row's error.
        alignas(64) float squares[LEAF * LEAF], row_reach[LEAF], column_reach[LEAF];
        for (Size r = 0; r < count; ++r) row_reach[r] = worst[slots[r]];
        for (int c = 0; c < LEAF; ++c) column_reach[c] = MUTUAL ? worst[base + c] : 0;
        if (!EXACT) {
            for (Size r = 0; r < count; ++r) row_reach[r] = std::sqrt(row_reach[r]) * slack_;
            for (int c = 0; MUTUAL && c < LEAF; ++c)
                column_reach[c] = std::sqrt(column_reach[c]) * slack_;
        }

        std::uint64_t hits[LEAF], rows_hit = 0;
        for (Size first = 0; first < count; first += TILE_ROWS) {
            int tile[TILE_ROWS];
            UNROLL for (int r = 0; r < TILE_ROWS; ++r)
                tile[r] = slots[std::min(first + r, count - 1)];
            estimate(queries_.coded, tile, data_.coded, leaf, squares + first * LEAF);
            for (Size r = first; r < std::min(first + TILE_ROWS, count); ++r) {
                if (!MUTUAL && assigning_)
                    row_reach[r] =
                        std::min(row_reach[r], nearest_reach(slots[r], leaf, squares + r * LEAF));
                std::uint64_t near = 0;
                UNROLL for (int c = 0; c < LEAF; c += LANES) {
                    Floats reach = greater(splat(row_reach[r]), load(column_reach + c));
                    if (!EXACT) {
                        reach +=
                            queries_.coded.error[slots[r]] + load(data_.coded.error + base + c);
                        reach *= reach;
                    }
                    near |= at_most(load(squares + r * LEAF + c), reach) << c;
                }
                if (same_rows && slots[r] / LEAF == leaf) {
                    const std::uint64_t itself = std::uint64_t(1) << slots[r] % LEAF;
                    near &= MUTUAL ? itself - 1 : ~itself;
                }
                hits[r] = near & data_.filled[leaf];
                rows_hit |= std::uint64_t(hits[r] != 0) << r;
            }
        }

        std::uint16_t pairs[LEAF * LEAF + 4];
        Size n_pairs = 0;
        for (; rows_hit; rows_hit &= rows_hit - 1) {
            const int r = __builtin_ctzll(rows_hit);
            std::uint64_t near = hits[r];
            do {
                UNROLL for (int step = 0; step < 4; ++step) {
                    pairs[n_pairs] = r * LEAF + __builtin_ctzll(near | std::uint64_t(1) << 63);
                    n_pairs += near != 0;
                    near &= near - 1;
                }
            } while (near);
        }

        const int *query_ids = queries_.ids.data(), *data_ids = data_.ids.data();
        const bool later = !EXACT && MUTUAL && Size(put_off_[leaf].size()) + n_pairs < room_;
        for (Size n = 0; !EXACT && n < n_pairs; ++n) {
            const int row = slots[pairs[n] / LEAF], column = base + pairs[n] % LEAF;
            float& square = squares[pairs[n]];
            square = later ? put_off({row, column, square}) : measure(row, column);
        }
        Offer offers[2 * LEAF * LEAF + 1];
        Size n_offers = 0;
        for (Size n = 0; n < n_pairs; ++n) {
            const int row = slots[pairs[n] / LEAF], column = base + pairs[n] % LEAF;
            const float square = squares[pairs[n]];
            offers[n_offers] = {row, later ? Nearest::UNMEASURED : data_ids[column], square};
            n_offers += square <= worst[row];
            if (!MUTUAL) continue;
            offers[n_offers] = {column, later ? Nearest::UNMEASURED : query_ids[row], square};
            n_offers += square <= worst[column];
        }
        for (Size n = 0; n < n_offers; ++n)
            nearest.offer(offers[n].slot, offers[n].square, offers[n].index);
        if (n_offers < 2 * LEAF) {
            for (Size n = 0; n < n_offers; ++n) nearest.settle(offers[n].slot);
        } else {
            for (Size r = 0; r < count; ++r) nearest.settle(slots[r]);
            for (int c = 0; MUTUAL && c < LEAF && data_ids[base + c] >= 0; ++c)
                nearest.settle(base + c);
        }
    }

    const Tree<Number>&queries_, &data_;
    const bool assigning_;           // one neighbour per query, as in k-means
    const float slack_;              // covers the rounding of a float32 distance
    std::vector<float> node_worst_;  // at least the k-th squared distance of any query in a node
    std::vector<int> node_last_;     // where that is 0, at least the k-th index
    std::vector<std::vector<Pair>> put_off_;  // by the column's leaf
    const Size room_;                         // in each of those
};

template <class Number>
void search(const KnnJob& job, const Points& x, const Points* queries, double scale, int threads) {
    const Buffer<float> origin = middle_of(x.values, x.count, x.stride, x.width);
    // Sorting one side pays only if the other is long.
    const bool sort = !queries || std::min(x.count, queries->count) > 8 * LEAF;
    const Tree<Number> data(x, tree_order(x, sort, threads), origin, true, threads);
    std::unique_ptr<Tree<Number>> own_tree;
    if (queries)
        own_tree.reset(new Tree<Number>(*queries, tree_order(*queries, sort, threads), origin,
                                        Coded<Number>::EXACT, threads));
    const Tree<Number>& asking = queries ? *own_tree : data;

    Search<Number> search(asking, data, job.k);
    const int searchers =
        threads_for(job.n_queries * (30. * job.k + x.count * x.width / 500.), threads);
    if (queries) search.join_queries(searchers);
    else search.join_self(searchers);

    const double unscale = job.cosine ? 0 : 1 / scale;
    const Size slots = asking.ids.size(), k = job.k;
    parallel_blocks(slots, 1024, threads_for(slots * k, threads), [&](Size start, Size stop) {
        for (Size slot = start; slot < stop; ++slot) {
            if (asking.ids[slot] < 0) continue;
            for (Size rank = 0, at = asking.ids[slot] * k; rank < k; ++rank, ++at) {
                const float square = search.nearest.square(slot, rank);
                job.indices[at] = search.nearest.index(slot, rank);
                job.distances[at] = job.cosine ? square / 2 : std::sqrt(square) * unscale;
            }
        }
    });
}

inline void knn(const KnnJob& job, int threads) {
    const auto x_peaks = row_peaks(job.x, job.rows, job.width, threads);
    const auto query_peaks =
        row_peaks(job.queries, job.queries ? job.n_queries : 0, job.width, threads);
    if (!job.n_queries) return;
    float least = INF, most = 0;
    for (const auto* peaks : {&x_peaks, &query_peaks})
        for (float peak : *peaks) least = std::min(least, peak), most = std::max(most, peak);
    const double scale = job.cosine ? 0 : safe_scale(most);
    const bool extra_axis = job.cosine && least == 0;
    const Points x = prepare(job.x, x_peaks, job.width, extra_axis, scale, threads);
    const Points queries = prepare(job.queries, query_peaks, job.width, extra_axis, scale, threads);
    using Rounded = std::conditional_t<LANES == 16, std::int8_t,
                                       std::conditional_t<LANES == 8, std::int16_t, float>>;
    (x.width <= NARROW ? search<float> : search<Rounded>)(job, x, job.queries ? &queries : nullptr,
                                                          scale, threads);
}
