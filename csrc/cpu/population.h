// Silhouette and modularity of many partitions.
//
// An item's mean squared distance to a cluster is its squared distance to the mean plus the
// cluster's spread. Estimates name the nearest other cluster; it, the item's own and any that the
// rounding leaves in doubt are then measured in float32.

// One worker's view of a leaf of items.
template <class Number>
class LeafScorer {
public:
    LeafScorer(const PopulationJob& job, const Clusters& clusters, const Moments& moments,
               const Coded<Number>& means, const float* zeros, float mean_error)
        : job_(job), clusters_(clusters), moments_(moments), means_(means), zeros_(zeros),
          mean_error_(mean_error), rows_(LEAF * moments.stride, 0.f), coded_(LEAF, job.width, true),
          table_(round_up(clusters.count(), TILE_ROWS) * LEAF) {}

    // Writes each partition's sum of silhouettes to `totals`.
    void score(Size leaf, double* totals) {
        items_ = &clusters_.items[leaf * LEAF];
        count_ = std::min<Size>(LEAF, job_.rows - leaf * LEAF);
        for (int n = 0; n < LEAF; ++n) {
            const int item = items_[std::min(n, count_ - 1)];
            const float *from = job_.x + item * job_.width, *origin = moments_.origin;
            float* to = rows_ + n * moments_.stride;
            const float* ahead =
                job_.x + clusters_.items[std::min(leaf * LEAF + n + 3, job_.rows - 1)] * job_.width;
            for (Size at = 0; at < job_.width; at += 16) __builtin_prefetch(ahead + at);
            const double scale = moments_.scale;
            for (Size at = 0, width = job_.width; at < width; ++at)
                to[at] = (double(from[at]) - origin[at]) * scale;
            coded_.encode(n, to, zeros_);
            memberships_[n] = clusters_.of_atom + clusters_.atom_of[item] * job_.partitions;
            own_[n] = rival_[n] = {-1, 0};
        }
        coded_.fill_panel(0);
        for (Size p = 0, done = 0; p < job_.partitions; ++p) {
            for (; done < clusters_.partitions[p].known; done += TILE_ROWS) {
                int tile[TILE_ROWS];
                for (int r = 0; r < TILE_ROWS; ++r)
                    tile[r] = std::min(done + r, clusters_.count() - 1);
                estimate(means_, tile, coded_, 0, table_ + done * LEAF);
            }
            totals[p] = score_partition(p);
        }
    }

private:
    static constexpr bool EXACT = Coded<Number>::EXACT;

    // The last cluster measured for an item, which the next partition often shares.
    struct Measured {
        int cluster;
        float far;
    };

    INLINE float measure(int n, int cluster) const {
        const Size stride = moments_.stride;
        return moments_.spreads[cluster] +
               (EXACT ? table_[Size(cluster) * LEAF + n]
                      : squared_distance(rows_ + n * stride, moments_.means + cluster * stride,
                                         stride));
    }

    // A cluster estimated beyond this is truly farther from item n than `far`.
    INLINE float doubt_limit(int n, float far) const {
        const float error = coded_.error[n] + mean_error_;
        const float root = error + std::sqrt(error * error + far);
        return root * root * (1 + 1e-5f);
    }

    double score_partition(Size p) {
        const auto& partition = clusters_.partitions[p];
        const int* clusters = partition.clusters.data();
        const int n_clusters = partition.clusters.size();
        alignas(64) int own[LEAF], best[LEAF];
        alignas(64) float second[LEAF];
        for (int n = 0; n < LEAF; ++n) own[n] = memberships_[n][p];
        for (int first = 0; first < LEAF; first += TILE_VECTORS * LANES) {
            Floats lowest[TILE_VECTORS], next[TILE_VECTORS];
            Ints where[TILE_VECTORS] = {};
            UNROLL for (int v = 0; v < TILE_VECTORS; ++v)
                lowest[v] = next[v] = splat(INF);
            for (int rank = 0; rank < n_clusters; ++rank) {
                UNROLL for (int v = 0; v < TILE_VECTORS; ++v) {
                    const int cluster = clusters[rank], at = first + v * LANES;
                    Floats far =
                        load(table_ + Size(cluster) * LEAF + at) + moments_.spreads[cluster];
                    far = load<Ints>(own + at) == cluster ? splat(INF) : far;
                    where[v] = far < lowest[v] ? Ints{} + rank : where[v];
                    next[v] = lesser(next[v], greater(lowest[v], far));
                    lowest[v] = lesser(lowest[v], far);
                }
            }
            UNROLL for (int v = 0; v < TILE_VECTORS; ++v) {
                store(best + first + v * LANES, where[v]);
                store(second + first + v * LANES, next[v]);
            }
        }

        for (int n = 0; n < count_; ++n) {
            if (own_[n].cluster != own[n]) own_[n] = {own[n], measure(n, own[n])};
            const int rival = clusters[best[n]];
            if (rival_[n].cluster != rival) rival_[n] = {rival, measure(n, rival)};
        }
        double total = 0;
        for (int n = 0; n < count_; ++n) {
            float outer = rival_[n].far;
            if (const float limit = EXACT ? -1 : doubt_limit(n, outer); second[n] <= limit) {
                for (int rank = 0; rank < n_clusters; ++rank) {
                    const int cluster = clusters[rank];
                    if (table_[Size(cluster) * LEAF + n] + moments_.spreads[cluster] > limit ||
                        cluster == own[n])
                        continue;
                    const float far = measure(n, cluster);
                    if (far < outer || (far == outer && rank < best[n]))
                        outer = far, best[n] = rank;
                }
            }
            const float size = clusters_.sizes[own[n]];
            const float inner = own_[n].far * (size / std::max(size - 1, 1.f)),
                        larger = std::max(inner, outer);
            const float silhouette = n_clusters == 1          ? NAN
                                     : size > 1 && larger > 0 ? (outer - inner) / larger
                                                              : 0;
            total += silhouette;
            if (!job_.samples) continue;
            job_.samples[p * job_.rows + items_[n]] = silhouette;
            job_.rivals[p * job_.rows + items_[n]] =
                n_clusters == 1 ? -1 : partition.labels[best[n]];
        }
        return total;
    }

