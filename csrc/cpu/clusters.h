// The distinct clusters of a population of partitions, with their means.
//
// Related partitions repeat themselves. Items that no partition separates form an atom, which is
// summed once; a cluster that several partitions share is kept once.

INLINE std::uint64_t scramble(std::uint64_t value) {
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15 + 1;
    value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
    return value ^ value >> 32;
}

struct Clusters {
    struct Partition {
        std::vector<int> clusters;         // in the order of their labels
        std::vector<std::int64_t> labels;  // of those clusters
        int known;                         // how many clusters it and the earlier ones have
    };

    std::vector<int> items;        // atom by atom, with similar atoms near each other
    std::vector<int> atom_starts;  // into `items`
    std::vector<int> atom_of;      // by item
    Buffer<int> of_atom;           // (atoms, partitions), and a vector to spare: the cluster
    std::vector<Partition> partitions;
    std::vector<int> sizes;

    explicit Clusters(const PopulationJob& job) {
        find_atoms(job);
        of_atom = Buffer<int>(atoms() * job.partitions + LANES, 0);
        // Clusters are told apart by a 64-bit sum over their atoms: among 10,000, two different
        // ones collide with a chance of 3e-12.
        std::unordered_map<std::uint64_t, int> by_print;
        std::vector<std::uint64_t> prints(atoms());
        for (Size atom = 0; atom < atoms(); ++atom) prints[atom] = scramble(atom + 1);
        for (Size p = 0; p < job.partitions; ++p) add_partition(job, p, prints, by_print);
    }

    Size atoms() const { return atom_starts.size() - 1; }
    Size count() const { return sizes.size(); }

private:
    void find_atoms(const PopulationJob& job) {
        const Size n = job.rows;
        std::vector<std::uint32_t> hashes(n);
        Size finest = 0;
        std::int64_t finest_bits = 0;
        for (Size p = 0; p < job.partitions; ++p) {
            const std::int64_t* labels = job.labels + p * n;
            std::int64_t bits = 0;
            for (Size item = 0; item < n; ++item) {
                bits |= labels[item];
                const std::uint32_t mixed =
                    (hashes[item] + std::uint32_t(labels[item])) * 0x9e3779b1;
                hashes[item] = mixed ^ mixed >> 15;
            }
            if (bits < 0) throw OutOfRange();
            if (bits >= finest_bits) finest = p, finest_bits = bits;
        }
        // A radix sort by the finest partition, then the hash. A collision only splits an atom.
        for (Size item = 0; item < n; ++item)
            hashes[item] = std::uint32_t(job.labels[finest * n + item]) << 22 | hashes[item] >> 10;
        items.resize(n);
        atom_of.resize(n);
        std::iota(items.begin(), items.end(), 0);
        for (int shift = 0; shift < 32; shift += 8) {
            int starts[257] = {};
            for (std::uint32_t hash : hashes) ++starts[(hash >> shift & 255) + 1];
            std::partial_sum(starts, starts + 257, starts);
            for (int item : items) atom_of[starts[hashes[item] >> shift & 255]++] = item;
            items.swap(atom_of);
        }
        // Only neighbours with one hash can be one atom.
        std::vector<int> alike;
        std::vector<std::int64_t> differs(n, 1);
        for (Size at = 1; at < n; ++at)
            if (hashes[items[at]] == hashes[items[at - 1]]) alike.push_back(at), differs[at] = 0;
        for (Size p = 0; p < job.partitions; ++p) {
            const std::int64_t* labels = job.labels + p * n;
            for (int at : alike) differs[at] |= labels[items[at]] ^ labels[items[at - 1]];
        }
        for (Size at = 0; at < n; ++at) {
            if (differs[at]) atom_starts.push_back(at);
            atom_of[items[at]] = atom_starts.size() - 1;
        }
        atom_starts.push_back(n);
    }

    void add_partition(const PopulationJob& job, Size p,
                       const std::vector<std::uint64_t>& atom_prints,
                       std::unordered_map<std::uint64_t, int>& by_print) {
        std::vector<std::int64_t> codes(atoms()), names;
        std::int64_t top = 0;
        for (Size atom = 0; atom < atoms(); ++atom)
            top = std::max(top, codes[atom] = job.labels[p * job.rows + items[atom_starts[atom]]]);
        if (top >= job.rows) {  // Too sparse to index a table: use their ranks.
            names = codes;
            std::sort(names.begin(), names.end());
            for (auto& code : codes)
                code = std::lower_bound(names.begin(), names.end(), code) - names.begin();
            top = atoms() - 1;
        }
        std::vector<std::uint64_t> prints(top + 1);
        std::vector<int> members(top + 1), cluster(top + 1);
        for (Size atom = 0; atom < atoms(); ++atom) {
            prints[codes[atom]] += atom_prints[atom];
            members[codes[atom]] += atom_starts[atom + 1] - atom_starts[atom];
        }
        Partition& partition = partitions.emplace_back();
        for (Size code = 0; code <= top; ++code) {
            if (!members[code]) continue;
            const auto [entry, is_new] = by_print.try_emplace(prints[code], count());
            if (is_new) sizes.push_back(members[code]);
            partition.clusters.push_back(cluster[code] = entry->second);
            partition.labels.push_back(names.empty() ? code : names[code]);
        }
        partition.known = count();
        for (Size atom = 0; atom < atoms(); ++atom)
            of_atom[atom * job.partitions + p] = cluster[codes[atom]];
    }
};