    const PopulationJob& job_;
    const Clusters& clusters_;
    const Moments& moments_;
    const Coded<Number>& means_;
    const float* zeros_;
    const float mean_error_;
    Buffer<float> rows_;
    Coded<Number> coded_;
    Buffer<float> table_;  // (clusters, LEAF): estimated squared distances to the means
    const int* items_;
    int count_;
    const int* memberships_[LEAF];
    Measured own_[LEAF], rival_[LEAF];
};

template <class Number>
void silhouettes(const PopulationJob& job, const Clusters& clusters, int threads) {
    const Moments moments(job, clusters, threads_for(job.rows * job.width / 2, threads));
    const Size count = clusters.count(), leaves = divide_up(job.rows, LEAF);
    const Buffer<float> zeros(moments.stride, 0.f);
    Coded<Number> means(count, job.width, false);
    parallel_blocks(count, 256, threads_for(count * job.width / 3, threads),
                    [&](Size start, Size stop) {
                        for (Size c = start; c < stop; ++c)
                            means.encode(c, moments.means + c * moments.stride, zeros);
                    });
    const float mean_error =
        means.EXACT ? 0 : *std::max_element(&means.error[0], means.error + count);

    threads =
        threads_for(job.rows * (10. * job.partitions + (count + 100.) * job.width / 200), threads);
    std::vector<std::unique_ptr<LeafScorer<Number>>> scorers(threads);
    Buffer<double> totals(leaves * job.partitions);
    parallel_for(leaves, threads, [&](Size leaf, int worker) {
        if (!scorers[worker])
            scorers[worker].reset(
                new LeafScorer<Number>(job, clusters, moments, means, zeros, mean_error));
        scorers[worker]->score(leaf, totals + leaf * job.partitions);
    });
    for (Size p = 0; p < job.partitions; ++p) {
        double total = 0;
        for (Size leaf = 0; leaf < leaves; ++leaf) total += totals[leaf * job.partitions + p];
        job.silhouette[p] = total / job.rows;
    }
}

inline void modularities(const PopulationJob& job, const Clusters& clusters, int threads) {
    const Size partitions = job.partitions, edges = job.rows * job.k;
    Buffer<int> ends(edges);  // the atom that each edge leads to
    std::vector<Size> degrees(clusters.atoms());
    for (Size edge = 0; edge < edges; ++edge) {
        if (job.neighbors[edge] < 0 || job.neighbors[edge] >= job.rows) throw OutOfRange();
        ++degrees[ends[edge] = clusters.atom_of[job.neighbors[edge]]];
    }
    std::vector<std::atomic<Size>> cut(partitions);
    parallel_blocks(job.rows, 1024, threads_for(edges * (1 + partitions / 16), threads),
                    [&](Size start, Size stop) {
                        for (Size first = 0; first < partitions;
                             first += LANES) {  // A lane for each partition.
                            const int* of_atom = clusters.of_atom + first;
                            Ints counts{};
                            for (Size item = start; item < stop; ++item) {
                                const Ints from =
                                    load<Ints>(of_atom + clusters.atom_of[item] * partitions);
                                for (Size edge = item * job.k; edge < (item + 1) * job.k; ++edge)
                                    counts -= from != load<Ints>(of_atom + ends[edge] * partitions);
                            }
                            for (Size p = first; p < std::min(partitions, first + LANES); ++p)
                                cut[p] += counts[p - first];
                        }
                    });
    std::vector<Size> volumes(clusters.count());
    for (Size atom = 0; atom < clusters.atoms(); ++atom) {
        const Size degree =
            degrees[atom] + job.k * (clusters.atom_starts[atom + 1] - clusters.atom_starts[atom]);
        for (Size p = 0, known = 0; p < partitions; known = clusters.partitions[p++].known) {
            const int cluster = clusters.of_atom[atom * partitions + p];
            volumes[cluster] += cluster >= known ? degree : 0;
        }
    }
    for (Size p = 0; p < partitions; ++p) {
        double expected = 0;
        for (int cluster : clusters.partitions[p].clusters)
            expected += std::pow(volumes[cluster] / (2. * edges), 2);
        job.modularity[p] = 1 - double(cut[p]) / edges - expected;
    }
}

inline void population(const PopulationJob& job, int threads) {
    if (!job.partitions) return;
    const Clusters clusters(job);
    modularities(job, clusters, threads);
    using Rounded = std::conditional_t<LANES == 4, float, std::int16_t>;
    (job.width <= NARROW ? silhouettes<float> : silhouettes<Rounded>)(job, clusters, threads);
}