// Each cluster's mean, and its members' mean squared distance from it, of (x - origin) * scale.
struct Moments {
    Size stride;
    Buffer<float> origin, means, spreads;
    double scale;

    Moments(const PopulationJob& job, const Clusters& clusters, int threads)
        : stride(padded(job.width)), origin(middle_of(job.x, job.rows, job.width, job.width)),
          means(clusters.count() * stride), spreads(clusters.count()) {
        const Size count = clusters.count(), slices = divide_up(job.width, SLICE);
        Buffer<double> sums(slices * count * SLICE), squares(slices * count, 0.);
        parallel_for(slices, threads, [&](Size slice, int) {
            sum_slice(job, clusters, slice * SLICE, sums + slice * count * SLICE,
                      squares + slice * count);
        });
        const double total = std::accumulate(&squares[0], squares + slices * count, 0.);
        if (!std::isfinite(total)) throw NotFinite();
        scale = safe_scale(std::sqrt(total));
        parallel_blocks(
            count, 256, threads_for(count * stride / 2, threads), [&](Size start, Size stop) {
                for (Size cluster = start; cluster < stop; ++cluster) {
                    const double share = 1. / clusters.sizes[cluster];
                    double mean_square = 0, parts[SLICE] = {};
                    for (Size slice = 0; slice < slices; ++slice) {
                        mean_square += squares[slice * count + cluster] * share;
                        const double* from = sums + (slice * count + cluster) * SLICE;
                        float* to = means + cluster * stride + slice * SLICE;
                        for (Size at = 0, n = std::min(SLICE, stride - slice * SLICE); at < n;
                             ++at) {
                            parts[at] += from[at] * from[at];
                            to[at] = from[at] * (share * scale);
                        }
                    }
                    const double spread =
                        mean_square - std::accumulate(parts, parts + SLICE, 0.) * share * share;
                    // Equal rows must come out at exactly 0, not at the rounding of these sums.
                    spreads[cluster] = spread > 1e-12 * mean_square ? spread * scale * scale : 0;
                }
            });
    }

private:
    static constexpr Size SLICE = 32;  // columns per task, so that no sum depends on the threads

    void sum_slice(const PopulationJob& job, const Clusters& clusters, Size first,
                   double* __restrict sums, double* __restrict squares) const {
        const Size width = std::min(SLICE, job.width - first);
        std::fill_n(sums, clusters.count() * SLICE, 0.);
        double middle[SLICE] = {};
        std::copy_n(origin + first, width, middle);
        std::vector<int> fresh(job.partitions);
        alignas(64) float row[SLICE] = {};
        for (Size atom = 0; atom < clusters.atoms(); ++atom) {
            alignas(64) double total[SLICE], parts[SLICE];
            // As `= {}` this becomes a string instruction, which is slow to start.
            UNROLL for (Size column = 0; column < SLICE; column += LANES / 2)
                store(total + column, Doubles{}), store(parts + column, Doubles{});
            for (Size at = clusters.atom_starts[atom]; at < clusters.atom_starts[atom + 1]; ++at) {
                const float* ahead =
                    job.x + clusters.items[std::min(at + 12, job.rows - 1)] * job.width + first;
                for (Size column : {Size(0), width / 2, width - 1})
                    __builtin_prefetch(ahead + column);
                for (Size column = 0; column < width; column += LANES)
                    store(row + column,
                          load_some(job.x + clusters.items[at] * job.width + first + column,
                                    width - column));
                for (Size column = 0; column < SLICE; ++column) {
                    const double value = row[column] - middle[column];
                    total[column] += value;
                    parts[column] += value * value;
                }
            }
            UNROLL for (Size half = SLICE / 2; half; half /= 2)
                for (Size column = 0; column < half; ++column)
                    parts[column] += parts[column + half];
            Size n_fresh = 0;
            for (Size p = 0, known = 0; p < job.partitions;
                 known = clusters.partitions[p++].known) {
                fresh[n_fresh] = clusters.of_atom[atom * job.partitions + p];
                n_fresh += fresh[n_fresh] >= known;
            }
            for (Size n = 0; n < n_fresh; ++n) {
                squares[fresh[n]] += parts[0];
                double* to = sums + fresh[n] * SLICE;
                for (Size column = 0; column < SLICE; ++column) to[column] += total[column];
            }
        }
    }
};
